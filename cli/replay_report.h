/* One tenant's step as text and JSON. */
#pragma once

#include "cli/command.h"
#include "planner/replay.h"

/* A step's time under other conditions; 0 where they do not apply. */
typedef struct {
    double alone_s;
    double nccl_s;    /* with NCCL's own schedules */
    double healthy_s; /* without the faults that strike in mid-step */
} FcOtherwise;

/* Prints the text, and returns the fields. `job` may be NULL. */
json_t *fc_report_step(FcInvocation *invocation, const FcWorkload *workload, const FcJob *job,
                       const FcStepTime *result, const FcOtherwise *otherwise);

/* `steps` is an array of those fields. */
void fc_report_steps_as_csv(FcInvocation *invocation, const json_t *steps);
