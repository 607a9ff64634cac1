/* A layout as the values of its options, in a form that can be varied one axis at a time. */
#pragma once

#include "base/settings.h"

typedef enum {
    FC_LAYOUT_TP,
    FC_LAYOUT_CP,
    FC_LAYOUT_PP,
    FC_LAYOUT_VP,
    FC_LAYOUT_DP,
    FC_LAYOUT_EP,
    FC_LAYOUT_MICRO_BATCH,
    FC_LAYOUT_RECOMPUTE, /* counted from 1, in the order of FcRecompute */
    FC_LAYOUT_GLOBAL_BATCH,
    FC_LAYOUT_EXPERT_TP,
    FC_LAYOUT_SHARD_GROUP,
    FC_LAYOUT_AXES,
} FcLayoutAxis;

enum {
    FC_LAYOUT_MIN_RECOMPUTE = 1,
    FC_LAYOUT_MAX_RECOMPUTE = 3,
};

/* 0 stands for an option that is not given. */
typedef struct {
    int32_t of[FC_LAYOUT_AXES];
} FcStepLayout;

/* The axes' options. */
extern const char *const fc_step_layout_options[];

bool fc_step_layout_read(FcStepLayout *layout, const FcSettings *options, GError **error);
/* Sets or removes the option of every axis. */
void fc_step_layout_write(const FcStepLayout *layout, FcSettings *options);

/* The layout with 1 on each axis up to recomputation that has no value, but for dp. */
FcStepLayout fc_step_layout_with_defaults(FcStepLayout layout);

static inline FcStepLayout fc_step_layout_with(FcStepLayout layout, FcLayoutAxis axis, int32_t value)
{
    layout.of[axis] = value;
    return layout;
}

static inline int32_t fc_step_layout_expert_tp(const FcStepLayout *layout)
{
    return layout->of[layout->of[FC_LAYOUT_EXPERT_TP] > 0 ? FC_LAYOUT_EXPERT_TP : FC_LAYOUT_TP];
}

/* tp x cp x pp, and that times dp. A count past the range of int32_t gives its maximum. */
int32_t fc_step_layout_replica_ranks(const FcStepLayout *layout);
int32_t fc_step_layout_ranks(const FcStepLayout *layout);

const char *fc_step_layout_recompute_name(const FcStepLayout *layout);

/* Its options as they are typed, such as "--tp 8 --pp 4 --dp 2", to be put after those of `before`. Beside tp,
 * pp and dp, it has those that differ from `before` or from the default. With NULL, it has every value. */
char *fc_step_layout_as_options(const FcStepLayout *layout, const FcStepLayout *before);
/* "tp=8 pp=4 dp=2", followed by the other axes up to recomputation, and expert tp, that differ from the
 * default. */
char *fc_step_layout_name(const FcStepLayout *layout);
