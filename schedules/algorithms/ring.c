/* Ring: each channel passes through every island once, entering and leaving by the NICs of its graph.
 * Broadcast and reduce run along it as a chain.
 *
 * Chain: a broadcast or reduce whose channels all follow the first ring. It leaves the other NICs unused, but a
 * call can then start while the one before drains. */
#include "schedules/algorithm.h"

/* Lists the ring twice over, so that a chain can start anywhere. */
static FcLane ring_lane(const FcBuildArgs *args, int32_t channel)
{
    const int32_t size = args->job->rank_count;
    const int32_t channels = args->graphs->summaries[FC_GRAPH_RING].channels;
    int32_t *ranks = FC_LAYOUT_NEW(args->layout, int32_t, 2 * size);
    int8_t *nics = FC_LAYOUT_NEW(args->layout, int8_t, 2 * size);
    for (int32_t i = 0, place = 0; i < args->job->island_count; i++) {
        const int32_t island = args->islands[i];
        const FcIslandGraph *graph = fc_graphs_of(args->graphs, island, FC_GRAPH_RING);
        /* Odd islands swap the channels of a pair, so that each hop stays on its rail. */
        const bool swaps = graph->summary.crosses_nics && i % 2 == 1 && (channel ^ 1) < channels;
        fc_list_island_ranks(args, island, FC_GRAPH_RING, swaps ? channel ^ 1 : channel, ranks + place,
                             nics + place);
        place += graph->size;
    }
    memcpy(ranks + size, ranks, (size_t)size * sizeof *ranks);
    memcpy(nics + size, nics, (size_t)size);
    return (FcLane){.pattern = &fc_pattern_ring,
                    .operation = args->layout->collective,
                    .size = size,
                    .ranks = ranks,
                    .nics = nics,
                    .target = FC_BUFFER_OUTPUT,
                    .role = FC_ROLE_BLOCK};
}

static void add_channels(const FcBuildArgs *args, int32_t count)
{
    FcLayout *layout = args->layout;
    const bool is_reduce = layout->collective == FC_REDUCE;
    const bool is_chain = is_reduce || layout->collective == FC_BROADCAST;
    const FcTreeShape *chain = is_chain ? fc_chain_shape_new(layout, layout->rank_count, is_reduce) : NULL;
    for (int32_t channel = 0; channel < count; channel++) {
        FcLane lane = ring_lane(args, channel);
        if (is_chain) {
            int32_t root = 0;
            while (lane.ranks[root] != layout->root)
                root++;
            lane.ranks += root + is_reduce;
            lane.nics += root + is_reduce;
            lane.pattern = &fc_pattern_tree;
            lane.shape = chain;
        }
        fc_channel_add(fc_layout_add_channel(layout), FC_NEXT_PHASE, lane);
    }
}

static void build(const FcBuildArgs *args)
{
    add_channels(args, args->graphs->summaries[FC_GRAPH_RING].channels);
}

static void build_chain(const FcBuildArgs *args)
{
    add_channels(args, 1);
}

const FcAlgorithm fc_algorithm_ring = {
    .name = "ring",
    .title = "Ring",
    .collectives = FC_GATHERS_AND_REDUCES | FC_BIT(FC_BROADCAST) | FC_BIT(FC_REDUCE),
    .protocols = FC_ALL_PROTOCOLS,
    .nccl_kind = FC_NCCL_COLLECTIVE,
    .nccl_number = 1,
    .build = build,
    .search = {.tries_graph_multiples = true, .one_chunk_size_for = FC_GATHERS_AND_REDUCES},
};

const FcAlgorithm fc_algorithm_chain = {
    .name = "chain",
    .title = "Chain",
    .collectives = FC_BIT(FC_BROADCAST) | FC_BIT(FC_REDUCE),
    .protocols = FC_ALL_PROTOCOLS,
    .build = build_chain,
};
