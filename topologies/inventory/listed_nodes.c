#include "topologies/inventory/listed_nodes.h"

#include "topologies/formats/nccl_xml.h"

const FcXml *fc_nodes_usual_system(const FcListedNode *nodes, int32_t count)
{
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    const FcXml *usual = NULL;
    for (int32_t i = 0, max_seen = 0; i < count; i++) {
        const FcXml *system = nodes[i].system;
        const int32_t seen = system ? GPOINTER_TO_INT(g_hash_table_lookup(counts, system)) + 1 : 0;
        g_hash_table_insert(counts, (gpointer)system, GINT_TO_POINTER(seen));
        usual = seen > max_seen ? system : usual;
        max_seen = MAX(max_seen, seen);
    }
    return usual;
}

static bool names_fabric(const FcXml *element)
{
    FcClique clique = {0};
    return fc_clique_read(element->attributes, "cluster_uuid", "clique_id", &clique, NULL) &&
           fc_clique_has_fabric(&clique);
}

static bool states_fabric(const FcXml *element)
{
    bool is_stated = names_fabric(element);
    for (int32_t i = 0; !is_stated && i < FC_LEN(element->children); i++)
        is_stated = states_fabric(fc_xml_child(element, i));
    return is_stated;
}

static void forget_fabric(FcXml *element)
{
    if (names_fabric(element)) {
        fc_settings_remove(element->attributes, "cluster_uuid");
        fc_settings_remove(element->attributes, "clique_id");
    }
    for (int32_t i = 0; i < FC_LEN(element->children); i++)
        forget_fabric(element->children->pdata[i]);
}

/* A description or an option that cannot be read is passed over here, and refused when the cluster is built. */
static int32_t nodes_per_domain(const FcXml *system, const FcModel *model, const FcSettings *options)
{
    const FcGpuModel *gpu = fc_model_find(model, FC_PART_GPU, fc_settings_text(options, "gpu", ""));
    g_autoptr(FcWarnings) ignored = fc_warnings_new();
    g_autoptr(GPtrArray) hosts = fc_nccl_xml_read(
        system, model, (FcNodeHints){gpu, .guesses_gpu = true, .knows_nic_rate = true}, ignored, NULL);
    if (!hosts)
        return 0;
    const FcNode *node = hosts->pdata[0];
    int32_t gpus = node->domain_gpus;
    fc_settings_integer(options, "domain", 1, FC_MAX_GPUS, &gpus, NULL);
    return gpus / fc_node_count(node, FC_DEVICE_GPU);
}

int32_t fc_nodes_assume_blocks(GArray *nodes, const FcModel *model, const FcSettings *options)
{
    FcListedNode *all = FC_ITEMS(nodes, FcListedNode);
    bool are_alike = true;
    bool are_stated = true;
    for (int32_t i = 0; i < FC_LEN(nodes); i++) {
        if (all[i].block != FC_NONE)
            return 0;
        are_alike &= all[i].system == all->system;
        are_stated = are_stated && all[i].system && states_fabric(all[i].system);
    }
    const int32_t size = are_alike || are_stated
                             ? 0
                             : nodes_per_domain(fc_nodes_usual_system(all, FC_LEN(nodes)), model, options);
    for (int32_t i = 0; size > 1 && i < FC_LEN(nodes); i++)
        all[i].block = i / size;
    return size > 1 ? size : 0;
}

FcXml *fc_nodes_fill_systems(GArray *nodes, const FcXml *usual)
{
    FcXml *fallback = states_fabric(usual) ? fc_xml_copy(usual) : fc_xml_ref(usual);
    forget_fabric(fallback);
    FcListedNode *all = FC_ITEMS(nodes, FcListedNode);
    for (int32_t first = 0, end = 0; first < FC_LEN(nodes); first = end) {
        while (end < FC_LEN(nodes) && all[end].block == all[first].block)
            end++;
        const FcXml *near =
            all[first].block == FC_NONE ? NULL : fc_nodes_usual_system(all + first, end - first);
        for (FcListedNode *node = all + first; node < all + end; node++)
            node->system = node->system ? node->system : near ? near : fallback;
    }
    return fallback;
}
