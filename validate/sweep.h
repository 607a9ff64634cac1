/* A run beside its prediction. */
#pragma once

#include "planner/choice.h"
#include "validate/run.h"

typedef struct {
    const FcRun *run;    /* must outlive the sweep, */
    FcPlanner *planner;  /* as must this */
    FcOutcome *outcomes; /* by row */
} FcSweep;

static inline const FcRow *fc_sweep_row(const FcSweep *sweep, int32_t index)
{
    return &FC_ITEMS(sweep->run->rows, FcRow)[index];
}

/* Predicts each row with its own recipe, or else with what NCCL would choose within `limits` and the job's NCCL
 * variables. */
bool fc_sweep_predict(FcSweep *sweep, FcLimits limits, FcEngine engine, GError **error);

/* Sets log(predicted / measured) for each row, with `parameters` laid over the cluster's own. */
bool fc_sweep_residuals(const FcSweep *sweep, const FcSettings *parameters, double *residuals, GError **error);

/* The larger of two times over the smaller, less one, from the logarithm of their ratio. */
double fc_error_of(double residual);

typedef struct {
    double median;
    double p90;
} FcErrors;

/* Each is the least error that its share of the rows do not exceed. `count` must be positive. */
FcErrors fc_errors_of(const double *residuals, int32_t count);
