/* Softmax attention, from a layer's normed input to its output. */
#pragma once

#include "traces/llm/config/plan.h"

void fc_llm_add_attention(FcLlmBuilder *builder, FcLlmMixer mixer);

/* Whether the layer uses an earlier one's keys and values. */
bool fc_llm_shares_keys(FcLlmBuilder *builder);
