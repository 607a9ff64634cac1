/* Reads a model that is known by name, or a Hugging Face config.json. */
#pragma once

#include "base/settings.h"
#include "traces/llm/model.h"

/* `model` holds a name, a config.json, or the folder of one. It is read once in a context, which owns the
 * result. A key that could shape a layer and is not understood is an error. */
const FcLlm *fc_llm_open(const FcSetting *model, FcWarnings *warnings, GError **error);
