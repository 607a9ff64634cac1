#include "topologies/audit/trouble.h"

#include "base/names.h"
#include "topologies/scenario.h"

static void trouble_free(gpointer data)
{
    FcTrouble *trouble = data;
    g_free(trouble->where);
    g_free(trouble->evidence);
    g_array_unref(trouble->mends);
    g_array_unref(trouble->recablings);
    g_free(trouble);
}

FcTrouble *fc_troubles_add(GPtrArray *troubles, const char *cause, char *where, const char *format, ...)
{
    const int32_t kind = fc_names_find(fc_fault_names, cause);
    FcTrouble *trouble = g_new(FcTrouble, 1);
    va_list arguments;
    va_start(arguments, format);
    *trouble = (FcTrouble){cause,
                           NULL,
                           g_strdup_vprintf(format, arguments),
                           kind >= 0 ? fc_fault_remedy((FcFaultKind)kind) : "",
                           FC_ARRAY_OF(FcMend),
                           FC_ARRAY_OF(FcRecabling),
                           NULL};
    va_end(arguments);
    trouble->where = where;
    g_ptr_array_add(troubles, trouble);
    return trouble;
}

GPtrArray *fc_cluster_troubles(const FcCluster *cluster, GError **error)
{
    g_autoptr(GPtrArray) troubles = g_ptr_array_new_with_free_func(trouble_free);
    const GPtrArray *faults = cluster->spec->faults;
    for (int32_t i = 0; i < FC_LEN(faults); i++) {
        const FcXml *element = faults->pdata[i];
        FcFault fault;
        g_autofree char *text = fc_fault_join(element->attributes);
        if (!fc_fault_read(element->attributes, element->origin, &fault, error))
            return NULL;
        const char *place = strchr(text, ':');
        fc_troubles_add(troubles, fc_fault_names[fault.kind], g_strdup(place ? place + 1 : "every node"),
                        "the description declares it")
            ->fault = element;
    }
    /* Declared faults would be found a second time. */
    g_auto(FcScenario) healthy = {0};
    const FcChange change = {.drops_faults = true, .omits_job = true};
    if (faults->len > 0 && !fc_scenario_derive(&healthy, cluster->spec, &change, NULL, error))
        return NULL;
    const FcCluster *plain = healthy.cluster ? healthy.cluster : cluster;
    fc_find_node_troubles(plain, troubles);
    if (cluster->fabric && cluster->fabric->imported && !cluster->spec->network->is_logical)
        fc_find_cable_troubles(plain, troubles);
    return g_steal_pointer(&troubles);
}

static void recable(FcNetwork *network, const FcRecabling *change)
{
    while (FC_LEN(network->switches) <= change->cable.owner)
        fc_network_add_switch(network, "missing leaf", 0);
    if (change->listed == FC_NONE)
        g_array_append_val(network->cables, change->cable);
    else
        *fc_network_cable(network, change->listed) = change->cable;
}

void fc_troubles_mend(const GPtrArray *troubles, int32_t kept, FcSpec *spec)
{
    g_autoptr(FcNetwork) built = spec->network;
    FcNetwork *network = spec->network = built ? fc_network_copy(built) : NULL;
    spec->mends = FC_ARRAY_OF(FcMend);
    g_ptr_array_set_size(spec->faults, 0);
    for (int32_t i = 0; i < FC_LEN(troubles); i++) {
        const FcTrouble *trouble = troubles->pdata[i];
        if (i == kept && trouble->fault)
            g_ptr_array_add(spec->faults, fc_xml_ref(trouble->fault));
        if (i == kept)
            continue;
        g_array_append_vals(spec->mends, trouble->mends->data, trouble->mends->len);
        for (int32_t j = 0; network && j < FC_LEN(trouble->recablings); j++)
            recable(network, &FC_ITEMS(trouble->recablings, FcRecabling)[j]);
    }
    for (guint i = network ? network->cables->len : 0; i-- > 0;)
        if (fc_network_cable(network, (int32_t)i)->node == FC_NONE &&
            fc_network_cable(network, (int32_t)i)->far_switch == FC_NONE)
            g_array_remove_index_fast(network->cables, i);
}
