/* Exchange: one round in which every member sends to the one at a fixed distance. Worker i sends for member i,
 * and worker size + i receives for it.
 *
 * As all-to-all or send/receive it moves the partner's blocks, and distance 0 is the local copy. As all-gather
 * or reduce-scatter it is one round of PAT, at a power of two: binomial trees for all blocks at once, so that a
 * round moves every second block of those that are `distance` apart. */
#include "schedules/pattern.h"

static int32_t workers(const FcLane *lane)
{
    return 2 * lane->size;
}

static int32_t block_count(const FcLane *lane)
{
    return fc_collective_is_p2p(lane->operation)
               ? lane->blocks_per_owner
               : fc_ceil_div32(lane->size - lane->distance, 2 * lane->distance);
}

/* The member that `member` sends to, or with `way` -1 receives from. */
static int32_t partner(const FcLane *lane, int32_t member, int32_t way)
{
    const int32_t other = member + (lane->operation == FC_ALLGATHER ? -way : way) * lane->distance;
    return other < 0 ? other + lane->size : other >= lane->size ? other - lane->size : other;
}

/* An all-gather starts, and a reduce-scatter ends, with the farthest round. */
static bool is_farthest(const FcLane *lane)
{
    return 2 * lane->distance >= lane->size;
}

static bool has_partial_sums(const FcLane *lane)
{
    return lane->operation == FC_REDUCESCATTER && lane->distance > 1;
}

static void describe_sender(const FcLane *lane, FcStep *step)
{
    const bool gathers = lane->operation == FC_ALLGATHER;
    fc_step_read(step, gathers && !is_farthest(lane) ? lane->target : lane->source);
    if (has_partial_sums(lane))
        step->ins[step->in_count++] = (FcOperand){FC_BUFFER_PARTIAL, 0, 0, 0};
    if (lane->distance == 0 || (gathers && is_farthest(lane)))
        fc_step_write(step, lane->target);
    if (lane->distance > 0)
        fc_step_send(step, lane->size + partner(lane, step->member, 1), FC_ALL_PIECES);
}

static void describe_receiver(const FcLane *lane, FcStep *step)
{
    const bool reduces = lane->operation == FC_REDUCESCATTER;
    fc_step_receive(step, partner(lane, step->member, -1), FC_ALL_PIECES);
    if (has_partial_sums(lane))
        fc_step_read(step, FC_BUFFER_PARTIAL);
    if (reduces && is_farthest(lane))
        fc_step_read(step, lane->source);
    fc_step_write(step, reduces && !is_farthest(lane) ? FC_BUFFER_PARTIAL : lane->target);
}

static void describe(const FcLane *lane, int32_t worker, FcStep *step)
{
    const bool is_sender = worker < lane->size;
    fc_step_begin(step, is_sender ? worker : worker - lane->size, lane->role, 1);
    if (is_sender)
        describe_sender(lane, step);
    else if (lane->distance > 0)
        describe_receiver(lane, step);
}

static double piece_weight(const FcLane *lane)
{
    return block_count(lane);
}

/* Small blocks share a message; a large one takes several. */
static int64_t loops(const FcLane *lane, int64_t share_bytes, int64_t chunk_bytes)
{
    if (share_bytes <= chunk_bytes)
        return fc_ceil_div(block_count(lane), chunk_bytes / share_bytes);
    return block_count(lane) * fc_ceil_div(share_bytes, chunk_bytes);
}

/* The member whose block comes first in what this worker handles. */
static int32_t first_block(const FcLane *lane, int32_t member, bool is_sender)
{
    if (lane->operation == FC_ALLTOALL)
        return partner(lane, member, is_sender ? 1 : -1);
    return member + (is_sender == (lane->operation == FC_REDUCESCATTER) ? lane->distance : 0);
}

static void step_at(const FcLane *lane, const FcCut *cut, int32_t worker, int64_t index, FcStep *step)
{
    describe(lane, worker, step);
    step->loop = index;
    const bool is_sender = worker < lane->size;
    const int64_t blocks = block_count(lane);
    const int64_t groups = MIN(cut->loops, blocks);
    const int64_t messages_a_group = cut->loops / groups;
    const int32_t from = (int32_t)(index / messages_a_group * blocks / groups);
    const int32_t to = (int32_t)((index / messages_a_group + 1) * blocks / groups);
    const int32_t stride = lane->blocks ? 1 : 2 * lane->distance;
    FcPiece *piece = &step->pieces[0];
    *piece = (FcPiece){fc_range_part(cut->share, index % messages_a_group, messages_a_group),
                       lane->operation == FC_SENDRECV ? NULL
                       : lane->blocks                 ? lane->blocks
                                                      : lane->ranks,
                       first_block(lane, step->member, is_sender) * lane->blocks_per_owner + from * stride,
                       stride,
                       to - from,
                       lane->size * lane->blocks_per_owner};

    /* Nobody has yet added to the block of the member just behind, so it has no partial sum. */
    if (is_sender && has_partial_sums(lane) && lane->distance + (to - 1) * stride == lane->size - 1) {
        piece->count--;
        step->pieces[step->piece_count] = *piece;
        step->pieces[step->piece_count].first += piece->count * stride;
        step->pieces[step->piece_count++].count = 1;
    }
}

const FcPattern fc_pattern_exchange = {"exchange",   false, workers,         describe,
                                       piece_weight, loops, fc_stream_steps, step_at};
