/* A plan for whole ranges of sizes: a search at every power of two, and bisection between neighbours that
 * differ. */
#pragma once

#include "planner/search/cheapest.h"

/* Fills in the results, and returns FcPlanEntry by rising size, without gaps: from the smallest size asked to
 * the largest, or with `covers_every_size` from 0 to the largest message. */
GArray *fc_plan_ranges(FcPlanner *planner, const FcSearchOptions *options, bool covers_every_size,
                       FcSearchResult *results, int32_t count, GError **error);
