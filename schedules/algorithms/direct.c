/* Direct: all-to-all and send/receive as plain sends, all at once, with a lane for each distance. A channel
 * is one part of every peer's message, and routes choose their own NICs, through PXN where it helps. */
#include "schedules/algorithm.h"

static FcLane exchange_lane(FcCollective collective, const int32_t *ranks, int32_t size, int32_t distance)
{
    return (FcLane){.pattern = &fc_pattern_exchange,
                    .operation = collective,
                    .size = size,
                    .ranks = ranks,
                    .target = FC_BUFFER_OUTPUT,
                    .role = FC_ROLE_P2P,
                    .distance = distance};
}

FcLayout *fc_sends_layout(const FcSends *sends, int32_t rank_count)
{
    FcLayout *layout = fc_layout_new(FC_SENDRECV, rank_count);
    FcLane lane = exchange_lane(FC_SENDRECV, sends->ranks, sends->count, sends->distance);
    if (sends->distance == 0) {
        lane.pattern = &fc_pattern_tree;
        lane.operation = FC_BROADCAST;
        lane.shape = fc_chain_shape_new(layout, sends->count, false);
    }
    fc_channel_add(fc_layout_add_channel(layout), FC_SAME_STAGE, lane);
    return layout;
}

static void build(const FcBuildArgs *args)
{
    FcLayout *layout = args->layout;
    const int32_t size = layout->rank_count;
    const int32_t *ranks = fc_layout_numbers(layout, size);
    const bool is_to_all = layout->collective == FC_ALLTOALL;
    FcChannel *channel = fc_layout_add_channel(layout);
    for (int32_t distance = is_to_all ? 0 : 1; distance < (is_to_all ? size : 2); distance++)
        fc_channel_add(channel, FC_SAME_STAGE, exchange_lane(layout->collective, ranks, size, distance));
}

const FcAlgorithm fc_algorithm_direct = {
    .name = "direct",
    .title = "Direct",
    .collectives = FC_BIT(FC_ALLTOALL) | FC_BIT(FC_SENDRECV),
    .protocols = FC_BIT(FC_PROTOCOL_LL) | FC_BIT(FC_PROTOCOL_SIMPLE),
    .nccl_kind = FC_NCCL_P2P,
    .build = build,
    .search = {.tries_graph_multiples = true},
};
