#include "tools/fit/kernels/benchmark.h"

#include "base/units.h"

#define BF16_BYTES fc_precision_bytes(FC_BF16)

static double cast_s(FcMatmul matmul, const FcGpuModel *gpu, const double *overheads)
{
    if (matmul.precision == FC_BF16)
        return 0;
    const bool has_one_scale = matmul.precision == FC_FP8 && !matmul.has_block_scales;
    const Overhead passes = has_one_scale                ? TENSOR_CAST_PASSES
                            : matmul.precision == FC_FP8 ? FP8_CAST_PASSES
                                                         : FP4_CAST_PASSES;
    const double bytes = matmul.rows * matmul.depth * (BF16_BYTES + fc_precision_bytes(matmul.precision));
    return overheads[has_one_scale ? TENSOR_CAST_US : BLOCK_CAST_US] * FC_US +
           fc_memory_pass_s(gpu, overheads[passes] * bytes);
}

/* Before attention, a pass rotates the new queries and keys and appends to the cache. */
static double rotary_s(FcAttention attention, const FcGpuModel *gpu, const double *overheads)
{
    const double numbers = attention.sequences * attention.queries *
                           (attention.heads * attention.key_width +
                            attention.kv_heads * (attention.key_width + attention.value_width));
    return fc_memory_pass_s(gpu, overheads[ROTARY_PASSES] * numbers *
                                     (BF16_BYTES + fc_precision_bytes(attention.precision)));
}

/* Tokens are copied to their experts, go through two products with an activation between, and are summed. */
static double expert_layer_s(ExpertLayer layer, const FcGpuModel *gpu, const double *overheads)
{
    const FcMatmul down = layer.down;
    FcMatmul up = down;
    up.columns = down.depth * (layer.is_gated ? 2 : 1);
    up.depth = down.columns;
    const double rows = down.count * down.rows;
    const double operand_bytes = fc_precision_bytes(down.precision);
    const double copy_bytes = rows * up.depth * (BF16_BYTES + operand_bytes);
    const double activation_bytes = rows * (up.columns * BF16_BYTES + down.depth * operand_bytes);
    const double sum_bytes = (rows + layer.tokens) * down.columns * BF16_BYTES;
    return overheads[ROUTING_US] * FC_US + fc_matmul_s(gpu, up) + fc_matmul_s(gpu, down) +
           fc_memory_pass_s(gpu, overheads[SHUFFLE_PASSES] * (copy_bytes + activation_bytes + sum_bytes));
}

double predict_s(const Timing *timing, const FcGpuModel *gpu, const double *overheads)
{
    if (timing->table == TABLE_MATMUL)
        return cast_s(timing->matmul, gpu, overheads) + fc_matmul_s(gpu, timing->matmul);
    if (timing->table == TABLE_EXPERTS)
        return expert_layer_s(timing->experts, gpu, overheads);
    return rotary_s(timing->attention, gpu, overheads) + fc_attention_s(gpu, timing->attention);
}
