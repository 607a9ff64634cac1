/* One stage of a pipeline: the blocks that it holds, the order of its passes, and the memory that they need. */
#pragma once

#include "traces/llm/block.h"

/* A block in a stage. Neighbours form buckets, whose weights and gradients travel together. */
typedef struct {
    const FcLlmBlock *block;
    FcLlmBlockKind kind;
    bool opens_bucket;
    double bucket_parameters[FC_GROUP_COUNT]; /* in the slot that opens it */
} FcLlmSlot;

typedef struct {
    const FcLlmLayout *layout;
    int32_t number;
    GArray *slots;         /* FcLlmSlot, in forward order */
    int32_t *chunk_starts; /* in `slots`; vp + 1 of them */
    double parameters[FC_GROUP_COUNT];
} FcLlmStage;

/* One micro-batch through one of the stage's chunks, in one direction. */
typedef struct {
    bool is_forward;
    int32_t chunk;
    int32_t micro_batch;
} FcLlmPass;

/* `blocks` are by FcLlmBlockKind. They and the layout must outlive the stage. */
FcLlmStage fc_llm_stage_new(int32_t number, const FcLlmShape *shape, const FcLlmLayout *layout,
                            const FcLlmBlock *blocks);
void fc_llm_stage_clear(FcLlmStage *stage);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FcLlmStage, fc_llm_stage_clear)

static inline const FcLlmSlot *fc_llm_stage_slot(const FcLlmStage *stage, int32_t slot)
{
    return &FC_ITEMS(stage->slots, FcLlmSlot)[slot];
}

static inline int32_t fc_llm_stage_pass_count(const FcLlmStage *stage)
{
    return 2 * stage->layout->micro_batches * stage->layout->vp;
}

/* The order of 1F1B, interleaved where vp is above 1. */
FcLlmPass fc_llm_stage_pass(const FcLlmStage *stage, int32_t index);

/* The kernels of one micro-batch, forward and backward; and those of the optimizer. */
double fc_llm_stage_compute_s(const FcLlmStage *stage);
double fc_llm_stage_optimizer_s(const FcLlmStage *stage, const FcGpuModel *gpu);

/* The peak memory on one of its GPUs. */
double fc_llm_stage_memory_bytes(const FcLlmStage *stage);
