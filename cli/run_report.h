/* What `run` prints: nccl-tests' table with the prediction beside it, a row as soon as it is measured. */
#pragma once

#include "cli/request.h"
#include "cli/table.h"
#include "exec/execute.h"

/* What goes with each of a trial's cases. */
typedef struct {
    int64_t asked_bytes;
    const FcPlanner *planner;
    FcOutcome outcome; /* for the bytes that really move */
} FcForecast;

typedef struct {
    FcInvocation *invocation;
    const FcScenario *scenario;
    const FcRunConfig *trial;
    const FcForecast *forecasts;
    FcRunDevice device;
    bool has_prediction;
    FcTable *table; /* for CSV */
    double busbw_sum_gbs;
    int32_t busbw_count;
    int64_t wrong;
} FcRunReport;

/* The observer prints into `report`, whose first four fields are set. */
FcObserver fc_run_report_observer(FcRunReport *report);
void fc_run_report_clear(FcRunReport *report);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FcRunReport, fc_run_report_clear)
