/* What "plan" reports. */
#pragma once

#include "report/charts.h"
#include "report/report.h"
#include "study/plan/plan.h"

void fc_report_plan(FcReport *report, const FcPlanAnswer *answer);
/* Draws the plan beside NCCL's choice, as in fc_charts_write. */
bool fc_chart_plan(const char *path, const FcPlanAnswer *answer, FcWarnings *warnings, GError **error);
