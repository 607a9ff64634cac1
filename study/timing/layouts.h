/* Ranks the fastest layouts of one step that fit in GPU memory. */
#pragma once

#include "study/layout/search.h"
#include "study/timing/step.h"

/* A degree that the options give is kept. The ranking starts from {0}, and is to be cleared even on failure. */
bool fc_rank_layouts(FcLayoutRanking *ranking, const FcStepSetting *setting, const FcOptions *options,
                     FcWarnings *warnings, GError **error);
