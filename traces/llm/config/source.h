/* Both kinds of description, a config.json and a name in llms.ini, become keys under Hugging Face's names. */
#pragma once

#include "traces/llm/config/keys.h"

FcLlmKeys *fc_llm_source_read(const FcSetting *model, GError **error);

/* The models that are known by name. */
GStrv fc_llm_names(void);
