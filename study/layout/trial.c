#include "study/layout/trial.h"

#include "sim/replay/call_cache.h"
#include "traces/llm/write.h"

enum {
    EFFORT_PER_OPERATION_REPLAYED = 3,
    EFFORT_PER_RANK_REPLAYED = 1000,
    EFFORT_PER_REPLAY = 700000,
};

bool fc_tenants_add_layout(FcTenants *tenants, FcLayoutSpace *space, const FcPlacedLayout *placed,
                           FcWarnings *warnings, GError **error)
{
    const int32_t ranks = fc_step_layout_ranks(&placed->layout);
    g_autoptr(FcLlmStep) step = fc_layout_space_step(space, placed, warnings, error);
    g_autoptr(FcWorkload) workload = step ? fc_llm_step_write(step, error) : NULL;
    const FcJob *job = workload ? fc_layout_space_job(space, placed, error) : NULL;
    if (!job)
        return false;
    GArray *held = fc_allocation_held_nodes(&space->allocation, job);
    g_ptr_array_add(tenants->own_node_lists, held);
    const int32_t batch =
        placed->micro_batches * placed->layout.of[FC_LAYOUT_MICRO_BATCH] * placed->layout.of[FC_LAYOUT_DP];
    fc_tenants_add(tenants, g_steal_pointer(&workload), job, NULL)->placement =
        (FcTenantPlacement){fc_step_layout_with(placed->layout, FC_LAYOUT_GLOBAL_BATCH, batch), placed->span,
                            space->ranks - ranks, .held_nodes = held};
    return true;
}

/* `context` is the step's options. */
static FcWorkload *make_again(const void *context, G_GNUC_UNUSED int32_t original, const FcJob *job)
{
    g_autoptr(FcWarnings) repeated = fc_warnings_new();
    return fc_step_workload(context, job, repeated, NULL);
}

static int64_t effort_of(const FcStepTime *result)
{
    int64_t effort = 0;
    for (int32_t i = 0; i < FC_LEN(result->tracks); i++) {
        const FcTrack *track = &FC_ITEMS(result->tracks, FcTrack)[i];
        effort += (int64_t)EFFORT_PER_OPERATION_REPLAYED * track->program->ops->len +
                  (int64_t)EFFORT_PER_RANK_REPLAYED * track->ranks;
    }
    return effort;
}

GHashTable *fc_call_caches_new(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)fc_call_cache_free);
}

static FcCallCache *cache_of(GHashTable *caches, FcJob *job, const FcCallPolicy *policy)
{
    if (caches && !g_hash_table_contains(caches, job))
        g_hash_table_insert(caches, job, fc_call_cache_new(job, fc_scheduler_of(policy)));
    return caches ? g_hash_table_lookup(caches, job) : NULL;
}

bool fc_time_layout(FcLayoutSpace *space, const FcPlacedLayout *placed, const FcLayoutTrials *trials,
                    GHashTable *caches, FcTimedLayout *timed, FcWarnings *warnings, GError **error)
{
    g_auto(FcTenants) tenants = fc_tenants_new();
    if (!fc_tenants_add_layout(&tenants, space, placed, warnings, error) ||
        (trials->fills &&
         !fc_tenants_fill(&tenants, (FcWorkloadMaker){make_again, space->options}, true, error)))
        return false;
    g_autoptr(GArray) results =
        fc_tenants_replay(&tenants, trials->policy, cache_of(caches, tenants.jobs->pdata[0], trials->policy),
                          trials->threads, error);
    if (!results)
        return false;
    const FcStepTime mean = fc_tenants_mean_step(&tenants, FC_ITEMS(results, FcStepTime), 0);
    *timed = (FcTimedLayout){*placed, fc_step_summary(&tenants, 0, &mean), fc_step_exposed_s(&mean),
                             fc_step_mfu(tenants.workloads->pdata[0], &mean), EFFORT_PER_REPLAY};
    for (int32_t i = 0; i < FC_LEN(results); i++)
        timed->effort += effort_of(&FC_ITEMS(results, FcStepTime)[i]);
    return true;
}
