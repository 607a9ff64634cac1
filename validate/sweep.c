#include "validate/sweep.h"

#include <math.h>
#include <stdlib.h>

bool fc_sweep_predict(FcSweep *sweep, FcLimits limits, FcEngine engine, GError **error)
{
    FcPlanner *planner = sweep->planner;
    const int32_t count = FC_LEN(sweep->run->rows);
    sweep->outcomes = FC_NEW(FcOutcome, count);
    if (!fc_limits_add_variables(&limits, planner, error))
        return false;
    for (int32_t i = 0; i < count; i++) {
        FcOutcome *outcome = &sweep->outcomes[i];
        outcome->bytes = fc_sweep_row(sweep, i)->bytes;
        outcome->recipe = fc_sweep_row(sweep, i)->recipe;
        if (outcome->recipe.channels == 0 &&
            !fc_nccl_choice(planner, &limits, outcome->bytes, &outcome->recipe, error))
            return false;
    }
    return fc_planner_predict(planner, engine, sweep->outcomes, count, error);
}

/* NCCL's graphs and choices do not depend on the fitted parameters, so the planner is only lent a new job. */
bool fc_sweep_residuals(const FcSweep *sweep, const FcSettings *parameters, double *residuals, GError **error)
{
    FcPlanner *planner = sweep->planner;
    const FcJob *own_job = planner->job;
    FcSpec spec = *own_job->cluster->spec;
    g_autoptr(FcSettings) all = fc_settings_new();
    fc_settings_overlay(all, spec.parameters);
    fc_settings_overlay(all, parameters);
    spec.parameters = all;
    g_autoptr(FcWarnings) repeated = fc_warnings_new();
    g_autoptr(FcCluster) cluster = fc_cluster_new(&spec, FC_SHORTCUTS_ON, repeated, error);
    g_autoptr(FcJob) job = cluster ? fc_job_new(cluster, error) : NULL;
    if (!job)
        return false;
    const int32_t count = FC_LEN(sweep->run->rows);
    g_autofree FcOutcome *outcomes = FC_COPY(FcOutcome, sweep->outcomes, count);
    const int32_t threads = planner->threads;
    planner->threads = 1;
    planner->job = planner->graphs->job = job;
    const bool ok = fc_planner_predict(planner, FC_ENGINE_FLOW, outcomes, count, error);
    planner->job = planner->graphs->job = own_job;
    planner->threads = threads;
    for (int32_t i = 0; ok && i < count; i++)
        residuals[i] = log(MAX(outcomes[i].prediction.time_s, 1e-12) / fc_sweep_row(sweep, i)->time_s);
    return ok;
}

double fc_error_of(double residual)
{
    return expm1(fabs(residual));
}

static int by_size(const void *one, const void *other)
{
    const double a = fabs(*(const double *)one);
    const double b = fabs(*(const double *)other);
    return FC_COMPARE(a, b);
}

FcErrors fc_errors_of(const double *residuals, int32_t count)
{
    g_autofree double *sorted = FC_COPY(double, residuals, count);
    qsort(sorted, (size_t)count, sizeof *sorted, by_size);
    return (FcErrors){fc_error_of(sorted[fc_ceil_div(count, 2) - 1]),
                      fc_error_of(sorted[fc_ceil_div(INT64_C(9) * count, 10) - 1])};
}
