/* `replay --layouts`: ranks the TP x PP x DP layouts of one step that fit in GPU memory. */
#pragma once

#include "cli/site.h"
#include "planner/replay.h"

/* A degree that the options give is kept. */
bool fc_rank_layouts(FcInvocation *invocation, const FcSite *site, const FcCallPolicy *policy, int32_t threads,
                     GError **error);
