#include "schedules/algorithm.h"

#include "schedules/algorithms/parts.h"

const char *const fc_algorithm_names[] = {
    "tree", "ring", "collnetdirect", "collnetchain", "nvls", "nvlstree", "pat", "direct", NULL};
const char *const fc_order_names[] = {"placed", "packed", NULL};

const FcAlgorithm *const fc_algorithms[FC_ALGORITHM_COUNT] = {
    [FC_TREE] = &fc_algorithm_tree,
    [FC_RING] = &fc_algorithm_ring,
    [FC_COLLNET_DIRECT] = &fc_algorithm_collnet_direct,
    [FC_COLLNET_CHAIN] = &fc_algorithm_collnet_chain,
    [FC_NVLS] = &fc_algorithm_nvls,
    [FC_NVLS_TREE] = &fc_algorithm_nvls_tree,
    [FC_PAT] = &fc_algorithm_pat,
    [FC_DIRECT] = &fc_algorithm_direct,
};

static char *list_bits(uint32_t bits, const char *const *names)
{
    GString *list = g_string_new(NULL);
    for (int32_t i = 0; names[i]; i++)
        if (bits & FC_BIT(i))
            g_string_append_printf(list, "%s%s", list->len ? ", " : "", names[i]);
    return g_string_free(list, FALSE);
}

bool fc_algorithm_check(FcAlgorithmId algorithm, const FcGraphs *graphs, FcCollective collective,
                        GError **error)
{
    const FcAlgorithm *it = fc_algorithms[algorithm];
    if (!(it->collectives & FC_BIT(collective))) {
        g_autofree char *served = list_bits(it->collectives, fc_collective_names);
        return fc_fail(error, "%s does not serve %s, only %s", it->title, fc_collective_names[collective],
                       served);
    }
    if (graphs->job->cluster->env.release < it->first_release)
        return fc_fail(error, "%s needs NCCL 2.%d or later", it->title, it->first_release);
    const char *reason = it->why_not ? it->why_not(graphs, collective) : NULL;
    return !reason || fc_fail(error, "%s", reason);
}

bool fc_algorithm_check_protocol(FcAlgorithmId algorithm, FcProtocol protocol, GError **error)
{
    const FcAlgorithm *it = fc_algorithms[algorithm];
    if (it->protocols & FC_BIT(protocol))
        return true;
    g_autofree char *served = list_bits(it->protocols, fc_protocol_names);
    return fc_fail(error, "%s does not run with protocol %s, only %s", it->title, fc_protocol_names[protocol],
                   served);
}

static int32_t first_node(const FcJob *job, int32_t island)
{
    return job->ranks[fc_job_island(job, island)[0]].node;
}

static gint compare_places(gconstpointer a, gconstpointer b, gpointer job)
{
    return first_node(job, *(const int32_t *)a) - first_node(job, *(const int32_t *)b);
}

bool fc_job_is_scattered(const FcJob *job)
{
    for (int32_t island = 1; island < job->island_count; island++)
        if (first_node(job, island) < first_node(job, island - 1))
            return true;
    return false;
}

/* Whatever the algorithm, a lone rank only copies its input to its output. */
static void build_copy(FcLayout *layout)
{
    const FcLane copy = {
        .pattern = &fc_pattern_tree,
        .operation = FC_BROADCAST,
        .size = 1,
        .ranks = FC_LAYOUT_NEW(layout, int32_t, 1),
        .target = FC_BUFFER_OUTPUT,
        .role = FC_ROLE_MEMCPY,
        .shape = fc_chain_shape_new(layout, 1, false),
    };
    fc_channel_add(fc_layout_add_channel(layout), FC_NEXT_PHASE, copy);
}

FcLayout *fc_algorithm_build(FcAlgorithmId algorithm, const FcGraphs *graphs, FcCollective collective,
                             int32_t root, FcOrder order)
{
    const FcJob *job = graphs->job;
    g_autoptr(GArray) islands = FC_ARRAY_OF(int32_t);
    for (int32_t island = 0; island < job->island_count; island++)
        g_array_append_val(islands, island);
    if (order == FC_ORDER_PACKED)
        g_array_sort_with_data(islands, compare_places, (gpointer)job);

    FcLayout *layout = fc_layout_new(collective, job->rank_count);
    layout->root = root;
    if (job->rank_count == 1)
        build_copy(layout);
    else
        fc_algorithms[algorithm]->build(&(FcBlueprint){layout, graphs, job, FC_ITEMS(islands, int32_t)});
    return layout;
}
