/* A block is written as its operators in forward order. Each adds to the end of the forward pass and to the
 * start of the backward pass. Calls are placed as Megatron-LM places them. */
#include "traces/llm/block.h"

#include "traces/llm/kernels.h"

/* The bytes that an operator reads and writes for each element, and keeps for its backward pass. */
typedef struct {
    double forward;
    double backward;
    double kept;
} MemoryTraffic;

static const MemoryTraffic norm_traffic = {4, 10, 2};
static const MemoryTraffic residual_traffic = {6, 6, 0};
static const MemoryTraffic copy_traffic = {4, 4, 0}; /* a look-up, a rotation or a change of order */
static const MemoryTraffic activation_traffic = {4, 6, 2};
static const MemoryTraffic gated_traffic = {6, 10, 4};
static const MemoryTraffic softmax_traffic = {9, 11, 5}; /* with dropout and its mask */
static const MemoryTraffic loss_traffic = {14, 22, 4};   /* in fp32, with the casts */

typedef struct {
    const FcLlmShape *shape;
    const FcLlmLayout *layout;
    const FcGpuModel *gpu;
    FcLlmBlock block;  /* its backward pass is still in reverse */
    double tokens;     /* that a tensor-parallel group shares */
    double own_tokens; /* between its matrices, where sequence parallelism divides them */
    bool is_fp8;
} Builder;

/* A rank's part of a weight matrix, or of `count` experts' matrices that each take `rows` tokens. */
typedef struct {
    double count;
    double rows;
    double in;
    double out;
    FcLlmGroup copies;
} Linear;

uint32_t fc_llm_group_axes(FcLlmGroup group)
{
    static const uint32_t axes[FC_GROUP_COUNT] = {
        [FC_GROUP_TENSOR] = FC_BIT(FC_AXIS_TP),
        [FC_GROUP_CONTEXT] = FC_BIT(FC_AXIS_CP),
        [FC_GROUP_EXPERT] = FC_BIT(FC_AXIS_EP),
        [FC_GROUP_DATA] = FC_BIT(FC_AXIS_CP) | FC_BIT(FC_AXIS_EP) | FC_BIT(FC_AXIS_DP),
        [FC_GROUP_EXPERT_DATA] = FC_BIT(FC_AXIS_CP) | FC_BIT(FC_AXIS_DP),
    };
    return axes[group];
}

double fc_llm_activation_bytes(const FcLlmShape *shape, const FcLlmLayout *layout)
{
    return FC_BF16_BYTES * layout->micro_batch * layout->sequence / layout->cp * shape->hidden;
}

static FcLlmPiece kernels(double compute_s)
{
    return (FcLlmPiece){.compute_s = compute_s};
}

/* A group of one makes no call. */
static FcLlmPiece call(const Builder *builder, FcLlmGroup group, FcCollective collective, double bytes)
{
    const bool is_alone = fc_llm_group_size(builder->layout, fc_llm_group_axes(group)) == 1;
    return is_alone ? kernels(0) : (FcLlmPiece){group, collective, bytes, false, 0};
}

static FcLlmPiece beside(FcLlmPiece piece, double compute_s)
{
    piece.overlaps = piece.group != FC_GROUP_NONE;
    piece.compute_s = compute_s;
    return piece;
}

static void add(Builder *builder, FcLlmPiece forward, FcLlmPiece backward)
{
    g_array_append_val(builder->block.forward, forward);
    g_array_append_val(builder->block.backward, backward);
}

static void add_pointwise(Builder *builder, double elements, MemoryTraffic traffic)
{
    add(builder, kernels(fc_memory_pass_s(builder->gpu, elements * traffic.forward)),
        kernels(fc_memory_pass_s(builder->gpu, elements * traffic.backward)));
    builder->block.kept_bytes += elements * traffic.kept;
}

static void add_norm(Builder *builder, double width)
{
    add_pointwise(builder, builder->own_tokens * width, norm_traffic);
    builder->block.parameters[FC_GROUP_DATA] += width;
}

/* The two calls that rebuild whole activations from a tensor-parallel group's parts. */
static FcLlmPiece tensor_gather(const Builder *builder, double bytes)
{
    return builder->layout->has_sequence_parallel ? call(builder, FC_GROUP_TENSOR, FC_ALLGATHER, bytes)
                                                  : kernels(0);
}

static FcLlmPiece tensor_sum(const Builder *builder, double bytes)
{
    return call(builder, FC_GROUP_TENSOR,
                builder->layout->has_sequence_parallel ? FC_REDUCESCATTER : FC_ALLREDUCE, bytes);
}

/* The gradients of a product's two operands. */
static double left_gradient_s(const Builder *builder, FcMatmul matmul)
{
    return fc_matmul_s(builder->gpu, (FcMatmul){matmul.count, matmul.rows, matmul.depth, matmul.columns,
                                                matmul.precision, false, false});
}

static double right_gradient_s(const Builder *builder, FcMatmul matmul)
{
    return fc_matmul_s(builder->gpu, (FcMatmul){matmul.count, matmul.depth, matmul.columns, matmul.rows,
                                                matmul.precision, false, false});
}

/* Where the columns are split over the tensor-parallel group, the input is gathered first. The backward pass
 * gathers it again beside one gradient, and sums that gradient beside the other. */
static void add_linear(Builder *builder, Linear linear, bool splits_columns)
{
    const FcMatmul matmul = {linear.count, linear.rows, linear.out, linear.in, builder->is_fp8, false, false};
    const double inputs = linear.count * linear.rows * linear.in;
    const FcLlmPiece gather = splits_columns ? tensor_gather(builder, inputs * FC_BF16_BYTES) : kernels(0);
    const FcLlmPiece sum = splits_columns ? tensor_sum(builder, inputs * FC_BF16_BYTES) : kernels(0);
    add(builder, gather, beside(sum, right_gradient_s(builder, matmul)));
    add(builder, kernels(fc_matmul_s(builder->gpu, matmul)), beside(gather, left_gradient_s(builder, matmul)));
    /* The input and the output's gradient are each cast to fp8 and transposed. */
    if (builder->is_fp8)
        add(builder, kernels(fc_memory_pass_s(builder->gpu, inputs * copy_traffic.forward)),
            kernels(fc_memory_pass_s(builder->gpu, inputs / linear.in * linear.out * copy_traffic.backward)));
    builder->block.parameters[linear.copies] += linear.count * linear.in * linear.out;
    builder->block.flops += 6 * inputs * linear.out;
    builder->block.kept_bytes += inputs * (builder->is_fp8 ? 1 : FC_BF16_BYTES) *
                                 (splits_columns ? builder->own_tokens / builder->tokens : 1);
}

static Linear dense(double rows, double in, double out)
{
    return (Linear){1, rows, in, out, FC_GROUP_DATA};
}

static void add_tensor_sum(Builder *builder, double tokens)
{
    const double bytes = tokens * builder->shape->hidden * FC_BF16_BYTES;
    add(builder, tensor_sum(builder, bytes), tensor_gather(builder, bytes));
}

/* One rank's part of a width that tensor parallelism splits. */
static double split(const Builder *builder, int32_t width)
{
    return fc_ceil_div32(width, builder->layout->tp);
}

/* Of all pairs of tokens: a triangle under the causal mask, less the smaller one that lies beyond a window.
 * Where only some layers have one, each is given the mean. */
static double unmasked_share(const FcLlmShape *shape, const FcLlmLayout *layout)
{
    const double beyond = shape->window > 0 ? MAX(1 - (double)shape->window / layout->sequence, 0) : 0;
    return (1 - beyond * beyond * shape->window_layers / shape->layers) / 2;
}

/* From queries, keys and values to the heads' outputs. Context parallelism passes keys and values round while
 * the kernels run, and their gradients too. */
static void add_attention_core(Builder *builder)
{
    const FcLlmShape *shape = builder->shape;
    const FcLlmLayout *layout = builder->layout;
    const double heads = split(builder, shape->heads);
    const double scores = heads * builder->tokens * layout->sequence;
    const double unmasked = scores * unmasked_share(shape, layout);
    const double causal_flops = 2 * unmasked * (shape->key_width + shape->value_width);
    /* The fused backward pass computes the scores again: five products to the forward's two. */
    double forward_s =
        fc_attention_s(builder->gpu, (FcAttention){layout->micro_batch, builder->tokens / layout->micro_batch,
                                                   layout->sequence * unmasked_share(shape, layout), heads,
                                                   split(builder, shape->kv_heads), shape->key_width,
                                                   shape->value_width, FC_BF16, FC_BF16, false});
    double backward_s = 2.5 * forward_s;
    if (layout->has_plain_attention) {
        const double count = heads * layout->micro_batch;
        const double queries = builder->tokens / layout->micro_batch;
        const FcMatmul products[] = {
            {count, queries, layout->sequence, shape->key_width, FC_BF16, false, false},
            {count, queries, shape->value_width, layout->sequence, FC_BF16, false, false}};
        forward_s = fc_memory_pass_s(builder->gpu, scores * softmax_traffic.forward);
        backward_s = fc_memory_pass_s(builder->gpu, scores * softmax_traffic.backward);
        for (int32_t i = 0; i < FC_COUNT(products); i++) {
            forward_s += fc_matmul_s(builder->gpu, products[i]);
            backward_s += left_gradient_s(builder, products[i]) + right_gradient_s(builder, products[i]);
        }
        *(layout->recompute == FC_RECOMPUTE_SELECTIVE ? &builder->block.passing_bytes
                                                      : &builder->block.kept_bytes) +=
            scores * softmax_traffic.kept;
    }
    const double kv =
        builder->tokens * split(builder, shape->kv_heads) * (shape->key_width + shape->value_width);
    const double kv_bytes = kv * layout->cp * FC_BF16_BYTES;
    const FcLlmPiece gather = call(builder, FC_GROUP_CONTEXT, FC_ALLGATHER, kv_bytes);
    const FcLlmPiece scatter = call(builder, FC_GROUP_CONTEXT, FC_REDUCESCATTER, kv_bytes);
    add_pointwise(builder, builder->tokens * heads * shape->key_width + kv,
                  (MemoryTraffic){copy_traffic.forward, copy_traffic.backward, FC_BF16_BYTES});
    add(builder, beside(gather, forward_s), beside(scatter, backward_s / 2));
    add(builder, kernels(0), beside(gather, backward_s / 2));
    if (layout->recompute == FC_RECOMPUTE_SELECTIVE)
        add(builder, kernels(0), beside(gather, forward_s));
    builder->block.flops += 3 * causal_flops;
}

/* Queries, keys and values come from narrow projections that every rank holds whole. */
static void add_latent_projections(Builder *builder)
{
    const FcLlmShape *shape = builder->shape;
    const double heads = split(builder, shape->heads);
    add_linear(
        builder,
        dense(builder->own_tokens, shape->hidden, shape->query_rank + shape->kv_rank + shape->rotary_width),
        false);
    add_norm(builder, shape->query_rank + shape->kv_rank);
    add_linear(
        builder,
        dense(builder->tokens, shape->query_rank ? shape->query_rank : shape->hidden, heads * shape->key_width),
        true);
    add_linear(builder,
               dense(builder->tokens, shape->kv_rank,
                     heads * (shape->key_width - shape->rotary_width + shape->value_width)),
               true);
}

static void add_attention(Builder *builder)
{
    const FcLlmShape *shape = builder->shape;
    const double heads = split(builder, shape->heads);
    if (shape->kv_rank > 0)
        add_latent_projections(builder);
    else
        add_linear(builder,
                   dense(builder->tokens, shape->hidden,
                         (heads + 2 * split(builder, shape->kv_heads)) * shape->key_width),
                   true);
    add_attention_core(builder);
    add_linear(builder, dense(builder->tokens, heads * shape->value_width, shape->hidden), false);
    add_tensor_sum(builder, builder->tokens);
}

/* `up` leads from the hidden states to a rank's part of the network's width. */
static void add_feed_forward(Builder *builder, Linear up)
{
    const bool is_gated = builder->shape->is_gated;
    add_linear(builder, (Linear){up.count, up.rows, up.in, up.out * (is_gated ? 2 : 1), up.copies}, true);
    add_pointwise(builder, up.count * up.rows * up.out, is_gated ? gated_traffic : activation_traffic);
    add_linear(builder, (Linear){up.count, up.rows, up.out, up.in, up.copies}, false);
    add_tensor_sum(builder, up.count * up.rows);
}

/* The router spreads tokens evenly, and each goes to each of its experts as a copy of its own. */
static void add_experts(Builder *builder)
{
    const FcLlmShape *shape = builder->shape;
    const double routed = builder->own_tokens * shape->active_experts * shape->hidden;
    const double held = (double)shape->experts / builder->layout->ep;
    const FcLlmPiece exchange = call(builder, FC_GROUP_EXPERT, FC_ALLTOALL, routed * FC_BF16_BYTES);
    add_linear(builder, dense(builder->own_tokens, shape->hidden, shape->experts), false);
    add_pointwise(builder, routed, copy_traffic);
    add(builder, exchange, exchange);
    add_feed_forward(builder, (Linear){held, builder->tokens * shape->active_experts / held, shape->hidden,
                                       split(builder, shape->expert_ffn),
                                       builder->layout->ep > 1 ? FC_GROUP_EXPERT_DATA : FC_GROUP_DATA});
    add(builder, exchange, exchange);
    add_pointwise(builder, routed, copy_traffic);
    if (shape->shared_ffn > 0)
        add_feed_forward(builder, dense(builder->tokens, shape->hidden, split(builder, shape->shared_ffn)));
}

static void add_layer(Builder *builder, bool has_experts)
{
    const FcLlmShape *shape = builder->shape;
    builder->is_fp8 = builder->layout->is_fp8;
    add_norm(builder, shape->hidden);
    add_attention(builder);
    add_pointwise(builder, builder->own_tokens * shape->hidden, residual_traffic);
    add_norm(builder, shape->hidden);
    if (has_experts)
        add_experts(builder);
    else
        add_feed_forward(builder, dense(builder->tokens, shape->hidden, split(builder, shape->ffn)));
    add_pointwise(builder, builder->own_tokens * shape->hidden, residual_traffic);
}

static void add_embedding(Builder *builder)
{
    const FcLlmShape *shape = builder->shape;
    add_pointwise(builder, builder->tokens * shape->hidden, copy_traffic);
    add_tensor_sum(builder, builder->tokens);
    builder->block.parameters[FC_GROUP_DATA] += split(builder, shape->vocabulary) * shape->hidden;
}

static void add_output(Builder *builder)
{
    const FcLlmShape *shape = builder->shape;
    const double words = split(builder, shape->vocabulary);
    /* In a pipeline the last stage needs a copy of tied weights. */
    const FcLlmGroup copies = shape->is_tied && builder->layout->pp == 1 ? FC_GROUP_NONE : FC_GROUP_DATA;
    add_norm(builder, shape->hidden);
    add_linear(builder, (Linear){1, builder->tokens, shape->hidden, words, copies}, true);
    add_pointwise(builder, builder->tokens * words, loss_traffic);
}

/* Kernels with no call between them become one piece. */
static void append_joined(GArray *pass, const GArray *pieces, bool in_reverse)
{
    for (int32_t i = 0; i < FC_LEN(pieces); i++) {
        const FcLlmPiece *piece = &FC_ITEMS(pieces, FcLlmPiece)[in_reverse ? FC_LEN(pieces) - 1 - i : i];
        FcLlmPiece *last = pass->len ? &FC_ITEMS(pass, FcLlmPiece)[pass->len - 1] : NULL;
        if (piece->group == FC_GROUP_NONE && last && !last->overlaps)
            last->compute_s += piece->compute_s;
        else if (piece->group != FC_GROUP_NONE || piece->compute_s > 0)
            g_array_append_vals(pass, piece, 1);
    }
}

/* ZeRO 2 packs each micro-batch's gradients for their call; ZeRO 3 also unpacks the weights that it gathers. */
static void add_bucket_copies(FcLlmBlock *block, const FcLlmLayout *layout, const FcGpuModel *gpu)
{
    double shared = 0;
    for (FcLlmGroup group = FC_GROUP_DATA; group < FC_GROUP_COUNT; group++)
        shared += fc_llm_group_size(layout, fc_llm_group_axes(group)) > 1 ? block->parameters[group] : 0;
    if (layout->zero < 2 || shared == 0)
        return;
    const double copy_s = fc_memory_pass_s(gpu, shared * copy_traffic.forward);
    const double unpack_s = layout->zero == 3 ? copy_s : 0;
    FC_ITEMS(block->forward, FcLlmPiece)[0].compute_s += unpack_s;
    FC_ITEMS(block->backward, FcLlmPiece)[block->backward->len - 1].compute_s += unpack_s + copy_s;
}

FcLlmBlock fc_llm_block_new(FcLlmBlockKind kind, const FcLlmShape *shape, const FcLlmLayout *layout,
                            const FcGpuModel *gpu)
{
    g_autoptr(GArray) forward = FC_ARRAY_OF(FcLlmPiece);
    g_autoptr(GArray) backward = FC_ARRAY_OF(FcLlmPiece);
    const double tokens = (double)layout->micro_batch * layout->sequence / layout->cp;
    Builder builder = {shape,  layout,
                       gpu,    {.forward = forward, .backward = backward},
                       tokens, layout->has_sequence_parallel ? tokens / layout->tp : tokens,
                       false};
    const bool is_layer = kind == FC_BLOCK_DENSE || kind == FC_BLOCK_EXPERTS;
    if (is_layer)
        add_layer(&builder, kind == FC_BLOCK_EXPERTS);
    else if (kind == FC_BLOCK_EMBEDDING)
        add_embedding(&builder);
    else
        add_output(&builder);

    FcLlmBlock block = builder.block;
    block.forward = FC_ARRAY_OF(FcLlmPiece);
    block.backward = FC_ARRAY_OF(FcLlmPiece);
    append_joined(block.forward, forward, false);
    if (is_layer && layout->recompute == FC_RECOMPUTE_FULL) {
        append_joined(block.backward, forward, false);
        block.passing_bytes = block.kept_bytes;
        block.kept_bytes = builder.own_tokens * shape->hidden * FC_BF16_BYTES;
    }
    append_joined(block.backward, backward, true);
    add_bucket_copies(&block, layout, gpu);
    return block;
}

void fc_llm_block_clear(FcLlmBlock *block)
{
    g_clear_pointer(&block->forward, g_array_unref);
    g_clear_pointer(&block->backward, g_array_unref);
}

double fc_llm_block_compute_s(const FcLlmBlock *block)
{
    const GArray *const passes[] = {block->forward, block->backward};
    double sum_s = 0;
    for (int32_t pass = 0; pass < FC_COUNT(passes); pass++)
        for (int32_t i = 0; i < FC_LEN(passes[pass]); i++)
            sum_s += FC_ITEMS(passes[pass], FcLlmPiece)[i].compute_s;
    return sum_s;
}
