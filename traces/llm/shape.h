/* The shape of a decoder-only transformer: one that is known by name, or a Hugging Face config.json. */
#pragma once

#include "base/settings.h"

typedef struct {
    const char *name; /* interned */
    int32_t layers;
    int32_t hidden;
    int32_t heads;
    int32_t kv_heads;
    int32_t key_width; /* of one head's query and key */
    int32_t value_width;
    int32_t ffn;
    int32_t vocabulary;
    bool is_gated;         /* the feed-forward network has three matrices, not two */
    bool is_tied;          /* the output layer uses the embedding's weights */
    int32_t window;        /* of sliding attention, or 0 */
    int32_t window_layers; /* that have it */
    /* Latent attention, where kv_rank is not 0. */
    int32_t query_rank;
    int32_t kv_rank;
    int32_t rotary_width;
    /* A mixture of experts follows the dense layers, which are all of them in a dense model. */
    int32_t dense_layers;
    int32_t experts;
    int32_t active_experts;
    int32_t expert_ffn;
    int32_t shared_ffn;
} FcLlmShape;

/* `model` holds a name, a config.json, or the folder of one. It is read once in a context. */
bool fc_llm_shape_open(FcLlmShape *shape, const FcSetting *model, FcWarnings *warnings, GError **error);
