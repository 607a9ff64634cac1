#include "planner/what_if.h"

#include "sim/flow/symmetry.h"

FcVariant fc_variant_of(const FcPlanner *base)
{
    return (FcVariant){.spec = fc_spec_copy(base->job->cluster->spec)};
}

bool fc_variant_place(FcVariant *variant, FcShortcuts shortcuts, GError **error)
{
    g_autoptr(FcWarnings) repeated = fc_warnings_new();
    variant->cluster = fc_cluster_new(variant->spec, shortcuts, repeated, error);
    variant->job = variant->cluster ? fc_job_new(variant->cluster, error) : NULL;
    return variant->job != NULL;
}

bool fc_variant_build(FcVariant *variant, const FcPlanner *base, GError **error)
{
    variant->planner =
        fc_variant_place(variant, base->shortcuts, error) ? fc_planner_like(base, variant->job) : NULL;
    return variant->planner != NULL;
}

void fc_variant_clear(FcVariant *variant)
{
    fc_planner_free(variant->planner);
    fc_job_free(variant->job);
    fc_cluster_free(variant->cluster);
    fc_spec_free(variant->spec);
}

FcPlanner *fc_planner_like(const FcPlanner *base, const FcJob *job)
{
    FcPlanner *planner = fc_planner_new(job, base->collective);
    planner->root = base->root;
    planner->gpus_a_thread = base->gpus_a_thread;
    planner->threads = base->threads;
    planner->shortcuts = base->shortcuts;
    return planner;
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
