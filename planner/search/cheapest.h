/* The cheapest schedule at each size. Every candidate is simulated, or shown by a lower bound to be slower. */
#pragma once

#include "planner/search/candidates.h"
#include "sim/flow/timer.h"

/* The best schedule at one size, beside NCCL's own choice. */
typedef struct {
    int64_t bytes;
    FcOutcome best;
    FcOutcome nccl;
    bool is_tie; /* the gain is within the model's error */
    /* The most that a candidate which the search had no time for could gain on `best`; 1 if there is none. */
    double untried_gain;
} FcSearchResult;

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

static inline double fc_search_result_gain(const FcSearchResult *result)
{
    return fc_gain(result->nccl.prediction.time_s, result->best.prediction.time_s);
}

/* Fills in each result, whose `bytes` the caller has set. */
bool fc_plan_cheapest(FcPlanner *planner, const FcSearchOptions *options, FcSearchResult *results,
                      int32_t count, GError **error);

/* The two halves of fc_plan_cheapest: the search with the flow engine, and timing its results with the options'
 * engine. */
bool fc_search_sizes(FcPlanner *planner, FcTimer *timer, const FcSearchOptions *options,
                     FcSearchResult *results, int32_t count, GError **error);
bool fc_time_search_results(FcPlanner *planner, const FcSearchOptions *options, FcSearchResult *results,
                            int32_t count, GError **error);
