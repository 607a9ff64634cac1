#include "tests/schedules/stored_steps.h"

#include "tests/support.h"

typedef struct {
    FcPattern pattern; /* first, so that a lane's pattern leads to the rest */
    FcLane original;
    GPtrArray *workers;
} StoredLane;

static const StoredLane *stored_of(const FcLane *lane)
{
    return (const StoredLane *)lane->pattern;
}

const GPtrArray *stored_steps(const FcLane *lane)
{
    return stored_of(lane)->workers;
}

static void copy_step(const FcStep *from, FcStep *to)
{
    const FcStep room = *to;
    *to = *from;
    to->ins = memcpy(room.ins, from->ins, (size_t)from->in_count * sizeof(FcOperand));
    to->outs = memcpy(room.outs, from->outs, (size_t)from->out_count * sizeof(FcOperand));
    to->pieces = memcpy(room.pieces, from->pieces, (size_t)from->piece_count * sizeof(FcPiece));
}

FcStep *duplicate_step(const FcStep *step)
{
    FcStep *copy = fc_step_new(MAX(MAX(step->in_count, step->out_count), step->piece_count));
    copy_step(step, copy);
    return copy;
}

static int32_t workers(const FcLane *lane)
{
    return FC_LEN(stored_of(lane)->workers);
}

static void describe(const FcLane *lane, int32_t worker, FcStep *step)
{
    stored_of(lane)->original.pattern->describe(&stored_of(lane)->original, worker, step);
}

static double piece_weight(const FcLane *lane)
{
    return stored_of(lane)->original.pattern->piece_weight(&stored_of(lane)->original);
}

static int64_t loops(const FcLane *lane, int64_t share_bytes, int64_t chunk_bytes)
{
    return stored_of(lane)->original.pattern->loops(&stored_of(lane)->original, share_bytes, chunk_bytes);
}

static int64_t steps(const FcLane *lane, G_GNUC_UNUSED const FcCut *cut, int32_t worker)
{
    return ((const GPtrArray *)stored_of(lane)->workers->pdata[worker])->len;
}

static void step_at(const FcLane *lane, G_GNUC_UNUSED const FcCut *cut, int32_t worker, int64_t index,
                    FcStep *step)
{
    copy_step(((const GPtrArray *)stored_of(lane)->workers->pdata[worker])->pdata[index], step);
}

void store_steps(FcLane *lane, const FcCut *cut)
{
    StoredLane *stored = keep(g_new(StoredLane, 1), g_free);
    *stored = (StoredLane){{"stored", false, workers, describe, piece_weight, loops, steps, step_at},
                           *lane,
                           keep(g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref),
                                (GDestroyNotify)g_ptr_array_unref)};
    g_autoptr(FcStep) step = fc_step_new(lane->size);
    for (int32_t worker = 0; worker < lane->pattern->workers(lane); worker++) {
        GPtrArray *list = g_ptr_array_new_with_free_func((GDestroyNotify)fc_step_free);
        g_ptr_array_add(stored->workers, list);
        lane->pattern->describe(lane, worker, step);
        const int64_t count = step->out_count > 0 ? lane->pattern->steps(lane, cut, worker) : 0;
        for (int64_t index = 0; index < count; index++) {
            lane->pattern->step(lane, cut, worker, index, step);
            g_ptr_array_add(list, duplicate_step(step));
        }
    }
    lane->pattern = &stored->pattern;
}
