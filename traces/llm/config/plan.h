/* Which sublayers each layer has. Every family of models says so under keys of its own. */
#pragma once

#include "traces/llm/config/builder.h"

/* What carries information between tokens. */
typedef enum {
    FC_LLM_NO_MIXER,
    FC_LLM_FULL_MIXER,
    FC_LLM_SLIDING_MIXER,
    FC_LLM_CHUNKED_MIXER,
    FC_LLM_SCAN_MIXER,
} FcLlmMixer;

typedef enum {
    FC_LLM_NO_NETWORK,
    FC_LLM_DENSE_NETWORK,
    FC_LLM_EXPERT_NETWORK,
} FcLlmNetwork;

typedef struct {
    FcLlmMixer mixer;
    FcLlmNetwork network;
} FcLlmPlan;

/* The number of layers in the model's pattern, or 0 if it has none. */
int32_t fc_llm_listed_layers(FcLlmKeys *keys);

FcLlmPlan fc_llm_plan_layer(FcLlmBuilder *builder);
/* The FcLlmPlans of the layers within one prediction layer. */
GArray *fc_llm_plan_prediction(FcLlmBuilder *builder);
