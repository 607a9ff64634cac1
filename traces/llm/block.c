/* Each operator adds to the end of the forward pass and to the start of the backward pass. Calls are placed as
 * Megatron-LM places them. */
#include "traces/llm/block.h"

#include <math.h>

/* The host's work for a call, in kernel launches: events, the call itself, and a wait. */
#define LAUNCHES_PER_CALL 3

typedef struct {
    const FcLlmPricing *pricing;
    const FcLlmLayout *layout;
    GArray *forward;  /* FcLlmPiece */
    GArray *backward; /* of the operator at hand */
} Builder;

double fc_llm_activation_bytes(const FcLlm *llm, const FcLlmLayout *layout)
{
    return FC_BF16_BYTES * layout->micro_batch * layout->sequence / layout->cp * llm->hidden;
}

static void add(GArray *pieces, FcLlmPiece piece)
{
    g_array_append_val(pieces, piece);
}

static void add_kernels(GArray *pieces, FcKernels kernels)
{
    add(pieces, (FcLlmPiece){.kernels = kernels});
}

/* A group of one makes no call. */
static FcLlmPiece call(const Builder *builder, FcLlmGroup group, FcCollective collective, double bytes)
{
    const bool is_alone = fc_llm_group_size(builder->layout, group) == 1;
    return is_alone ? (FcLlmPiece){0} : (FcLlmPiece){group, collective, .bytes = bytes};
}

/* The kernels follow the call, or run beside it. */
static FcLlmPiece with(FcLlmPiece piece, FcKernels kernels, bool overlaps)
{
    piece.overlaps = overlaps && piece.group != FC_GROUP_NONE;
    piece.kernels = kernels;
    return piece;
}

static FcLlmPiece as_weight_gradient(FcLlmPiece piece)
{
    piece.weight_gradient_s = piece.kernels.time_s;
    return piece;
}

/* The two calls that rebuild whole activations from the parts of a tensor-parallel group. Fused casts come
 * before a gather. */
static FcLlmPiece tensor_gather(const Builder *builder, const FcLlmOperator *item, const FcOperatorCost *cost,
                                int64_t width)
{
    const FcLlmLayout *layout = builder->layout;
    const bool is_cast =
        item->kind == FC_LLM_LINEAR && !item->is_routed && layout->stack.fusion == FC_FUSION_FULL;
    const double bytes = cost->tokens * (double)width *
                         fc_precision_bytes(is_cast ? fc_llm_precision_of(layout, item) : FC_BF16);
    return layout->has_sequence_parallel || item->is_routed ? call(builder, cost->group, FC_ALLGATHER, bytes)
                                                            : (FcLlmPiece){0};
}

static FcLlmPiece tensor_sum(const Builder *builder, const FcLlmOperator *item, const FcOperatorCost *cost,
                             int64_t width)
{
    return call(builder, cost->group,
                builder->layout->has_sequence_parallel || item->is_routed ? FC_REDUCESCATTER : FC_ALLREDUCE,
                cost->tokens * (double)width * FC_BF16_BYTES);
}

/* With overlap, copy engines pass the ranks' parts round a ring, and only the product of the last part follows.
 */
static void add_gather_and_product(GArray *pieces, FcLlmPiece gather, FcKernels product, int32_t ways,
                                   bool overlaps)
{
    const double last_share = overlaps ? 1.0 / ways : 1;
    gather.uses_copy_engines = overlaps;
    add(pieces, with(gather, fc_kernels_part(product, 1 - last_share), overlaps));
    add_kernels(pieces, fc_kernels_part(product, last_share));
}

/* With overlap, the sum starts after the product of the first part. */
static void add_product_and_sum(GArray *pieces, FcKernels product, FcLlmPiece sum, int32_t ways, bool overlaps)
{
    const double first_share = overlaps ? 1.0 / ways : 1;
    add_kernels(pieces, fc_kernels_part(product, first_share));
    add(pieces, with(sum, fc_kernels_part(product, 1 - first_share), overlaps));
}

/* Where the columns are split, the input is gathered first. The backward pass gathers it again beside one
 * gradient, and sums that gradient beside the other. An expert keeps its gathered input, and overlaps nothing.
 */
static void add_linear(const Builder *builder, const FcLlmOperator *item, const FcOperatorCost *cost)
{
    const FcTpOverlap overlap =
        item->is_routed ? FC_TP_OVERLAP_NONE : (FcTpOverlap)builder->layout->stack.overlaps.tp;
    const bool is_chunked = overlap == FC_TP_OVERLAP_ALL && item->kind == FC_LLM_LINEAR;
    add_kernels(builder->forward, cost->forward_cast);
    add_kernels(builder->backward, cost->backward_cast);
    if (item->split == FC_LLM_SPLIT_OUT && item->blocks == 0) {
        const FcLlmPiece gather = tensor_gather(builder, item, cost, item->in);
        add_gather_and_product(builder->forward, gather, cost->forward, cost->ways, is_chunked);
        add(builder->backward, with(item->is_routed ? (FcLlmPiece){0} : gather, cost->input_gradient,
                                    overlap != FC_TP_OVERLAP_NONE));
        add(builder->backward, as_weight_gradient(with(tensor_sum(builder, item, cost, item->in),
                                                       cost->weight_gradient, overlap != FC_TP_OVERLAP_NONE)));
        return;
    }
    const bool is_split = item->split == FC_LLM_SPLIT_IN;
    add_product_and_sum(builder->forward, cost->forward,
                        is_split ? tensor_sum(builder, item, cost, item->out) : (FcLlmPiece){0}, cost->ways,
                        is_chunked);
    add_gather_and_product(builder->backward,
                           is_split ? tensor_gather(builder, item, cost, item->out) : (FcLlmPiece){0},
                           cost->input_gradient, cost->ways, is_chunked);
    add(builder->backward, as_weight_gradient((FcLlmPiece){.kernels = cost->weight_gradient}));
}

/* Context parallelism passes keys and values round while the kernels run, and their gradients too. */
static void add_attention(const Builder *builder, const FcOperatorCost *cost)
{
    const bool overlaps = builder->layout->stack.overlaps.cp;
    const FcLlmPiece gather = call(builder, FC_GROUP_CONTEXT, FC_ALLGATHER, cost->context_bytes);
    const FcLlmPiece scatter = call(builder, FC_GROUP_CONTEXT, FC_REDUCESCATTER, cost->context_bytes);
    const FcKernels half = fc_kernels_part(cost->input_gradient, 0.5);
    add(builder->forward, with(gather, cost->forward, overlaps));
    if (builder->layout->recompute == FC_RECOMPUTE_SELECTIVE && !builder->layout->stack.selects_products)
        add(builder->backward, with(gather, cost->forward, overlaps));
    add(builder->backward, with(gather, half, overlaps));
    add(builder->backward, with(scatter, half, overlaps));
}

/* A scan needs whole sequences, so the context-parallel ranks trade their tokens for heads, and back. */
static void add_scan(const Builder *builder, const FcOperatorCost *cost)
{
    const FcLlmPiece trade = call(builder, FC_GROUP_CONTEXT, FC_ALLTOALL, cost->context_bytes);
    add(builder->forward, with(trade, cost->forward, false));
    add(builder->forward, trade);
    add(builder->backward, with(trade, cost->input_gradient, false));
    add(builder->backward, trade);
}

/* The gradient of a dispatch is a combine, and the other way round. An all-to-all takes as long as its fullest
 * rank's. */
static void add_exchange(const Builder *builder, const FcLlmOperator *item, const FcOperatorCost *cost)
{
    const FcStack *stack = &builder->layout->stack;
    const double bytes = cost->own_tokens * (double)item->out * FC_BF16_BYTES;
    const FcLlmPiece alltoall = call(builder, FC_GROUP_EXPERT, FC_ALLTOALL,
                                     bytes * builder->pricing->llm->active_experts * stack->imbalance);
    const bool has_kernels = stack->expert_library == FC_EXPERTS_DISPATCH;
    const FcLlmPiece dispatch = has_kernels ? call(builder, FC_GROUP_EXPERT, FC_DISPATCH, bytes) : alltoall;
    const FcLlmPiece combine = has_kernels ? call(builder, FC_GROUP_EXPERT, FC_COMBINE, bytes) : alltoall;
    const bool is_dispatch = item->kind == FC_LLM_DISPATCH;
    add(is_dispatch ? builder->forward : builder->backward,
        with(dispatch, is_dispatch ? cost->forward : cost->input_gradient, false));
    add_kernels(is_dispatch ? builder->backward : builder->forward,
                is_dispatch ? cost->input_gradient : cost->forward);
    add(is_dispatch ? builder->backward : builder->forward, combine);
}

static void add_operator(const Builder *builder, const FcLlmOperator *item, const FcOperatorCost *cost)
{
    if (item->kind == FC_LLM_LINEAR || item->kind == FC_LLM_EMBEDDING) {
        add_linear(builder, item, cost);
    } else if (item->kind == FC_LLM_ATTENTION) {
        add_attention(builder, cost);
    } else if (item->kind == FC_LLM_SCAN) {
        add_scan(builder, cost);
    } else if (item->kind == FC_LLM_DISPATCH || item->kind == FC_LLM_COMBINE) {
        add_exchange(builder, item, cost);
    } else {
        add_kernels(builder->forward, cost->forward);
        add_kernels(builder->backward, cost->input_gradient);
    }
}

static FcKernels kernels_of(const FcLlmPiece *pieces, int32_t count)
{
    FcKernels sum = {0};
    for (int32_t i = 0; i < count; i++) {
        sum = fc_kernels_sum(sum, pieces[i].kernels);
        sum.launches += pieces[i].group != FC_GROUP_NONE ? LAUNCHES_PER_CALL : 0;
    }
    return sum;
}

/* The experts' kernels depend on how many tokens arrive, so the host can neither launch them ahead nor capture
 * them in a graph. The longer of host and GPU then sets the pace, and since their kernels are uneven, both lose
 * some time where the two are close. The stall stands before the combine. */
static void add_stall(const Builder *builder, FcLlmPiece *pieces, int32_t count)
{
    const FcKernels kernels = kernels_of(pieces, count);
    const double host_s = kernels.launches * builder->layout->stack.launch_s;
    pieces[count - 2].stall_s = MAX(cbrt(pow(host_s, 3) + pow(kernels.time_s, 3)) - kernels.time_s, 0);
}

/* Kernels with no call between them become one piece. */
static void append_to_pass(FcLlmBlockPass *pass, const GArray *pieces, const FcStack *stack)
{
    for (int32_t i = 0; i < FC_LEN(pieces); i++) {
        const FcLlmPiece *piece = &FC_ITEMS(pieces, FcLlmPiece)[i];
        FcLlmPiece *last =
            pass->pieces->len ? &FC_ITEMS(pass->pieces, FcLlmPiece)[pass->pieces->len - 1] : NULL;
        if (piece->group == FC_GROUP_NONE && last && !last->overlaps) {
            last->kernels = fc_kernels_sum(last->kernels, piece->kernels);
            last->weight_gradient_s += piece->weight_gradient_s;
            last->stall_s += piece->stall_s;
        } else if (piece->group != FC_GROUP_NONE || piece->kernels.time_s > 0) {
            add(pass->pieces, *piece);
        }
    }
    if (!stack->has_cuda_graphs)
        pass->host_s += kernels_of(FC_ITEMS(pieces, FcLlmPiece), FC_LEN(pieces)).launches * stack->launch_s;
}

/* ZeRO 2 packs each micro-batch's gradients for their call; ZeRO 3 also unpacks the weights that it gathers.
 * Under full fusion, kernels work in the calls' own buffers. */
static void add_bucket_copies(const Builder *builder, const FcLlmBlock *block, GArray *forward,
                              GArray *backward)
{
    const int32_t zero = fc_llm_running_zero(builder->layout);
    double shared = 0;
    for (FcLlmWeights weights = 0; weights < FC_WEIGHTS_COUNT; weights++)
        shared +=
            fc_llm_group_size(builder->layout, fc_llm_data_group(weights)) > 1 ? block->parameters[weights] : 0;
    if (shared == 0 || builder->layout->stack.fusion == FC_FUSION_FULL)
        return;
    if (zero >= 2)
        add_kernels(backward,
                    fc_llm_memory_pass(builder->pricing,
                                       shared * (FC_BF16_BYTES + fc_llm_gradient_bytes(builder->layout))));
    if (zero == 3) {
        const FcKernels unpacking = fc_llm_memory_pass(builder->pricing, shared * 2 * FC_BF16_BYTES);
        add_kernels(forward, unpacking);
        add_kernels(backward, unpacking);
    }
}

/* In a pipeline the last stage needs a copy of tied weights, unless DualPipe puts both ends on one GPU. */
static void add_memory(FcLlmBlock *block, const FcLlmLayout *layout, int32_t kind, const FcLlmOperator *item,
                       const FcOperatorCost *cost)
{
    if (!item->is_tied || (kind == FC_LLM_OUTPUT_KIND && layout->pp > 1 && !fc_llm_is_dualpipe(layout)))
        block->parameters[item->is_routed ? fc_llm_expert_weights(layout) : FC_WEIGHTS_DENSE] +=
            cost->parameters;
    block->kept_bytes += cost->kept_bytes;
    *(layout->recompute == FC_RECOMPUTE_SELECTIVE ? &block->passing_bytes : &block->kept_bytes) +=
        cost->scores_bytes;
}

/* A norm, an activation, or what leads from a latent vector to its attention. */
static bool is_cheap(const GArray *operators, int32_t index)
{
    const FcLlmOperator *item = &FC_ITEMS(operators, FcLlmOperator)[index];
    if (item->kind == FC_LLM_NORM || item->kind == FC_LLM_ACTIVATION || item->kind == FC_LLM_GATED_ACTIVATION)
        return true;
    const FcLlmOperator *next = item;
    while (next < FC_ITEMS(operators, FcLlmOperator) + operators->len - 1 &&
           (next->kind == FC_LLM_COPY || (next->kind == FC_LLM_LINEAR && next->split == FC_LLM_SPLIT_OUT)))
        next++;
    return next > item && next->kind == FC_LLM_ATTENTION && next->latent_rank > 0;
}

/* Adds what the backward pass computes again of one operator of a layer, short of the whole layer, and lowers
 * what is kept. Returns the bytes that then only exist during that pass. */
static double recompute(const Builder *builder, const GArray *operators, int32_t index, FcOperatorCost *cost)
{
    const FcLlmLayout *layout = builder->layout;
    const FcLlmOperatorKind kind = FC_ITEMS(operators, FcLlmOperator)[index].kind;
    const double kept_bytes = cost->kept_bytes;
    if (layout->recompute == FC_RECOMPUTE_SELECTIVE && layout->stack.selects_products) {
        const double kept_share =
            kind == FC_LLM_LINEAR ? 0.5 : kind == FC_LLM_ATTENTION && !layout->has_plain_attention;
        add_kernels(builder->backward,
                    fc_kernels_sum(cost->forward_cast, fc_kernels_part(cost->forward, 1 - kept_share)));
        /* The first operator's input is the layer's. */
        cost->kept_bytes = index == 0 ? kept_bytes : kept_share * cost->output_bytes;
    } else if (layout->stack.recomputes_cheap && layout->recompute != FC_RECOMPUTE_FULL) {
        if (is_cheap(operators, index))
            add_kernels(builder->backward, cost->forward);
        if ((kind == FC_LLM_LINEAR || kind == FC_LLM_ATTENTION) && index > 0 && is_cheap(operators, index - 1))
            cost->kept_bytes = 0;
    }
    return MAX(kept_bytes - cost->kept_bytes, 0);
}

/* Fills the builder's forward pass, and `backward`. */
static void add_operators(const Builder *builder, FcLlmBlock *block, int32_t kind, GArray *backward)
{
    const GArray *operators = fc_llm_kind(builder->pricing->llm, kind)->operators;
    int32_t before_dispatch[2] = {0}; /* the pieces of each pass */
    for (int32_t i = 0; i < FC_LEN(operators); i++) {
        const FcLlmOperator *item = &FC_ITEMS(operators, FcLlmOperator)[i];
        FcOperatorCost cost = fc_operator_cost(builder->pricing, item);
        if (kind > FC_LLM_OUTPUT_KIND)
            block->passing_bytes += recompute(builder, operators, i, &cost);
        if (item->kind == FC_LLM_DISPATCH) {
            before_dispatch[0] = FC_LEN(builder->forward);
            before_dispatch[1] = FC_LEN(backward);
        }
        add_operator(builder, item, &cost);
        add_memory(block, builder->layout, kind, item, &cost);
        g_array_prepend_vals(backward, builder->backward->data, builder->backward->len);
        g_array_set_size(builder->backward, 0);
        if (item->kind == FC_LLM_COMBINE) {
            add_stall(builder, FC_ITEMS(builder->forward, FcLlmPiece) + before_dispatch[0],
                      FC_LEN(builder->forward) - before_dispatch[0]);
            add_stall(builder, FC_ITEMS(backward, FcLlmPiece), FC_LEN(backward) - before_dispatch[1]);
        }
    }
}

FcLlmBlock fc_llm_block_new(const FcLlmPricing *pricing, int32_t kind)
{
    const FcLlmLayout *layout = pricing->layout;
    g_autoptr(GArray) forward = FC_ARRAY_OF(FcLlmPiece);
    g_autoptr(GArray) backward = FC_ARRAY_OF(FcLlmPiece);
    g_autoptr(GArray) of_operator = FC_ARRAY_OF(FcLlmPiece);
    const Builder builder = {pricing, layout, forward, of_operator};
    FcLlmBlock block = {{FC_ARRAY_OF(FcLlmPiece), 0}, .backward = {FC_ARRAY_OF(FcLlmPiece), 0}};
    add_operators(&builder, &block, kind, backward);
    if (kind > FC_LLM_OUTPUT_KIND && layout->recompute == FC_RECOMPUTE_FULL) {
        append_to_pass(&block.backward, forward, &layout->stack);
        block.passing_bytes = block.kept_bytes;
        block.kept_bytes =
            fc_llm_activation_bytes(pricing->llm, layout) / (layout->has_sequence_parallel ? layout->tp : 1);
    }
    add_bucket_copies(&builder, &block, forward, backward);
    append_to_pass(&block.forward, forward, &layout->stack);
    append_to_pass(&block.backward, backward, &layout->stack);
    return block;
}

void fc_llm_block_clear(FcLlmBlock *block)
{
    g_clear_pointer(&block->forward.pieces, g_array_unref);
    g_clear_pointer(&block->backward.pieces, g_array_unref);
}

double fc_llm_block_pass_s(const FcLlmBlockPass *pass, bool counts_host)
{
    double sum_s = 0;
    for (int32_t i = 0; i < FC_LEN(pass->pieces); i++)
        sum_s += FC_ITEMS(pass->pieces, FcLlmPiece)[i].kernels.time_s +
                 FC_ITEMS(pass->pieces, FcLlmPiece)[i].stall_s;
    return counts_host ? MAX(sum_s, pass->host_s) : sum_s;
}
