/* The cheapest schedule at each size. Every candidate is simulated, or shown by a lower bound to be slower. */
#pragma once

#include "planner/search/candidates.h"
#include "sim/flow/timer.h"

typedef struct {
    int64_t bytes;
    FcOutcome best;
    FcOutcome nccl;
    bool is_tie;         /* the gain is within the model's error */
    double untried_gain; /* the most that a candidate which the search had no time for could gain on `best`; or
                            1 */
} FcVerdict;

/* How many times faster `after_s` is. */
static inline double fc_gain(double before_s, double after_s)
{
    return after_s > 0 ? before_s / after_s : 1;
}

/* Whether a gain or a loss at that size is within the model's error. */
bool fc_gain_is_tie(const FcJob *job, int64_t bytes, double gain);

/* Whether `a_s` is the shorter by more than rounding. */
static inline bool fc_is_sooner(double a_s, double b_s)
{
    return a_s < b_s * (1 - 1e-9);
}

static inline double fc_verdict_gain(const FcVerdict *verdict)
{
    return fc_gain(verdict->nccl.prediction.time_s, verdict->best.prediction.time_s);
}

/* Fills a verdict for each `bytes`. */
bool fc_plan_cheapest(FcPlanner *planner, const FcSearchOptions *options, FcVerdict *verdicts, int32_t count,
                      GError **error);

/* The two halves of that: the search with the flow engine, and timing its results with the options' engine. */
bool fc_search_sizes(FcPlanner *planner, FcTimer *timer, const FcSearchOptions *options, FcVerdict *verdicts,
                     int32_t count, GError **error);
bool fc_time_verdicts(FcPlanner *planner, const FcSearchOptions *options, FcVerdict *verdicts, int32_t count,
                      GError **error);
