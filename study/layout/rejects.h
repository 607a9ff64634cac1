/* Sizes the candidates of a search, and remembers why they were left out, to tell the user if none is left. */
#pragma once

#include "study/layout/space.h"

typedef struct {
    FcLayoutSpace *space;
    FcStepLayout start; /* what all candidates have in common, as in FcLayoutGrid */
    int32_t steps_sized;
    bool has_fitting;
    double min_bytes;        /* of the layouts that are too large; 0 without any */
    FcPlacedLayout smallest; /* of those with the least cp, which stay quick to replay */
    double smallest_bytes;
    GError *failure; /* of the first layout that could be built, but not run */
} FcRejects;

/* The layout's step if it can be made and fits in GPU memory, or else NULL. */
FcLlmStep *fc_rejects_sift(FcRejects *rejects, const FcPlacedLayout *placed);
/* Takes `failure` over. */
void fc_rejects_add_failure(FcRejects *rejects, const FcPlacedLayout *placed, GError *failure);

/* Whether memory alone has ruled out every layout. */
static inline bool fc_rejects_lack_memory(const FcRejects *rejects)
{
    return !rejects->has_fitting && rejects->min_bytes > 0;
}

/* Fails with the reason why no layout is left. */
bool fc_rejects_explain(const FcRejects *rejects, GError **error);
