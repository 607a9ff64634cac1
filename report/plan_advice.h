/* The advice that follows a plan's table: on faults, placement and settings. */
#pragma once

#include "report/report.h"
#include "study/plan/plan.h"

/* `results` is the JSON's list with an object for each size, or NULL if there was no search. */
void fc_report_plan_advice(FcReport *report, const FcPlanAnswer *answer, json_t *results);
