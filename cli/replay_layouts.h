/* `replay --layouts`: ranks the TP x PP x DP layouts of one step that fit in GPU memory. */
#pragma once

#include "cli/scenario.h"
#include "planner/replay.h"

/* A degree that the options give is kept. */
bool fc_rank_layouts(FcInvocation *invocation, const FcScenario *scenario, const FcCallPolicy *policy,
                     int32_t threads, GError **error);
