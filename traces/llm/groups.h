/* The process groups of a layout. */
#pragma once

#include "traces/llm/layout.h"

typedef enum {
    FC_GROUP_NONE,
    FC_GROUP_TENSOR,
    FC_GROUP_CONTEXT,
    FC_GROUP_EXPERT,
    FC_GROUP_EXPERT_TENSOR,
    /* The ranks that share one copy of the weights outside the routed experts, and of those experts. */
    FC_GROUP_DATA,
    FC_GROUP_EXPERT_DATA,
    /* Under hybrid sharding, the ranks that have the same share of different copies. */
    FC_GROUP_REPLICAS,
    FC_GROUP_EXPERT_REPLICAS,
    FC_GROUP_PIPELINE,
    FC_GROUP_COUNT,
} FcLlmGroup;

/* Weights are of two kinds, which are held and summed by different groups. */
typedef enum {
    FC_WEIGHTS_DENSE,
    FC_WEIGHTS_ROUTED,
    FC_WEIGHTS_COUNT,
} FcLlmWeights;

static inline FcLlmGroup fc_llm_data_group(FcLlmWeights weights)
{
    return weights == FC_WEIGHTS_DENSE ? FC_GROUP_DATA : FC_GROUP_EXPERT_DATA;
}

static inline FcLlmGroup fc_llm_replica_group(FcLlmWeights weights)
{
    return weights == FC_WEIGHTS_DENSE ? FC_GROUP_REPLICAS : FC_GROUP_EXPERT_REPLICAS;
}

/* Routed experts that are laid out as the other weights are count among those. */
FcLlmWeights fc_llm_expert_weights(const FcLlmLayout *layout);
/* The group that splits an expert: FC_GROUP_TENSOR where that has the same ranks. */
FcLlmGroup fc_llm_expert_tensor_group(const FcLlmLayout *layout);

/* 1 for a group that the layout does not use. */
int32_t fc_llm_group_size(const FcLlmLayout *layout, FcLlmGroup group);
/* All the ranks, with each such group together and in rising order. */
int32_t *fc_llm_groups(const FcLlmLayout *layout, FcLlmGroup group);
