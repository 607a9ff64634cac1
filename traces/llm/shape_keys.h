/* The keys of a Hugging Face config.json, and whether they describe a model that can be timed. */
#pragma once

#include "base/settings.h"

/* What a config.json leaves to the code of its model_type. */
typedef struct {
    const char *type;
    uint32_t traits;    /* FcLlmTrait bits */
    int32_t head_width; /* without head_dim; 0 if the heads share the hidden size */
} FcLlmArchitecture;

typedef enum {
    FC_LLM_UNGATED = 1,       /* the feed-forward network has two matrices */
    FC_LLM_TIED = 2,          /* unless tie_word_embeddings says otherwise */
    FC_LLM_EXPERTS = 4,       /* it always has them */
    FC_LLM_OPT_IN_WINDOW = 8, /* sliding_window needs use_sliding_window */
} FcLlmTrait;

/* Sets a key under the one of its names that is read. Fails if another of its names has another value. */
bool fc_llm_config_set(FcSettings *keys, const char *key, const char *value, FcOrigin origin, GError **error);

/* Those of `text_config` replace the file's own. Null values are left out, and lists stand as compact JSON. */
bool fc_llm_config_read(FcSettings *keys, const char *path, GError **error);

/* Fails, naming the keys, unless the model_type is known and every key is read or leaves the layers as they
 * are. */
const FcLlmArchitecture *fc_llm_config_check(const FcSettings *keys, FcOrigin origin, FcWarnings *warnings,
                                             GError **error);
