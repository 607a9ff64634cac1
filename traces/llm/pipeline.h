/* The order in which a pipeline stage takes its micro-batches through its chunks. */
#pragma once

#include "traces/llm/layout.h"

typedef enum {
    FC_PASS_FORWARD,
    FC_PASS_BACKWARD,
    FC_PASS_INPUT_GRADIENTS,  /* a backward pass that leaves the weights' gradients for later */
    FC_PASS_WEIGHT_GRADIENTS, /* those */
} FcLlmPassKind;

/* One micro-batch through one of the stage's chunks. */
typedef struct {
    FcLlmPassKind kind;
    int32_t chunk;
    bool is_first; /* it is the chunk's first micro-batch of the step */
    bool is_last;
    bool is_paired; /* it takes turns with the next pass */
} FcLlmPass;

/* How many chunks a stage holds. DualPipe's second one belongs to a pipeline that runs from the last stage to
 * the first. */
int32_t fc_llm_stage_chunks(const FcLlmLayout *layout);
/* Which of the model's pp × vp chunks that one is. */
int32_t fc_llm_model_chunk(const FcLlmLayout *layout, int32_t stage, int32_t chunk);

/* Returns FcLlmPass items. */
GArray *fc_llm_passes(const FcLlmLayout *layout, int32_t stage);
