/* Ranks the TP x PP x DP layouts of one step that fit in GPU memory. */
#pragma once

#include "study/timing/step.h"
#include "traces/llm/step.h"

typedef struct {
    FcLlmLayout layout;
    FcStepSummary step;
    double exposed_s;
    double mfu;
} FcRankedLayout;

typedef struct {
    const char *model; /* its name; interned */
    int32_t ranks;
    GArray *layouts;   /* FcRankedLayout, the fastest first; at least one */
    int32_t too_large; /* layouts that were left out for their memory */
} FcLayoutRanking;

/* A degree that the options give is kept. The ranking starts from {0}, and is to be cleared even on failure. */
bool fc_rank_layouts(FcLayoutRanking *ranking, const FcStepSetting *setting, const FcOptions *options,
                     FcWarnings *warnings, GError **error);
void fc_layout_ranking_clear(FcLayoutRanking *ranking);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FcLayoutRanking, fc_layout_ranking_clear)
