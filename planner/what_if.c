#include "planner/what_if.h"

#include "sim/flow/symmetry.h"

FcPlanner *fc_planner_like_for(const FcPlanner *base, const FcJob *job, FcCollective collective)
{
    FcPlanner *planner = fc_planner_new(job, collective);
    planner->root = base->root;
    planner->gpus_per_thread = base->gpus_per_thread;
    planner->threads = base->threads;
    planner->shortcuts = base->shortcuts;
    return planner;
}

FcPlanner *fc_planner_like(const FcPlanner *base, const FcJob *job)
{
    return fc_planner_like_for(base, job, base->collective);
}

FcPlanner *fc_planner_what_if(const FcPlanner *base, FcChange change, FcScenario *scenario, GError **error)
{
    change.shortcuts = base->shortcuts;
    if (!fc_scenario_derive(scenario, base->job->cluster->spec, &change, NULL, error))
        return NULL;
    return fc_planner_like(base, scenario->job);
}

bool fc_planner_predict_on(FcPlanner *planner, const FcJob *job, FcOutcome *outcomes, int32_t count,
                           GError **error)
{
    /* The view borrows the planner's graphs and layouts, which would take longer to build than to time. */
    FcPlanner view = *planner;
    view.job = job;
    view.threads = 1;
    return fc_planner_predict(&view, FC_ENGINE_FLOW, outcomes, count, error);
}

FcTiming fc_timing_of(const FcOutcome *outcome)
{
    FcTiming timing = {outcome->bytes, outcome->recipe, outcome->prediction.time_s};
    timing.recipe.channels = outcome->schedule.channels;
    return timing;
}

bool fc_time_nccl(FcPlanner *planner, const FcSearchOptions *options, FcTiming *timings, int32_t count,
                  GError **error)
{
    g_autofree FcOutcome *outcomes = FC_NEW(FcOutcome, count);
    for (int32_t i = 0; i < count; i++)
        outcomes[i].bytes = timings[i].bytes;
    if (!fc_follow_plan(planner, &options->limits, NULL, outcomes, count, &(int32_t){0}, error) ||
        !fc_planner_predict(planner, options->engine, outcomes, count, error))
        return false;
    for (int32_t i = 0; i < count; i++)
        timings[i] = fc_timing_of(&outcomes[i]);
    return true;
}

bool fc_check_quick(const FcPlanner *planner, GError **error)
{
    enum {
        MAX_RANKS_PAIR_BY_PAIR = 1024
    };
    if (planner->collective != FC_ALLTOALL || planner->job->rank_count <= MAX_RANKS_PAIR_BY_PAIR)
        return true;
    g_autoptr(FcSymmetry) symmetry = fc_symmetry_new(planner->job);
    return symmetry ||
           fc_fail(error, "an all-to-all of over %d ranks is slow to time on this fabric; compare with sim",
                   MAX_RANKS_PAIR_BY_PAIR);
}

/* One connection needs several before it meets several paths; after that each doubling gains less. */
int32_t fc_more_qps(const FcCluster *cluster)
{
    return CLAMP(2 * cluster->qps, 4, FC_MAX_QPS);
}
