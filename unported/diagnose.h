/* The two files of the diagnose command. */
#pragma once

#include "cli/measured.h"

/* What was read, and the findings (FcFinding). */
void fc_diagnosis_report(FcInvocation *invocation, const FcMeasured *measured, const FcEvidence *evidence,
                         const GPtrArray *findings);
