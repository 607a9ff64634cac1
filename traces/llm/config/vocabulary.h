/* What the names of keys in a config.json mean. */
#pragma once

#include "base/settings.h"

/* The one of a key's names by which it is read. */
const char *fc_llm_usual_name(const char *name);

/* Whether a key that was not read surely leaves the layers as they are. */
bool fc_llm_shapes_nothing(const FcSetting *key);

/* "vision" or "audio" if the key describes such a model beside the decoder, or NULL. */
const char *fc_llm_part_left_out(const FcSetting *key);
