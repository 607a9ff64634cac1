#include "topologies/audit/audit.h"

#include "topologies/audit/cables.h"
#include "topologies/audit/nodes.h"

GPtrArray *fc_cluster_audit(const FcCluster *cluster, GError **error)
{
    g_autoptr(GPtrArray) defects = fc_defects_new();
    const GPtrArray *faults = cluster->spec->faults;
    for (int32_t i = 0; i < FC_LEN(faults); i++) {
        const FcXml *element = faults->pdata[i];
        FcFault fault;
        g_autofree char *text = fc_fault_join(element->attributes);
        if (!fc_fault_read(element->attributes, element->origin, &fault, error))
            return NULL;
        const char *place = strchr(text, ':');
        fc_defects_add(defects, fc_fault_names[fault.kind], g_strdup(place ? place + 1 : "every node"),
                       "the description declares it")
            ->fault = element;
    }
    /* Declared faults would be found a second time. */
    g_autoptr(FcSpec) spec = fc_spec_copy(cluster->spec);
    g_autoptr(FcWarnings) repeated = fc_warnings_new();
    g_ptr_array_set_size(spec->faults, 0);
    g_autoptr(FcCluster) plain =
        faults->len > 0 ? fc_cluster_new(spec, FC_SHORTCUTS_ON, repeated, error) : NULL;
    if (faults->len > 0 && !plain)
        return NULL;
    fc_audit_nodes(plain ? plain : cluster, defects);
    if (cluster->fabric && cluster->fabric->is_imported && !spec->network->is_logical)
        fc_audit_cables(plain ? plain : cluster, defects);
    return fc_check_not_cancelled(error) ? g_steal_pointer(&defects) : NULL;
}
