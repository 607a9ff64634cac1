/* Listed: the pattern of imported schedules, whose steps are written out. The lane's table of blocks counts
 * from 0, and each operand is shifted along it. */
#include "schedules/patterns/listed.h"

static int32_t workers(const FcLane *lane)
{
    return lane->listing->worker_count;
}

static void describe(const FcLane *lane, int32_t worker, FcStep *step)
{
    const FcListedWorker *it = &lane->listing->workers[worker];
    fc_step_begin(step, it->rank, lane->role, 1);
    step->channel = it->channel;
    step->repeats = it->sent_blocks;
    fc_step_read(step, FC_BUFFER_PARTIAL);
    fc_step_write(step, FC_BUFFER_PARTIAL);
    if (it->sender >= 0)
        fc_step_receive(step, it->sender, FC_ALL_PIECES);
    if (it->receiver >= 0)
        fc_step_send(step, it->receiver, FC_ALL_PIECES);
}

static double piece_weight(G_GNUC_UNUSED const FcLane *lane)
{
    return 1;
}

static int64_t steps(const FcLane *lane, const FcCut *cut, int32_t worker)
{
    return cut->loops * lane->listing->workers[worker].step_count;
}

static void step_at(const FcLane *lane, const FcCut *cut, int32_t worker, int64_t index, FcStep *step)
{
    const FcListedWorker *it = &lane->listing->workers[worker];
    const FcListedStep *listed = &it->steps[index % it->step_count];
    fc_step_begin(step, it->rank, lane->role, listed->count > 0);
    step->loop = index / it->step_count;
    step->pieces[0] = (FcPiece){
        fc_range_part(cut->share, step->loop, cut->loops), lane->blocks, 0, 1, listed->count, INT32_MAX};
    memcpy(step->ins, listed->ins, sizeof listed->ins);
    memcpy(step->outs, listed->outs, sizeof listed->outs);
    step->in_count = listed->in_count;
    step->out_count = listed->out_count;
    if (listed->after_worker >= 0) {
        step->after_worker = listed->after_worker - worker;
        step->after_steps =
            step->loop * lane->listing->workers[listed->after_worker].step_count + listed->after_step + 1;
    }
}

const FcPattern fc_pattern_listed = {"listed",     false,           workers, describe,
                                     piece_weight, fc_stream_loops, steps,   step_at};
