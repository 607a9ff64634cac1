#include "traces/llm/groups.h"

/* The axes along which each group lies, or from which it is cut. */
static const struct {
    uint32_t axes;
    bool is_of_experts;
} shapes[FC_GROUP_COUNT] = {
    [FC_GROUP_TENSOR] = {FC_BIT(FC_AXIS_TP), false},
    [FC_GROUP_CONTEXT] = {FC_BIT(FC_AXIS_CP), false},
    [FC_GROUP_EXPERT] = {FC_BIT(FC_AXIS_EP), true},
    [FC_GROUP_EXPERT_TENSOR] = {FC_BIT(FC_AXIS_TP), true},
    [FC_GROUP_DATA] = {FC_BIT(FC_AXIS_CP) | FC_BIT(FC_AXIS_EP) | FC_BIT(FC_AXIS_DP), false},
    [FC_GROUP_EXPERT_DATA] = {FC_BIT(FC_AXIS_DP), true},
    [FC_GROUP_REPLICAS] = {FC_BIT(FC_AXIS_CP) | FC_BIT(FC_AXIS_EP) | FC_BIT(FC_AXIS_DP), false},
    [FC_GROUP_EXPERT_REPLICAS] = {FC_BIT(FC_AXIS_DP), true},
    [FC_GROUP_PIPELINE] = {FC_BIT(FC_AXIS_PP), false},
};

FcLlmWeights fc_llm_expert_weights(const FcLlmLayout *layout)
{
    return layout->ep == 1 && fc_llm_expert_tensor_group(layout) == FC_GROUP_TENSOR ? FC_WEIGHTS_DENSE
                                                                                    : FC_WEIGHTS_ROUTED;
}

FcLlmGroup fc_llm_expert_tensor_group(const FcLlmLayout *layout)
{
    const int32_t stride = layout->grid.strides[FC_AXIS_TP];
    const int32_t stride_in_stage = stride > layout->grid.strides[FC_AXIS_PP] ? stride / layout->pp : stride;
    const bool lies_alike =
        layout->tp == 1 || layout->ep == 1 || layout->expert_grid.strides[FC_AXIS_TP] == stride_in_stage;
    return layout->expert_tp == layout->tp && lies_alike ? FC_GROUP_TENSOR : FC_GROUP_EXPERT_TENSOR;
}

static const FcRankGrid *grid_of(const FcLlmLayout *layout, FcLlmGroup group)
{
    return shapes[group].is_of_experts ? &layout->expert_grid : &layout->grid;
}

/* The size of the group before hybrid sharding cuts it. */
static int32_t uncut_size(const FcLlmLayout *layout, FcLlmGroup group)
{
    int32_t size = 1;
    for (int32_t axis = 0; axis < FC_AXIS_COUNT; axis++)
        size *= shapes[group].axes & FC_BIT(axis) ? grid_of(layout, group)->extents[axis] : 1;
    return size;
}

/* An expert is shared out among those of its copies that lie within the GPUs of one shard group. */
static int32_t shard_size(const FcLlmLayout *layout, FcLlmGroup group)
{
    if (!shapes[group].is_of_experts)
        return layout->shard_group;
    return fc_gcd32(uncut_size(layout, group),
                    MAX(layout->shard_group * layout->tp / (layout->ep * layout->expert_tp), 1));
}

int32_t fc_llm_group_size(const FcLlmLayout *layout, FcLlmGroup group)
{
    const bool is_for_routed_weights = group == FC_GROUP_EXPERT_DATA || group == FC_GROUP_EXPERT_REPLICAS;
    if ((is_for_routed_weights && fc_llm_expert_weights(layout) == FC_WEIGHTS_DENSE) ||
        (group == FC_GROUP_EXPERT_TENSOR && fc_llm_expert_tensor_group(layout) == FC_GROUP_TENSOR))
        return 1;
    if (group == FC_GROUP_DATA || group == FC_GROUP_EXPERT_DATA)
        return shard_size(layout, group);
    if (group == FC_GROUP_REPLICAS || group == FC_GROUP_EXPERT_REPLICAS)
        return uncut_size(layout, group) / shard_size(layout, group);
    return uncut_size(layout, group);
}

/* The lowest rank of the uncut group that `rank` is in. */
static int32_t lowest_rank(const FcLlmLayout *layout, FcLlmGroup group, int32_t rank)
{
    const FcRankGrid *grid = grid_of(layout, group);
    const int32_t run = layout->grid.strides[FC_AXIS_PP]; /* consecutive ranks of one stage */
    const int32_t number = shapes[group].is_of_experts ? rank / (run * layout->pp) * run + rank % run : rank;
    int32_t lowest = number;
    for (int32_t axis = 0; axis < FC_AXIS_COUNT; axis++)
        if (shapes[group].axes & FC_BIT(axis))
            lowest -= number / grid->strides[axis] % grid->extents[axis] * grid->strides[axis];
    return shapes[group].is_of_experts
               ? (lowest / run * layout->pp + fc_llm_stage_of(layout, rank)) * run + lowest % run
               : lowest;
}

int32_t *fc_llm_groups(const FcLlmLayout *layout, FcLlmGroup group)
{
    const int32_t rank_count = layout->tp * layout->cp * layout->dp * layout->pp;
    const int32_t size = uncut_size(layout, group);
    const bool is_of_replicas = group == FC_GROUP_REPLICAS || group == FC_GROUP_EXPERT_REPLICAS;
    const int32_t stride = is_of_replicas ? shard_size(layout, group) : 1;
    int32_t *ranks = FC_NEW(int32_t, rank_count);
    g_autofree int32_t *next_place = FC_NEW(int32_t, rank_count); /* by a group's lowest rank */
    for (int32_t rank = 0, groups = 0; rank < rank_count; rank++) {
        const int32_t lowest = lowest_rank(layout, group, rank);
        if (lowest == rank)
            next_place[rank] = size * groups++;
        const int32_t place = next_place[lowest]++;
        const int32_t member = place % size;
        ranks[place - member + member % stride * (size / stride) + member / stride] = rank;
    }
    return ranks;
}
