/* Direct: every member talks straight to every owner. In a reduce-scatter members scatter their pieces and
 * owners add them up; in an all-gather owners send theirs to all. Workers are the members, then the owners. */
#include "schedules/pattern.h"

static int32_t workers(const FcLane *lane)
{
    return lane->size + lane->owners;
}

static void describe_member(const FcLane *lane, int32_t member, FcStep *step)
{
    const bool scatters = lane->operation == FC_REDUCESCATTER;
    fc_step_begin(step, member, lane->role, lane->owners - (member < lane->owners));
    step->skipped_owner = member;
    if (step->piece_count == 0)
        return;
    (scatters ? fc_step_read : fc_step_write)(step, scatters ? lane->source : lane->target);
    for (int32_t piece = 0; piece < step->piece_count; piece++)
        (scatters ? fc_step_send : fc_step_receive)(step, lane->size + piece + (piece >= member), piece);
}

static void describe_owner(const FcLane *lane, int32_t owner, FcStep *step)
{
    fc_step_begin(step, owner, lane->owner_role, 1);
    step->first_owner = owner;
    fc_step_read(step, lane->source);
    if (lane->operation == FC_ALLGATHER)
        fc_step_keep(step, lane);
    else
        fc_step_write(step, lane->target);
    for (int32_t member = 0; member < lane->size; member++)
        if (member != owner)
            (lane->operation == FC_REDUCESCATTER ? fc_step_receive : fc_step_send)(step, member, FC_ALL_PIECES);
}

static void describe(const FcLane *lane, int32_t worker, FcStep *step)
{
    if (worker < lane->size)
        describe_member(lane, worker, step);
    else
        describe_owner(lane, worker - lane->size, step);
}

const FcPattern fc_pattern_direct = {
    "direct",        false,           workers,        describe, fc_stream_piece_weight,
    fc_stream_loops, fc_stream_steps, fc_stream_step,
};
