/* The same collective on a changed cluster or on other nodes. The planner's advice is made of such questions.
 */
#pragma once

#include "planner/search/cheapest.h"
#include "topologies/scenario.h"

/* A planner with the settings of `base`, for another job. The second also has another collective. */
FcPlanner *fc_planner_like(const FcPlanner *base, const FcJob *job);
FcPlanner *fc_planner_like_for(const FcPlanner *base, const FcJob *job, FcCollective collective);

/* Derives `scenario` from that of `base`, and returns a planner like `base` for its job; or NULL. `scenario`
 * must outlive the planner, and be cleared even on failure. */
FcPlanner *fc_planner_what_if(const FcPlanner *base, FcChange change, FcScenario *scenario, GError **error);

/* Times the planner's own schedules on `job`, with the analytical engine and on the calling thread. `job` must
 * have the same ranks on the same GPUs and NICs as the planner's, and differ only in rates and latencies. */
bool fc_planner_predict_on(FcPlanner *planner, const FcJob *job, FcOutcome *outcomes, int32_t count,
                           GError **error);

/* The part of an outcome that stays valid after its planner is freed. */
typedef struct {
    int64_t bytes;
    FcRecipe recipe;
    double time_s;
} FcTiming;

FcTiming fc_timing_of(const FcOutcome *outcome);
/* Fills in NCCL's choice and its time at each timing's `bytes`. */
bool fc_time_nccl(FcPlanner *planner, const FcSearchOptions *options, FcTiming *timings, int32_t count,
                  GError **error);

/* Fails if one timing would take seconds, which is too slow for advice that was not asked for. */
bool fc_check_quick(const FcPlanner *planner, GError **error);

/* The next number of queue pairs per connection that is worth trying. */
int32_t fc_more_qps(const FcCluster *cluster);
