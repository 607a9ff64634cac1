/* Adds up weights by link, in constant time for each weight. */
#pragma once

#include "sim/link_array.h"
#include "topologies/link_list.h"

typedef struct {
    FcLinkList list; /* each link once, in order of first appearance */
    int32_t *places; /* by link: its index in `list` plus one, or 0 */
    int32_t link_count;
} FcLinkSums;

static inline FcLinkSums fc_link_sums_new(int32_t link_count)
{
    return (FcLinkSums){.places = fc_link_array_take(link_count), link_count};
}

static inline void fc_link_sums_add(FcLinkSums *sums, int32_t link, double weight)
{
    if (sums->places[link] > 0) {
        sums->list.items[sums->places[link] - 1].weight += weight;
        return;
    }
    fc_link_list_add(&sums->list, link, weight);
    sums->places[link] = sums->list.count;
}

/* Adds each weight of `list`, times `factor`. */
static inline void fc_link_sums_add_list(FcLinkSums *sums, const FcLinkList *list, double factor)
{
    for (int32_t i = 0; i < list->count; i++)
        fc_link_sums_add(sums, list->items[i].link, factor * list->items[i].weight);
}

/* Starts again from nothing, and keeps the memory. */
static inline void fc_link_sums_reset(FcLinkSums *sums)
{
    for (int32_t i = 0; i < sums->list.count; i++)
        sums->places[sums->list.items[i].link] = 0;
    sums->list.count = 0;
}

/* Hands the sums over to the caller, and starts again from nothing. */
static inline FcLinkList fc_link_sums_take(FcLinkSums *sums)
{
    const FcLinkList list = sums->list;
    fc_link_sums_reset(sums);
    sums->list = (FcLinkList){0};
    return list;
}

static inline void fc_link_sums_clear(FcLinkSums *sums)
{
    fc_link_sums_reset(sums);
    fc_link_list_clear(&sums->list);
    if (sums->places)
        fc_link_array_hand_back(g_steal_pointer(&sums->places), sums->link_count);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FcLinkSums, fc_link_sums_clear)
