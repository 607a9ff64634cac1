/* What one GPU does for one micro-batch in one block of the model: kernels, calls and memory. */
#pragma once

#include "models/model.h"
#include "schedules/schedule.h"
#include "traces/llm/layout.h"

#define FC_BF16_BYTES 2.0

typedef enum {
    FC_BLOCK_EMBEDDING,
    FC_BLOCK_DENSE,
    FC_BLOCK_EXPERTS,
    FC_BLOCK_OUTPUT,
    FC_BLOCK_COUNT,
} FcLlmBlockKind;

/* The process groups inside a pipeline stage. */
typedef enum {
    FC_GROUP_NONE,
    FC_GROUP_TENSOR,
    FC_GROUP_CONTEXT,
    FC_GROUP_EXPERT,
    FC_GROUP_DATA,        /* hold the same weights outside the routed experts */
    FC_GROUP_EXPERT_DATA, /* hold the same routed experts */
    FC_GROUP_COUNT,
} FcLlmGroup;

/* A call, unless the group is FC_GROUP_NONE, and the kernels that follow it or run beside it. */
typedef struct {
    FcLlmGroup group;
    FcCollective collective;
    double bytes;
    bool overlaps;
    double compute_s;
} FcLlmPiece;

typedef struct {
    GArray *forward;                   /* FcLlmPiece */
    GArray *backward;                  /* with any recomputation */
    double parameters[FC_GROUP_COUNT]; /* by the group that holds copies of them */
    double flops;                      /* forward and backward, without recomputation */
    double kept_bytes;                 /* activations, from the forward pass to the backward */
    double passing_bytes;              /* those that only exist while the block runs */
} FcLlmBlock;

/* The bits of the axes along which a group lies. */
uint32_t fc_llm_group_axes(FcLlmGroup group);

/* One micro-batch's hidden states on a GPU that holds all of its tokens. */
double fc_llm_activation_bytes(const FcLlmShape *shape, const FcLlmLayout *layout);

FcLlmBlock fc_llm_block_new(FcLlmBlockKind kind, const FcLlmShape *shape, const FcLlmLayout *layout,
                            const FcGpuModel *gpu);
void fc_llm_block_clear(FcLlmBlock *block);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FcLlmBlock, fc_llm_block_clear)

/* The time of its kernels, forward and backward. */
double fc_llm_block_compute_s(const FcLlmBlock *block);
