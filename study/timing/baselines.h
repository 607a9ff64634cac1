/* What the steps of a replay would take alone, with NCCL's own schedules, and without the faults that strike in
 * mid-step. */
#pragma once

#include "study/timing/step.h"

/* Fills in the baselines that apply. Each takes another replay. */
bool fc_time_baselines(const FcStepAnswer *answer, const FcStepSetting *setting, GError **error);
