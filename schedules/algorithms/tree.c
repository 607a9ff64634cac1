/* Double binary tree: two complementary trees join the islands and carry half the channels each. Inside an
 * island the GPUs form a chain. */
#include "schedules/algorithm.h"
#include "schedules/algorithms/double_tree.h"

static void add_channel(const FcBuildArgs *args, const int32_t *starts, int32_t channel, bool is_second_tree)
{
    FcLayout *layout = args->layout;
    const int32_t islands = args->job->island_count;
    int32_t *ranks = FC_LAYOUT_NEW(layout, int32_t, layout->rank_count);
    int32_t *parents = FC_LAYOUT_NEW(layout, int32_t, layout->rank_count);
    int8_t *nics = FC_LAYOUT_NEW(layout, int8_t, layout->rank_count);
    for (int32_t i = 0; i < islands; i++) {
        fc_list_island_ranks(args, args->islands[i], FC_GRAPH_TREE, channel, ranks + starts[i],
                             nics + starts[i]);
        for (int32_t member = starts[i] + 1; member < starts[i + 1]; member++)
            parents[member] = member - 1;
        const FcTreeLink link = fc_double_tree_link(islands, i, is_second_tree);
        const bool meets_second_gpu =
            link.is_first_child &&
            fc_graphs_of(args->graphs, args->islands[link.parent], FC_GRAPH_TREE)->summary.is_balanced;
        parents[starts[i]] = link.parent < 0 ? -1 : starts[link.parent] + meets_second_gpu;
    }
    const FcLane lane = {
        .pattern = &fc_pattern_tree,
        .operation = FC_ALLREDUCE,
        .size = layout->rank_count,
        .ranks = ranks,
        .nics = nics,
        .target = FC_BUFFER_OUTPUT,
        .role = FC_ROLE_TREE,
        .owner_role = FC_ROLE_ROOT,
        .shape = fc_tree_shape_new(layout, parents, layout->rank_count),
    };
    fc_channel_add(fc_layout_add_channel(layout), FC_NEXT_PHASE, lane);
}

static void build(const FcBuildArgs *args)
{
    const int32_t islands = args->job->island_count;
    g_autofree int32_t *starts = FC_NEW(int32_t, islands + 1);
    for (int32_t i = 0; i < islands; i++)
        starts[i + 1] = starts[i] + fc_job_island_size(args->job, args->islands[i]);
    for (int32_t tree = 0; tree < MIN(islands, 2); tree++)
        for (int32_t channel = 0; channel < args->graphs->summaries[FC_GRAPH_TREE].channels; channel++)
            add_channel(args, starts, channel, tree == 1);
}

const FcAlgorithm fc_algorithm_tree = {
    .name = "tree",
    .title = "Tree",
    .collectives = FC_BIT(FC_ALLREDUCE),
    .protocols = FC_ALL_PROTOCOLS,
    .graph = FC_GRAPH_TREE,
    .nccl_kind = FC_NCCL_COLLECTIVE,
    .nccl_number = 0,
    .build = build,
    .search = {.tries_graph_multiples = true},
};
