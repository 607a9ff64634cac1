/* How a model and its batch are spread over a job's ranks, and the choices that go with that. */
#pragma once

#include "traces/llm/shape.h"

/* The expert-parallel ranks are some of the data-parallel ones, as in Megatron-LM: FC_AXIS_DP has dp / ep. */
typedef enum {
    FC_AXIS_TP,
    FC_AXIS_CP,
    FC_AXIS_EP,
    FC_AXIS_DP,
    FC_AXIS_PP,
    FC_AXIS_COUNT,
} FcAxis;

typedef enum {
    FC_RECOMPUTE_NONE,
    FC_RECOMPUTE_SELECTIVE,
    FC_RECOMPUTE_FULL,
} FcRecompute;

typedef struct {
    int32_t tp;
    int32_t pp;
    int32_t vp; /* chunks of the model that one pipeline stage holds */
    int32_t dp;
    int32_t cp;
    int32_t ep;
    int32_t sequence;
    int32_t micro_batch;
    int32_t micro_batches; /* that one pipeline runs in a step */
    int32_t recompute;     /* FcRecompute */
    int32_t zero;
    bool is_fp8;
    bool has_plain_attention;
    bool has_sequence_parallel;
    int32_t strides[FC_AXIS_COUNT]; /* between neighbouring ranks */
} FcLlmLayout;

/* Fails unless the layout suits the model and fills the ranks. */
bool fc_llm_layout_read(FcLlmLayout *layout, const FcSettings *options, const FcLlmShape *shape,
                        int32_t rank_count, GError **error);

static inline int32_t fc_llm_stage_of(const FcLlmLayout *layout, int32_t rank)
{
    return rank / layout->strides[FC_AXIS_PP] % layout->pp;
}

/* How many ranks differ only along the axes whose bits are set. */
int32_t fc_llm_group_size(const FcLlmLayout *layout, uint32_t axes);
/* All the ranks, with each such group together and in rising order. */
int32_t *fc_llm_groups(const FcLlmLayout *layout, uint32_t axes);

/* The fewest consecutive ranks into which the job can be cut without parting a tensor-parallel or an
 * expert-parallel group. */
int32_t fc_llm_layout_span(const FcLlmLayout *layout);

/* The layers in one of the pp × vp chunks. Stage s holds chunks s, s + pp, and so on. */
int32_t fc_llm_chunk_layers(const FcLlmLayout *layout, int32_t layers, int32_t chunk);
