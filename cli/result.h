/* One timed size in the terms that sim and plan report. */
#pragma once

#include "cli/request.h"
#include "sim/tier_loads.h"

typedef struct {
    double time_us;
    double low_us;
    double high_us;
    double algbw_gbs;
    double busbw_gbs;
    const char *algorithm;
    const char *protocol;
    int32_t channels;
    char *bottleneck;
} FcResult;

FcResult fc_result_of(const FcPlanner *planner, const FcOutcome *outcome);
void fc_result_clear(FcResult *result);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FcResult, fc_result_clear)

/* Starts the JSON result and the text's title. */
void fc_results_begin(FcInvocation *invocation, const FcScenario *scenario, const FcRequest *request,
                      const char *title);
/* Adds the outcome to the JSON's "results", and returns its object for more fields. */
json_t *fc_results_add(FcInvocation *invocation, const FcPlanner *planner, const FcOutcome *outcome);

/* Each tier's load as a share of `time_s`. */
json_t *fc_tier_loads_json(const FcTierLoads *loads, double time_s);
