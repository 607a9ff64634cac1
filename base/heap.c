#include "base/heap.h"

static bool is_before(const FcEvent *a, const FcEvent *b)
{
    return a->time_s < b->time_s || (a->time_s == b->time_s && a->order < b->order);
}

void fc_heap_push(FcHeap *heap, double time_s, int32_t kind, int32_t subject)
{
    if (heap->count == heap->room) {
        heap->room = MAX(64, heap->room * 2);
        heap->events = g_realloc_n(heap->events, (gsize)heap->room, sizeof(FcEvent));
    }
    const FcEvent event = {time_s, heap->pushed++, kind, subject};
    int64_t at = heap->count++;
    for (; at > 0 && is_before(&event, &heap->events[(at - 1) / 2]); at = (at - 1) / 2)
        heap->events[at] = heap->events[(at - 1) / 2];
    heap->events[at] = event;
}

const FcEvent *fc_heap_first(const FcHeap *heap)
{
    return heap->events;
}

FcEvent fc_heap_pop(FcHeap *heap)
{
    FcEvent *events = heap->events;
    const FcEvent first = events[0];
    const FcEvent last = events[--heap->count];
    int64_t at = 0;
    for (int64_t child = 1; child < heap->count; at = child, child = 2 * at + 1) {
        if (child + 1 < heap->count && is_before(&events[child + 1], &events[child]))
            child++;
        if (!is_before(&events[child], &last))
            break;
        events[at] = events[child];
    }
    events[at] = last;
    return first;
}

void fc_heap_clear(FcHeap *heap)
{
    g_free(heap->events);
    *heap = (FcHeap){0};
}
