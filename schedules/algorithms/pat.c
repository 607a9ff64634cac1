/* PAT (parallel aggregated trees): all-gather and reduce-scatter in ceil(log2 n) rounds of exchange. */
#include "schedules/algorithm.h"
#include "schedules/islands.h"

static const char *why_not(const FcGraphs *graphs, G_GNUC_UNUSED FcCollective collective)
{
    return fc_largest_island(graphs->job) > 1
               ? "PAT needs one rank a node or scale-up domain (--gpus-per-node 1)"
               : NULL;
}

static void build(const FcBuildArgs *args)
{
    FcLayout *layout = args->layout;
    const int32_t size = layout->rank_count;
    const int32_t rounds = fc_log2(size - 1) + 1;
    for (int32_t index = 0; index < args->graphs->summaries[FC_GRAPH_TREE].channels; index++) {
        int32_t *ranks = FC_LAYOUT_NEW(layout, int32_t, size);
        int8_t *nics = FC_LAYOUT_NEW(layout, int8_t, size);
        for (int32_t i = 0; i < size; i++)
            fc_list_island_ranks(args, args->islands[i], FC_GRAPH_TREE, index, ranks + i, nics + i);
        FcChannel *channel = fc_layout_add_channel(layout);
        for (int32_t round = 0; round < rounds; round++) {
            const int32_t distance = 1 << (layout->collective == FC_ALLGATHER ? rounds - 1 - round : round);
            fc_channel_add(channel, FC_NEXT_PHASE,
                           (FcLane){.pattern = &fc_pattern_exchange,
                                    .operation = layout->collective,
                                    .size = size,
                                    .ranks = ranks,
                                    .nics = nics,
                                    .target = FC_BUFFER_OUTPUT,
                                    .role = FC_ROLE_HALF,
                                    .distance = distance});
        }
    }
}

const FcAlgorithm fc_algorithm_pat = {
    .name = "pat",
    .title = "PAT",
    .collectives = FC_BIT(FC_ALLGATHER) | FC_BIT(FC_REDUCESCATTER),
    .protocols = FC_BIT(FC_PROTOCOL_SIMPLE),
    .graph = FC_GRAPH_TREE,
    .nccl_kind = FC_NCCL_COLLECTIVE,
    .nccl_number = 6,
    .first_release = 23,
    .why_not = why_not,
    .build = build,
    .search = {.tries_graph_multiples = true},
};
