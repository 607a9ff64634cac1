/* What one GPU does for one micro-batch in one kind of layer: kernels, calls and memory. */
#pragma once

#include "schedules/schedule.h"
#include "traces/llm/operator_cost.h"

/* A call, unless the group is FC_GROUP_NONE, and the kernels that follow it or run beside it. */
typedef struct {
    FcLlmGroup group;
    FcCollective collective;
    double bytes;
    bool overlaps;
    bool uses_copy_engines;
    FcKernels kernels;
    double weight_gradient_s; /* the part of the kernels' time that a pipeline may put off */
    double stall_s;           /* for which the GPU then waits for its host */
} FcLlmPiece;

/* One direction through the block. */
typedef struct {
    GArray *pieces; /* FcLlmPiece */
    double host_s;  /* to launch them all, which the host does while they run */
} FcLlmBlockPass;

typedef struct {
    FcLlmBlockPass forward;
    FcLlmBlockPass backward; /* with any recomputation */
    double parameters[FC_WEIGHTS_COUNT];
    double kept_bytes;    /* activations, from the forward pass to the backward */
    double passing_bytes; /* those that only exist while the block runs */
} FcLlmBlock;

/* One micro-batch's hidden states on a GPU that holds all of its tokens. */
double fc_llm_activation_bytes(const FcLlm *llm, const FcLlmLayout *layout);

/* `kind` indexes the model's kinds of layer. */
FcLlmBlock fc_llm_block_new(const FcLlmPricing *pricing, int32_t kind);
void fc_llm_block_clear(FcLlmBlock *block);

/* The time of a pass if calls took none and slowed nothing. With `counts_host`, that is no less than its
 * launches take. */
double fc_llm_block_pass_s(const FcLlmBlockPass *pass, bool counts_host);
