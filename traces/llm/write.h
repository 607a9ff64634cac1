/* Writes a step as a workload. */
#pragma once

#include "traces/llm/step.h"

/* One program for each pipeline stage. Returns NULL if the context is cancelled. */
FcWorkload *fc_llm_step_write(const FcLlmStep *step, GError **error);

/* fc_llm_step_new and fc_llm_step_write in one. */
FcWorkload *fc_step_workload(const FcSettings *options, const FcJob *job, FcWarnings *warnings, GError **error);
