/* Which nodes a job gets, and in which order. */
#include "base/hostlist.h"
#include "base/random.h"
#include "base/units.h"
#include "topologies/job.h"

/* Finds a node by its name or number, or by the name before a DNS domain. FC_NONE if there is none. */
static int32_t find_node(const FcCluster *cluster, GHashTable *numbers, const char *name)
{
    g_autofree char *lower = g_ascii_strdown(name, -1);
    int32_t found = GPOINTER_TO_INT(g_hash_table_lookup(numbers, lower));
    if (found || g_hostname_is_ip_address(lower))
        return found - 1;
    lower[strcspn(lower, ".")] = '\0';
    found = GPOINTER_TO_INT(g_hash_table_lookup(numbers, lower));
    int64_t number = 0;
    if (!found && fc_parse_integer(lower + (g_str_has_prefix(lower, "node") ? 4 : 0), &number) && number >= 0 &&
        number < cluster->node_count && !cluster->nodes[number].name)
        return (int32_t)number;
    return found - 1;
}

typedef struct {
    const FcCluster *cluster;
    GHashTable *numbers; /* by name in lower case, counted from 1 */
    bool *is_taken;
    GArray *nodes;
    bool is_in_rank_order;
} Listing;

/* A name may stand on consecutive lines, once for each rank, as srun's host files have it. */
static bool list_node(const Listing *listing, const char *name, FcOrigin origin, GError **error)
{
    const FcCluster *cluster = listing->cluster;
    const int32_t node = find_node(cluster, listing->numbers, name);
    if (node == FC_NONE) {
        g_autofree char *first = fc_cluster_node_name(cluster, 0);
        g_autofree char *last = fc_cluster_node_name(cluster, cluster->node_count - 1);
        return fc_fail_at(error, origin,
                          "no node is named \"%s\"; they run from %s to %s, and --names changes that", name,
                          first, last);
    }
    if (listing->is_taken[node])
        return !listing->is_in_rank_order ||
               g_array_index(listing->nodes, int32_t, listing->nodes->len - 1) == node ||
               fc_fail_at(error, origin, "\"%s\" is listed in two places; keep a node's ranks together", name);
    g_array_append_val(listing->nodes, node);
    listing->is_taken[node] = true;
    return true;
}

static bool list_named_nodes(const FcCluster *cluster, const FcSetting *hosts, bool is_in_rank_order,
                             GArray *nodes, GError **error)
{
    g_autoptr(GHashTable) numbers = fc_cluster_numbers(cluster);
    g_autofree bool *is_taken = FC_NEW(bool, cluster->node_count);
    const Listing listing = {cluster, numbers, is_taken, nodes, is_in_rank_order};
    g_auto(GStrv) lines = g_strsplit(hosts->value, "\n", -1);
    for (int32_t i = 0; lines[i]; i++) {
        const FcOrigin origin = {hosts->origin.file, hosts->origin.line + i};
        g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
        if (!fc_hostlist_expand(lines[i], FC_MOST_GPUS, origin, names, error))
            return false;
        for (int32_t j = 0; j < FC_LEN(names); j++)
            if (!list_node(&listing, names->pdata[j], origin, error))
                return false;
    }
    return nodes->len > 0 || fc_fail_at(error, hosts->origin, "no host is listed; give one name a line");
}

GArray *fc_job_named_nodes(const FcCluster *cluster, const FcSetting *hosts, GError **error)
{
    g_autoptr(GArray) nodes = FC_ARRAY_OF(int32_t);
    return list_named_nodes(cluster, hosts, true, nodes, error) ? g_steal_pointer(&nodes) : NULL;
}

static bool exclude_nodes(const FcCluster *cluster, GArray *nodes, GError **error)
{
    const FcSetting *list = fc_settings_find(cluster->spec->settings, "exclude");
    g_autoptr(GArray) excluded = FC_ARRAY_OF(int32_t);
    if (!list || !list_named_nodes(cluster, list, false, excluded, error))
        return !list;
    g_autofree bool *is_excluded = FC_NEW(bool, cluster->node_count);
    for (int32_t i = 0; i < FC_LEN(excluded); i++)
        is_excluded[g_array_index(excluded, int32_t, i)] = true;
    guint kept = 0;
    for (int32_t i = 0; i < FC_LEN(nodes); i++)
        if (!is_excluded[g_array_index(nodes, int32_t, i)])
            g_array_index(nodes, int32_t, kept++) = g_array_index(nodes, int32_t, i);
    g_array_set_size(nodes, kept);
    return kept > 0 || fc_setting_fail(list, error, "leaves the job no node; shorten it");
}

GArray *fc_job_offered_nodes(const FcCluster *cluster, GError **error)
{
    const FcSettings *settings = cluster->spec->settings;
    const FcSetting *hosts = fc_settings_find(settings, "hosts");
    g_autoptr(GArray) nodes = FC_ARRAY_OF(int32_t);
    if (hosts && !list_named_nodes(cluster, hosts, true, nodes, error))
        return NULL;
    for (int32_t node = 0; !hosts && node < cluster->node_count; node++)
        g_array_append_val(nodes, node);
    if (!exclude_nodes(cluster, nodes, error))
        return NULL;
    if (fc_placement_is_random(cluster))
        fc_shuffle_nodes(cluster, nodes);
    return g_steal_pointer(&nodes);
}

bool fc_placement_is_random(const FcCluster *cluster)
{
    return g_ascii_strcasecmp(fc_settings_text(cluster->spec->settings, "placement", ""), "random") == 0;
}

void fc_shuffle_nodes(const FcCluster *cluster, GArray *nodes)
{
    FcRandom random = {.seed = (uint64_t)cluster->seed};
    int32_t *order = FC_ITEMS(nodes, int32_t);
    for (int32_t i = 0; i < FC_LEN(nodes); i++) {
        const int32_t pick = i + fc_random_below(&random, FC_LEN(nodes) - i);
        const int32_t node = order[pick];
        order[pick] = order[i];
        order[i] = node;
    }
}
