/* State-space layers and linear attention, from a layer's normed input to its output. */
#pragma once

#include "traces/llm/config/builder.h"

void fc_llm_add_scan(FcLlmBuilder *builder);
