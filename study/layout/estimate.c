#include "study/layout/estimate.h"

#include "traces/llm/write.h"

/* A round is one micro-batch for each stage. From the first of these on, every round adds the same. */
enum {
    FEWER_ROUNDS = 2,
    MORE_ROUNDS = 3,
};

static bool follow(FcLayoutSpace *space, FcPathFinder *finder, const FcPlacedLayout *placed, FcPathScope scope,
                   FcCriticalPath *path, GError **error)
{
    g_autoptr(FcLlmStep) step = fc_layout_space_step(space, placed, NULL, error);
    g_autoptr(FcWorkload) workload = step ? fc_llm_step_write(step, error) : NULL;
    const FcJob *job = workload ? fc_layout_space_job(space, placed, error) : NULL;
    return job && fc_critical_path(finder, workload, job, scope, path, error);
}

/* The paths of FEWER_ROUNDS and of MORE_ROUNDS. */
static bool follow_short_steps(FcLayoutSpace *space, FcPathFinder *finder, const FcPlacedLayout *placed,
                               FcPathScope scope, FcCriticalPath *paths, GError **error)
{
    const int32_t *of = placed->layout.of;
    const int64_t round = (int64_t)of[FC_LAYOUT_PP] * of[FC_LAYOUT_DP] * of[FC_LAYOUT_MICRO_BATCH];
    for (int32_t rounds = FEWER_ROUNDS; rounds <= MORE_ROUNDS; rounds++) {
        FcPlacedLayout shorter = *placed;
        shorter.layout.of[FC_LAYOUT_GLOBAL_BATCH] = (int32_t)MIN(rounds * round, INT32_MAX);
        if (!follow(space, finder, &shorter, scope, &paths[rounds - FEWER_ROUNDS], error))
            return false;
    }
    return true;
}

bool fc_estimate_layers(FcLayoutSpace *space, FcPathFinder *finder, const FcPlacedLayout *placed,
                        FcPathScope scope, FcLayerCost *cost, GError **error)
{
    FcCriticalPath paths[2];
    if (!follow_short_steps(space, finder, placed, scope, paths, error))
        return false;
    const double gpu_rounds =
        (double)fc_step_layout_ranks(&placed->layout) * placed->micro_batches / placed->layout.of[FC_LAYOUT_PP];
    cost->total_gpu_s = gpu_rounds * (paths[1].mean_s - paths[0].mean_s);
    cost->exposed_gpu_s = MAX(cost->total_gpu_s - gpu_rounds * (paths[1].compute_s - paths[0].compute_s), 0);
    return true;
}

bool fc_estimate_step(FcLayoutSpace *space, FcPathFinder *finder, const FcPlacedLayout *placed, double *step_s,
                      GError **error)
{
    FcCriticalPath paths[2] = {0};
    const double rounds = (double)placed->micro_batches / placed->layout.of[FC_LAYOUT_PP];
    const bool is_short = rounds <= FEWER_ROUNDS + MORE_ROUNDS;
    if (is_short ? !follow(space, finder, placed, FC_PATH_OF_STEP, paths, error)
                 : !follow_short_steps(space, finder, placed, FC_PATH_OF_STEP, paths, error))
        return false;
    *step_s = paths[0].longest_s +
              (is_short ? 0 : (rounds - FEWER_ROUNDS) * (paths[1].longest_s - paths[0].longest_s));
    return true;
}
