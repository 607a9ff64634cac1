#include "topologies/cluster_graph.h"

#include "base/hostlist.h"

char *fc_cluster_node_name(const FcCluster *cluster, int32_t node)
{
    const char *name = cluster->nodes[node].name;
    return name ? g_strdup(name) : g_strdup_printf("node%d", node);
}

char *fc_hostlist_of(const FcCluster *cluster, const GArray *nodes)
{
    g_auto(GStrv) names = FC_NEW(char *, nodes->len + 1);
    for (int32_t i = 0; i < FC_LEN(nodes); i++)
        names[i] = fc_cluster_node_name(cluster, g_array_index(nodes, int32_t, i));
    return fc_hostlist_fold(names);
}

int32_t fc_cluster_node_of_link(const FcCluster *cluster, int32_t link)
{
    if (link >= cluster->first_l1_uplink)
        return FC_NONE;
    /* Where all nodes have as many links as the first, no search is needed. */
    const int32_t guess = cluster->node_count > 1 ? link / cluster->nodes[1].first_link : 0;
    if (guess + 1 < cluster->node_count && cluster->nodes[guess].first_link <= link &&
        link < cluster->nodes[guess + 1].first_link)
        return guess;
    int32_t low = 0;
    for (int32_t high = cluster->node_count; high - low > 1;) {
        const int32_t middle = (low + high) / 2;
        if (cluster->nodes[middle].first_link <= link)
            low = middle;
        else
            high = middle;
    }
    return low;
}

const char *const fc_link_tier_names[] = {"inside", "nics", "leaf_uplinks", "spine_uplinks", NULL};

FcLinkTier fc_cluster_tier_of_link(const FcCluster *cluster, int32_t link)
{
    const FcFabric *fabric = cluster->fabric;
    const int32_t node = fc_cluster_node_of_link(cluster, link);
    if (node != FC_NONE)
        return fc_type_link(fc_cluster_type(cluster, node), link - cluster->nodes[node].first_link)->kind ==
                       FC_LINK_PORT
                   ? FC_LINK_TIER_NICS
                   : FC_LINK_TIER_INSIDE;
    if (!fabric || link < fabric->first_link)
        return FC_LINK_TIER_INSIDE;
    return fc_fabric_link_tier(fabric, link);
}

char *fc_cluster_link_name(const FcCluster *cluster, int32_t link)
{
    const int32_t node = fc_cluster_node_of_link(cluster, link);
    const int32_t l1_uplink = link - cluster->first_l1_uplink;
    if (node == FC_NONE && l1_uplink < 2 * cluster->l1_switch_count)
        return g_strdup_printf("scale-up switch %d uplinks, %s", l1_uplink / 2, l1_uplink % 2 ? "down" : "up");
    if (node == FC_NONE)
        return fc_fabric_link_name(cluster->fabric, link);
    g_autofree char *name = fc_cluster_node_name(cluster, node);
    g_autofree char *local =
        fc_type_link_name(fc_cluster_type(cluster, node), link - cluster->nodes[node].first_link);
    return g_strconcat(name, " ", local, NULL);
}

GHashTable *fc_cluster_numbers(const FcCluster *cluster)
{
    GHashTable *numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (int32_t node = 0; node < cluster->node_count; node++)
        if (cluster->nodes[node].name)
            g_hash_table_insert(numbers, g_ascii_strdown(cluster->nodes[node].name, -1),
                                GINT_TO_POINTER(node + 1));
    return numbers;
}

FcSettings *fc_cluster_variables(const FcCluster *cluster)
{
    FcSettings *variables = fc_settings_new();
    if (cluster->has_sharp)
        fc_settings_set_integer(variables, "NCCL_COLLNET_ENABLE", 1, FC_COMMAND_LINE);
    if (cluster->qps > 1 && fc_cluster_has_verbs(cluster))
        fc_settings_set_integer(variables, "NCCL_IB_QPS_PER_CONNECTION", cluster->qps, FC_COMMAND_LINE);
    for (int32_t i = 0; i < FC_LEN(cluster->spec->variables); i++) {
        const FcSetting *it = fc_settings_at(cluster->spec->variables, i);
        if (fc_nccl_env_is_modelled(it->name))
            fc_settings_set(variables, it->name, it->value, it->origin);
    }
    if (!cluster->allows_nvls)
        fc_settings_set_integer(variables, "NCCL_NVLS_ENABLE", 0, FC_COMMAND_LINE);
    /* NCCL takes no unit. */
    if (cluster->env.buffer_bytes != FC_UNSET)
        fc_settings_set_integer(variables, "NCCL_BUFFSIZE", cluster->env.buffer_bytes, FC_COMMAND_LINE);
    return variables;
}
