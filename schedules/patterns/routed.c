/* Routed: every member sends each other the blocks that a table lists. Worker i sends for member i, with a
 * piece for each receiver, and worker size + i receives for it. Each loop moves the same slice of every block,
 * and all slices but the last make whole chunks.
 */
#include "schedules/patterns/routed.h"

#include "topologies/node.h"

static int32_t workers(const FcLane *lane)
{
    return 2 * lane->size;
}

/* Returns the piece's index, or FC_NONE if the pair has nothing to move. */
static int32_t add_piece(const FcLane *lane, int32_t sender, int32_t receiver, FcStep *step)
{
    const int32_t *start = &lane->routed->starts[sender * lane->size + receiver];
    if (start[0] == start[1])
        return FC_NONE;
    step->pieces[step->piece_count] = (FcPiece){.table = lane->routed->rows,
                                                .first = start[0],
                                                .stride = 1,
                                                .count = start[1] - start[0],
                                                .modulo = INT32_MAX};
    return step->piece_count++;
}

static void describe_sender(const FcLane *lane, FcStep *step)
{
    for (int32_t row = 1; row <= lane->routed->max_sources; row++)
        step->ins[step->in_count++] =
            (FcOperand){(int32_t)lane->source, 0, FC_ALL_PIECES, row * lane->routed->count};
    for (int32_t receiver = 0; receiver < lane->size; receiver++) {
        const int32_t piece = add_piece(lane, step->member, receiver, step);
        if (piece != FC_NONE && receiver == step->member)
            step->outs[step->out_count++] = (FcOperand){(int32_t)lane->target, 0, piece, 0};
        else if (piece != FC_NONE)
            fc_step_send(step, lane->size + receiver, piece);
    }
}

static void describe_receiver(const FcLane *lane, FcStep *step)
{
    for (int32_t sender = 0; sender < lane->size; sender++) {
        const int32_t piece = sender == step->member ? FC_NONE : add_piece(lane, sender, step->member, step);
        if (piece != FC_NONE)
            fc_step_receive(step, sender, piece);
    }
    if (step->piece_count > 0)
        fc_step_write(step, lane->target);
}

static void describe(const FcLane *lane, int32_t worker, FcStep *step)
{
    fc_step_begin(step, worker % lane->size, lane->role, 0);
    (worker < lane->size ? describe_sender : describe_receiver)(lane, step);
}

static double piece_weight(G_GNUC_UNUSED const FcLane *lane)
{
    return 1;
}

static void step_at(const FcLane *lane, const FcCut *cut, int32_t worker, int64_t index, FcStep *step)
{
    describe(lane, worker, step);
    step->loop = index;
    const int64_t whole_bytes = fc_chunk_bytes_a_block(lane, cut->chunk_bytes);
    const FcRange slice = {cut->share.offset + index * whole_bytes,
                           MIN(whole_bytes, cut->share.bytes - index * whole_bytes)};
    for (int32_t piece = 0; piece < step->piece_count; piece++)
        step->pieces[piece].range = slice;
}

/* A chunk is counted in a member's own blocks, of which the lane gives the number in `blocks_per_owner`. */
const FcPattern fc_pattern_routed = {"routed",     false,           workers,         describe,
                                     piece_weight, fc_stream_loops, fc_stream_steps, step_at};
