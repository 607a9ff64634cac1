/* Searches for the fastest layouts that fit in GPU memory. docs/layouts.md has the method. */
#pragma once

#include "study/layout/trial.h"

typedef struct {
    GArray *layouts;   /* FcTimedLayout, the fastest first; at least one */
    int32_t too_large; /* layouts that were tried, and left out for their memory */
    int32_t replayed;
    double bound_s; /* no layout is expected to be faster; the first one's time, unless the effort ran out */
} FcLayoutRanking;

/* Finds up to `count` of them, with the space's given values kept. The ranking starts from {0}, and is to be
 * cleared even on failure. */
bool fc_search_layouts(FcLayoutRanking *ranking, FcLayoutSpace *space, const FcLayoutTrials *trials,
                       int32_t count, FcWarnings *warnings, GError **error);
void fc_layout_ranking_clear(FcLayoutRanking *ranking);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FcLayoutRanking, fc_layout_ranking_clear)
