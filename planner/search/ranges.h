/* A plan for whole ranges of sizes: a search at every power of two, and bisection between neighbours that
 * differ. */
#pragma once

#include "planner/search/cheapest.h"

/* Fills the verdicts, and returns FcPlanEntry by rising size, without gaps: from the least size asked to the
 * most, or from nothing to the largest message. */
GArray *fc_plan_ranges(FcPlanner *planner, const FcSearchOptions *options, bool covers_every_size,
                       FcVerdict *verdicts, int32_t count, GError **error);
