/* One tenant's step as text and JSON. */
#pragma once

#include "cli/command.h"
#include "study/tenants.h"

/* A step's time under other conditions; 0 where they do not apply. */
typedef struct {
    double alone_s;
    double nccl_s;    /* with NCCL's own schedules */
    double healthy_s; /* without the faults that strike in mid-step */
} FcBaselines;

/* Says so if the workload does not fit in its GPUs' memory. */
void fc_report_misfit(FcInvocation *invocation, const FcWorkload *workload);

/* Prints the text of an original with its copies, and returns the fields. `results` are by tenant. */
json_t *fc_report_step(FcInvocation *invocation, const FcTenants *tenants, int32_t original,
                       const FcStepTime *results, const FcBaselines *baselines);

/* `steps` is an array of those fields. */
void fc_report_steps_as_csv(FcInvocation *invocation, const json_t *steps);
