/* Searches for the fastest layouts that fit in GPU memory. docs/layouts.md has the method. */
#pragma once

#include "study/layout/ranking.h"

/* Fills an empty ranking with at least one layout, with the space's given values kept. */
bool fc_search_layouts(FcLayoutRanking *ranking, FcLayoutSpace *space, const FcLayoutTrials *trials,
                       FcWarnings *warnings, GError **error);
