/* What `plan` says beside its table. Each adds lines to the text and a field to the JSON. */
#pragma once

#include "cli/plan_table.h"
#include "planner/advice/placement.h"

void fc_report_placement(FcInvocation *invocation, const FcJob *job, const FcPlacementAdvice *advice);
void fc_report_settings(FcInvocation *invocation, const FcRequest *request, const FcPlanReport *findings);
/* The plan of the cluster without its faults, beside the findings. */
void fc_report_healthy_plan(FcInvocation *invocation, const FcRequest *request, const FcPlanReport *findings);
