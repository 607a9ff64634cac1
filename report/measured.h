/* What each measured run was taken to be, as "validate", "calibrate" and "diagnose" report it. */
#pragma once

#include "report/report.h"
#include "validate/measured.h"

/* "allreduce, 16 ranks on 2 nodes (h100, ib, adaptive routing)" */
char *fc_predicted_run_title(const FcPredictedRun *predicted);
/* Appends to the text. */
void fc_report_predicted_run(FcReport *report, const FcPredictedRun *predicted);

json_t *fc_predicted_run_json(const FcPredictedRun *predicted);
/* A list of those. */
json_t *fc_predicted_runs_json(const FcMeasured *measured);
