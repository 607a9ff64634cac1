/* Switch: a reduction or multicast in NVSwitch or, for a lane with NICs, in the network. Workers are the
 * senders, then the receivers, then the switch. In a reduce-scatter only owners receive, in an all-gather only
 * owners send, and an all-reduce has a single piece that all send and receive. */
#include "schedules/pattern.h"

static int32_t senders(const FcLane *lane)
{
    return lane->operation == FC_ALLGATHER ? lane->owners : lane->size;
}

static int32_t receivers(const FcLane *lane)
{
    return lane->operation == FC_REDUCESCATTER ? lane->owners : lane->size;
}

static int32_t workers(const FcLane *lane)
{
    return senders(lane) + receivers(lane) + 1;
}

static void describe_switch(const FcLane *lane, FcStep *step)
{
    fc_step_begin(step, FC_SWITCH, FC_ROLE_FREE, lane->owners);
    for (int32_t i = 0; i < senders(lane); i++)
        fc_step_receive(step, i, lane->operation == FC_ALLGATHER ? i : FC_ALL_PIECES);
    for (int32_t i = 0; i < receivers(lane); i++)
        fc_step_send(step, senders(lane) + i, lane->operation == FC_REDUCESCATTER ? i : FC_ALL_PIECES);
}

static void describe(const FcLane *lane, int32_t worker, FcStep *step)
{
    const int32_t the_switch = workers(lane) - 1;
    if (worker == the_switch) {
        describe_switch(lane, step);
        return;
    }
    const bool is_sender = worker < senders(lane);
    const int32_t member = is_sender ? worker : worker - senders(lane);
    const bool is_owner = lane->operation == (is_sender ? FC_ALLGATHER : FC_REDUCESCATTER);
    fc_step_begin(step, member, is_owner ? lane->owner_role : lane->role, is_owner ? 1 : lane->owners);
    step->first_owner = is_owner ? member : 0;
    if (is_sender) {
        fc_step_read(step, lane->source);
        fc_step_send(step, the_switch, FC_ALL_PIECES);
    } else {
        fc_step_receive(step, the_switch, FC_ALL_PIECES);
        fc_step_write(step, lane->target);
    }
}

const FcPattern fc_pattern_switch = {
    "switch",        false,           workers,        describe, fc_stream_piece_weight,
    fc_stream_loops, fc_stream_steps, fc_stream_step,
};
