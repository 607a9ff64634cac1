/* Dense networks and mixtures of experts, from a layer's normed input to its output. */
#pragma once

#include "traces/llm/config/builder.h"

/* Sets the model's experts and their groups. */
void fc_llm_read_routing(FcLlmBuilder *builder, FcLlm *llm);

void fc_llm_add_feed_forward(FcLlmBuilder *builder, bool has_experts);
