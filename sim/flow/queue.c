#include "sim/flow/queue.h"

#include <math.h>
#include <stdlib.h>

#include "base/heap.h"

static int compare_heads(const void *a, const void *b)
{
    const FcVisit *first = a;
    const FcVisit *second = b;
    if (first->head_s != second->head_s)
        return first->head_s < second->head_s ? -1 : 1;
    return FC_COMPARE(first->tail_s, second->tail_s);
}

/* The soonest end that any order allows: always serve the present visit with the longest tail (Jackson's rule).
 */
static double soonest_end_s(FcVisit *visits, int32_t count, double waves, FcHeap *present)
{
    double now_s = 0;
    double end_s = 0;
    for (int32_t next = 0; next < count || present->count > 0;) {
        if (present->count == 0)
            now_s = MAX(now_s, visits[next].head_s);
        for (; next < count && visits[next].head_s <= now_s; next++) {
            visits[next].scratch = visits[next].wave_s * waves;
            fc_heap_push(present, -visits[next].tail_s, 0, next);
        }
        FcVisit *served = &visits[fc_heap_first(present)->subject];
        if (next < count && now_s + served->scratch > visits[next].head_s) {
            served->scratch -= visits[next].head_s - now_s;
            now_s = visits[next].head_s;
        } else {
            now_s += served->scratch;
            end_s = MAX(end_s, now_s + served->tail_s);
            fc_heap_pop(present);
        }
    }
    return end_s;
}

/* The end when the link serves all present visits in turn, as it does. They advance round by round together,
 * and so finish in the order in which they began. */
static double fair_end_s(FcVisit *visits, int32_t count, double waves, double min_round_s)
{
    double now_s = 0;
    double rounds = 0;
    double round_s = 0;
    double end_s = 0;
    for (int32_t next = 0, oldest = 0; oldest < count;) {
        const double pace_s = MAX(round_s, min_round_s);
        const double finish_s = next == oldest ? INFINITY : now_s + (visits[oldest].scratch - rounds) * pace_s;
        if (next < count && visits[next].head_s <= finish_s) {
            rounds += next == oldest || pace_s <= 0 ? 0 : (visits[next].head_s - now_s) / pace_s;
            now_s = visits[next].head_s;
            visits[next].scratch = rounds + waves;
            round_s += visits[next++].wave_s;
        } else {
            now_s = finish_s;
            rounds = visits[oldest].scratch;
            end_s = MAX(end_s, now_s + visits[oldest].tail_s);
            round_s -= visits[oldest++].wave_s;
        }
    }
    return end_s;
}

double fc_queue_end_s(FcVisit *visits, int32_t count, double waves, double streaming_s)
{
    qsort(visits, (size_t)count, sizeof *visits, compare_heads);
    FcHeap present = {0};
    const double soonest_s = soonest_end_s(visits, count, waves, &present);
    const double fair_s = fair_end_s(visits, count, waves, streaming_s / waves);
    /* Whole messages go first come, first served, which spares half a round of the sharing. */
    const double shared_s = soonest_s + MAX(fair_s - soonest_s, 0) * (1 - 0.5 / waves);
    /* Even on a link with time to spare, the last messages must cross it one after another. */
    const double paced_s = waves > 1 ? soonest_end_s(visits, count, 1, &present) + streaming_s : 0;
    fc_heap_clear(&present);
    return MAX(shared_s, paced_s);
}
