/* Explicit: stored lists of steps. Any lane can be expanded to it for one size. */
#include "schedules/pattern.h"

static void copy_step(const FcStep *from, FcStep *to)
{
    const FcStep room = *to;
    *to = *from;
    to->ins = memcpy(room.ins, from->ins, (size_t)from->in_count * sizeof(FcTap));
    to->outs = memcpy(room.outs, from->outs, (size_t)from->out_count * sizeof(FcTap));
    to->pieces = memcpy(room.pieces, from->pieces, (size_t)from->piece_count * sizeof(FcPiece));
}

FcStep *fc_step_duplicate(const FcStep *step)
{
    FcStep *copy = fc_step_new(MAX(MAX(step->in_count, step->out_count), step->piece_count));
    copy_step(step, copy);
    return copy;
}

FcStepLists *fc_step_lists_new(const FcLane *lane, const FcCut *cut)
{
    FcStepLists *lists = g_new(FcStepLists, 1);
    *lists = (FcStepLists){*lane, g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref)};
    g_autoptr(FcStep) step = fc_step_new(lane->size);
    for (int32_t worker = 0; worker < lane->pattern->workers(lane); worker++) {
        GPtrArray *list = g_ptr_array_new_with_free_func((GDestroyNotify)fc_step_free);
        g_ptr_array_add(lists->workers, list);
        lane->pattern->describe(lane, worker, step);
        const int64_t count = step->out_count > 0 ? lane->pattern->steps(lane, cut, worker) : 0;
        for (int64_t index = 0; index < count; index++) {
            lane->pattern->step(lane, cut, worker, index, step);
            g_ptr_array_add(list, fc_step_duplicate(step));
        }
    }
    return lists;
}

void fc_step_lists_free(FcStepLists *lists)
{
    g_ptr_array_unref(lists->workers);
    g_free(lists);
}

static int32_t workers(const FcLane *lane)
{
    return FC_LEN(lane->lists->workers);
}

static void describe(const FcLane *lane, int32_t worker, FcStep *step)
{
    lane->lists->original.pattern->describe(&lane->lists->original, worker, step);
}

static double piece_weight(const FcLane *lane)
{
    return lane->lists->original.pattern->piece_weight(&lane->lists->original);
}

static int64_t loops(const FcLane *lane, int64_t share_bytes, int64_t chunk_bytes)
{
    return lane->lists->original.pattern->loops(&lane->lists->original, share_bytes, chunk_bytes);
}

static int64_t steps(const FcLane *lane, G_GNUC_UNUSED const FcCut *cut, int32_t worker)
{
    return ((const GPtrArray *)lane->lists->workers->pdata[worker])->len;
}

static void step_at(const FcLane *lane, G_GNUC_UNUSED const FcCut *cut, int32_t worker, int64_t index,
                    FcStep *step)
{
    copy_step(((const GPtrArray *)lane->lists->workers->pdata[worker])->pdata[index], step);
}

const FcPattern fc_pattern_explicit = {"explicit",   false, workers, describe,
                                       piece_weight, loops, steps,   step_at};
