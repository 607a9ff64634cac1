/* Collects the operators of one layer. */
#pragma once

#include "traces/llm/config/architectures.h"
#include "traces/llm/model.h"

typedef struct {
    FcLlmKeys *keys;
    const FcLlmArchitecture *architecture;
    const FcLlm *llm;
    int32_t hidden;  /* of one stream */
    int32_t streams; /* more than 1 with hyper-connections */
    int32_t layer;   /* from 0; a prediction layer has the last layer's number */
    bool is_prediction;
    GArray *operators;
    GString *name;
} FcLlmBuilder;

static inline bool fc_llm_has(const FcLlmBuilder *builder, FcLlmTrait trait)
{
    return builder->architecture->traits & trait;
}

static inline void fc_llm_name_part(FcLlmBuilder *builder, const char *part)
{
    g_string_append_printf(builder->name, "%s%s", builder->name->len ? ", " : "", part);
}

static inline void fc_llm_add(FcLlmBuilder *builder, FcLlmOperator item)
{
    g_array_append_val(builder->operators, item);
}

static inline void fc_llm_add_pass(FcLlmBuilder *builder, FcLlmOperatorKind kind, FcLlmSplit split,
                                   int64_t width)
{
    fc_llm_add(builder, (FcLlmOperator){kind, split, .out = width});
}

static inline void fc_llm_add_norm(FcLlmBuilder *builder, int64_t width)
{
    fc_llm_add(builder, (FcLlmOperator){FC_LLM_NORM, .out = width, .extra_weights = width});
}

static inline void fc_llm_add_linear(FcLlmBuilder *builder, FcLlmSplit split, int64_t in, int64_t out)
{
    fc_llm_add(builder, (FcLlmOperator){FC_LLM_LINEAR, split, in, .out = out});
}
