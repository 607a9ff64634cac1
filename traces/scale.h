/* A traced step as it would be on more ranks, or on another GPU. Each says in a warning how it scaled. */
#pragma once

#include "models/model.h"
#include "traces/workload.h"

/* The step with `dp` data-parallel replicas, each with the batch that it had. `dp` must be a multiple of the
 * workload's own degree. Calls whose groups grow lose their recorded times. */
FcWorkload *fc_workload_with_dp(const FcWorkload *workload, int32_t dp, FcWarnings *warnings, GError **error);

/* Scales compute from `recorded_gpu` to `target`, or leaves it as it is where the catalogue lacks a figure. */
void fc_workload_scale_compute(FcWorkload *workload, const FcModel *model, const FcGpuModel *target,
                               FcWarnings *warnings);
