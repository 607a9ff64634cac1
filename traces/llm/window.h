/* Which of a model's layers have sliding attention, by the rules of Hugging Face's transformers. */
#pragma once

#include "traces/llm/shape_keys.h"

typedef struct {
    int32_t tokens; /* 0 if no layer has one */
    int32_t layers; /* that have it */
} FcLlmWindow;

bool fc_llm_read_window(FcLlmWindow *window, const FcSettings *keys, const FcLlmArchitecture *architecture,
                        int32_t layers, GError **error);
