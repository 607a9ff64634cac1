/* The fastest of the layouts that have been timed. Layouts that differ only in vp, micro-batch and
 * recomputation are variants of one, and only the fastest of them is kept. */
#pragma once

#include "study/layout/trial.h"

typedef struct {
    int32_t max_count;
    GArray *layouts; /* FcTimedLayout, the fastest first */
    double bound_s;  /* no layout is expected to be faster; the first one's time, unless a search ran out of
                        effort */
} FcLayoutRanking;

FcLayoutRanking fc_layout_ranking_new(int32_t max_count);
void fc_layout_ranking_clear(FcLayoutRanking *ranking);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FcLayoutRanking, fc_layout_ranking_clear)

static inline const FcTimedLayout *fc_ranked_layout(const FcLayoutRanking *ranking, int32_t place)
{
    return &FC_ITEMS(ranking->layouts, FcTimedLayout)[place];
}

/* The time that a layout must beat to be kept. `layout` is NULL for one that is not yet known. */
double fc_layout_ranking_limit_s(const FcLayoutRanking *ranking, const FcStepLayout *layout);
/* Of equals, the earlier stays ahead. */
void fc_layout_ranking_add(FcLayoutRanking *ranking, const FcTimedLayout *timed);
