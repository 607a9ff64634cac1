/* CollNetChain: reduce along each island's chain, all-reduce its first GPUs in the network, and return. */
#include "schedules/algorithm.h"
#include "schedules/islands.h"
#include "schedules/switch_reduction.h"

static const char *why_not(const FcGraphs *graphs, G_GNUC_UNUSED FcCollective collective)
{
    return fc_why_no_sharp(graphs, FC_GRAPH_CHAIN);
}

/* `chains` holds the shape for each island size. */
static void add_chains(const FcBuildArgs *args, FcChannel *channel, const FcTreeShape *const *chains,
                       FcLane lane)
{
    lane.pattern = &fc_pattern_tree;
    lane.role = FC_ROLE_TREE;
    for (int32_t i = 0; i < args->job->island_count; i++) {
        lane.size = fc_job_island_size(args->job, args->islands[i]);
        lane.shape = chains[lane.size];
        fc_channel_add(channel, i == 0 ? FC_NEXT_STAGE : FC_SAME_STAGE, lane);
        lane.ranks += lane.size;
    }
}

static void add_channel(const FcBuildArgs *args, int32_t index, const FcTreeShape *const *chains)
{
    FcLayout *layout = args->layout;
    const int32_t islands = args->job->island_count;
    int32_t *ranks = FC_LAYOUT_NEW(layout, int32_t, layout->rank_count);
    int32_t *firsts = FC_LAYOUT_NEW(layout, int32_t, islands);
    int8_t *first_nics = FC_LAYOUT_NEW(layout, int8_t, islands);
    g_autofree int8_t *nics = FC_NEW(int8_t, layout->rank_count);
    for (int32_t i = 0, place = 0; i < islands; i++) {
        fc_list_island_ranks(args, args->islands[i], FC_GRAPH_CHAIN, index, ranks + place, nics + place);
        firsts[i] = ranks[place];
        first_nics[i] = nics[place];
        place += fc_job_island_size(args->job, args->islands[i]);
    }
    FcChannel *channel = fc_layout_add_channel(layout);
    add_chains(args, channel, chains,
               (FcLane){.operation = FC_REDUCE, .ranks = ranks, .target = FC_BUFFER_PARTIAL});
    fc_channel_add(channel, FC_NEXT_STAGE,
                   (FcLane){.pattern = &fc_pattern_switch,
                            .operation = FC_ALLREDUCE,
                            .size = islands,
                            .ranks = firsts,
                            .nics = first_nics,
                            .source = FC_BUFFER_PARTIAL,
                            .target = FC_BUFFER_RESULT,
                            .role = FC_ROLE_FREE});
    add_chains(
        args, channel, chains,
        (FcLane){
            .operation = FC_BROADCAST, .ranks = ranks, .source = FC_BUFFER_RESULT, .target = FC_BUFFER_OUTPUT});
}

static void build(const FcBuildArgs *args)
{
    const int32_t largest = fc_largest_island(args->job);
    g_autofree const FcTreeShape **chains = FC_NEW(const FcTreeShape *, largest + 1);
    for (int32_t size = 1; size <= largest; size++)
        chains[size] = fc_chain_shape_new(args->layout, size, false);
    for (int32_t channel = 0; channel < args->graphs->summaries[FC_GRAPH_CHAIN].channels; channel++)
        add_channel(args, channel, chains);
}

const FcAlgorithm fc_algorithm_collnet_chain = {
    .name = "collnetchain",
    .title = "CollNetChain",
    .collectives = FC_BIT(FC_ALLREDUCE),
    .protocols = FC_BIT(FC_PROTOCOL_SIMPLE),
    .graph = FC_GRAPH_CHAIN,
    .nccl_kind = FC_NCCL_COLLECTIVE,
    .nccl_number = 3,
    .first_release = 14,
    .why_not = why_not,
    .build = build,
    .search = {.tries_graph_multiples = true},
};
