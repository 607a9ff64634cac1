/* The cheapest schedule at each size. Every candidate is simulated, or shown by a lower bound to be slower. */
#pragma once

#include "planner/candidates.h"
#include "planner/timer.h"

typedef struct {
    int64_t bytes;
    FcOutcome best;
    FcOutcome nccl;
    bool is_tie;         /* the gain is within the model's error */
    double untried_gain; /* the most that a candidate which the search had no time for could gain on `best`; or
                            1 */
} FcVerdict;

static inline double fc_verdict_gain(const FcVerdict *verdict)
{
    return verdict->best.prediction.time_s > 0
               ? verdict->nccl.prediction.time_s / verdict->best.prediction.time_s
               : 1;
}

/* Fills a verdict for each `bytes`. */
bool fc_plan_cheapest(FcPlanner *planner, const FcSearchOptions *options, FcVerdict *verdicts, int32_t count,
                      GError **error);

/* The two halves of that: the search with the flow engine, and timing its results with the options' engine. */
bool fc_search_sizes(FcPlanner *planner, FcTimer *timer, const FcSearchOptions *options, FcVerdict *verdicts,
                     int32_t count, GError **error);
bool fc_time_verdicts(FcPlanner *planner, const FcSearchOptions *options, FcVerdict *verdicts, int32_t count,
                      GError **error);

/* The verdicts as plan entries (FcPlanEntry), each reaching up to the next size. */
GArray *fc_plan_entries(const FcPlanner *planner, const FcVerdict *verdicts, int32_t count);
