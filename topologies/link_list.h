/* Links with the share of a transfer that each carries. */
#pragma once

#include "base/core.h"

typedef struct {
    int32_t link;
    double weight;
} FcLinkShare;

/* A link may appear more than once. Start from {0}; reuse it by setting `count` to 0. */
typedef struct {
    FcLinkShare *items;
    int32_t count;
    int32_t room;
} FcLinkList;

static inline void fc_link_list_add(FcLinkList *list, int32_t link, double weight)
{
    if (list->count == list->room) {
        list->room = MAX(32, 2 * list->room);
        list->items = g_realloc_n(list->items, (gsize)list->room, sizeof(FcLinkShare));
    }
    list->items[list->count++] = (FcLinkShare){link, weight};
}

static inline void fc_link_list_clear(FcLinkList *list)
{
    g_free(list->items);
    *list = (FcLinkList){0};
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FcLinkList, fc_link_list_clear)
