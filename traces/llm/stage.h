/* One stage of a pipeline: the blocks that it holds, and the time and memory that they need. */
#pragma once

#include "traces/llm/block.h"
#include "traces/llm/pipeline.h"

/* A block in a stage. Neighbours form buckets, whose weights and gradients travel together. */
typedef struct {
    const FcLlmBlock *block;
    int32_t kind; /* among the model's kinds of layer */
    bool opens_bucket;
    double bucket_parameters[FC_WEIGHTS_COUNT]; /* in the slot that opens it */
} FcLlmSlot;

typedef struct {
    const FcLlmLayout *layout;
    int32_t number;
    GArray *slots;         /* FcLlmSlot, in forward order */
    int32_t *chunk_starts; /* in `slots`; one more than fc_llm_stage_chunks */
    double parameters[FC_WEIGHTS_COUNT];
} FcLlmStage;

/* `blocks` are by the model's kinds of layer. They and the layout must outlive the stage. */
FcLlmStage fc_llm_stage_new(int32_t number, const FcLlm *llm, const FcLlmLayout *layout,
                            const FcLlmBlock *blocks);
void fc_llm_stage_clear(FcLlmStage *stage);

static inline const FcLlmSlot *fc_llm_stage_slot(const FcLlmStage *stage, int32_t slot)
{
    return &FC_ITEMS(stage->slots, FcLlmSlot)[slot];
}

/* One micro-batch through a chunk, forward and backward, if calls took no time. */
double fc_llm_chunk_s(const FcLlmStage *stage, int32_t chunk);
FcKernels fc_llm_stage_optimizer(const FcLlmStage *stage, const FcLlmPricing *pricing);

/* The parameters for which a GPU holds a kind of state that ZeRO shares out from `level` on. */
double fc_llm_stage_owned(const FcLlmStage *stage, int32_t level);
/* The peak memory on one of its GPUs. */
double fc_llm_stage_memory_bytes(const FcLlmStage *stage);
