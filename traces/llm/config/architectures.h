/* What a config.json leaves to the code of its model_type. */
#pragma once

#include "traces/llm/config/keys.h"

typedef enum {
    FC_LLM_NO_GATE = 1 << 0,           /* the feed-forward network has two matrices */
    FC_LLM_TIES = 1 << 1,              /* its embeddings, unless tie_word_embeddings says otherwise */
    FC_LLM_HAS_EXPERTS = 1 << 2,       /* always */
    FC_LLM_QK_NORM = 1 << 3,           /* unless use_qk_norm says otherwise */
    FC_LLM_NORMS_AFTER = 1 << 4,       /* each sublayer, as well as before it */
    FC_LLM_ASKS_WINDOW = 1 << 5,       /* sliding_window needs use_sliding_window */
    FC_LLM_ALL_SLIDE = 1 << 6,         /* whatever max_window_layers says */
    FC_LLM_EVEN_SLIDE = 1 << 7,        /* every other one of the first max_window_layers */
    FC_LLM_NOPE_SLIDES = 1 << 8,       /* the layers without rotary positions */
    FC_LLM_ROPE_CHUNKS = 1 << 9,       /* the layers with rotary positions attend within chunks */
    FC_LLM_ONE_SUBLAYER = 1 << 10,     /* a layer is a mixer or a feed-forward network, never both */
    FC_LLM_DENSE_BESIDE = 1 << 11,     /* the dense network stays beside the experts */
    FC_LLM_SHARED_ALONE = 1 << 12,     /* without experts, the shared one is the dense network */
    FC_LLM_DENSE_PREDICTION = 1 << 13, /* its prediction layers have no experts */
    FC_LLM_NARROW_VALUES = 1 << 14,    /* v_head_dim holds without latent attention */
} FcLlmTrait;

typedef enum {
    FC_LLM_NO_SCAN,
    FC_LLM_MAMBA,
    FC_LLM_MAMBA2,
    FC_LLM_GATED_DELTA,
    FC_LLM_KIMI_DELTA,
    FC_LLM_LIGHTNING,
} FcLlmScanForm;

typedef struct {
    const char *type;
    uint32_t traits; /* FcLlmTrait bits */
    FcLlmScanForm scan;
    const char *defaults; /* "key=value key=value", or NULL */
} FcLlmArchitecture;

/* Finds the model's architecture, and adds its defaults to the keys. */
const FcLlmArchitecture *fc_llm_architecture_apply(FcLlmKeys *keys, GError **error);
