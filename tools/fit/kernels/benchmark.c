#include "tools/fit/kernels/benchmark.h"

#include "base/units.h"

static double cast_s(FcMatmul matmul, const FcGpuModel *gpu, const double *overheads)
{
    if (matmul.precision == FC_BF16)
        return 0;
    const bool has_one_scale = matmul.precision == FC_FP8 && !matmul.has_block_scales;
    const Overhead passes = has_one_scale                ? TENSOR_CAST_PASSES
                            : matmul.precision == FC_FP8 ? FP8_CAST_PASSES
                                                         : FP4_CAST_PASSES;
    const double bytes = matmul.rows * matmul.depth * (FC_BF16_BYTES + fc_precision_bytes(matmul.precision));
    return overheads[has_one_scale ? TENSOR_CAST_US : BLOCK_CAST_US] * FC_US +
           fc_memory_pass_s(gpu, overheads[passes] * bytes);
}

/* Before attention, a pass rotates the new queries and keys and appends to the cache. A latent head arrives
 * rotated, and has only to be cast if the cache is fp8. */
static double rotary_s(const Timing *timing, const FcGpuModel *gpu, const double *overheads)
{
    const FcAttention attention = timing->attention;
    const bool is_latent = timing->table == TABLE_LATENT_PREFILL || timing->table == TABLE_LATENT_DECODE;
    const double passes = !is_latent                       ? overheads[ROTARY_PASSES]
                          : attention.precision == FC_BF16 ? 0
                                                           : overheads[LATENT_CAST_PASSES];
    const double numbers = attention.sequences * attention.queries *
                           (attention.heads * attention.key_width +
                            attention.kv_heads * (attention.key_width + attention.value_width));
    return fc_memory_pass_s(gpu, passes * numbers * (FC_BF16_BYTES + fc_precision_bytes(attention.precision)));
}

/* Tokens are routed, cast, and copied to their experts. They go through two products with an activation
 * between, and are summed. */
static double expert_layer_s(ExpertLayer layer, const FcGpuModel *gpu, const double *overheads)
{
    const FcMatmul down = layer.down;
    FcMatmul up = down;
    up.columns = down.depth * (layer.is_gated ? 2 : 1);
    up.depth = down.columns;

    const double rows = down.count * down.rows;
    const double operand_bytes = fc_precision_bytes(down.precision);
    const double copy_bytes = rows * up.depth * (FC_BF16_BYTES + operand_bytes);
    const double activation_bytes = rows * (up.columns * FC_BF16_BYTES + down.depth * operand_bytes);
    const double sum_bytes = (rows + layer.tokens) * down.columns * FC_BF16_BYTES;
    const double cast_numbers = down.precision == FC_BF16 ? 0 : layer.tokens * up.depth + rows * down.depth;
    const double bytes = overheads[ROUTER_PASSES] * layer.scores * FC_BF16_BYTES +
                         overheads[EXPERT_CAST_PASSES] * cast_numbers * (FC_BF16_BYTES + operand_bytes) +
                         overheads[SHUFFLE_PASSES] * (copy_bytes + activation_bytes + sum_bytes);
    const bool has_cast_kernels = down.precision == FC_FP4 || down.has_block_scales;
    const double fixed_us = overheads[ROUTING_US] + (has_cast_kernels ? overheads[EXPERT_CAST_US] : 0);
    return fixed_us * FC_US + fc_memory_pass_s(gpu, bytes) + fc_matmul_s(gpu, up) + fc_matmul_s(gpu, down);
}

double predict_s(const Timing *timing, const FcGpuModel *gpu, const double *overheads)
{
    if (timing->table == TABLE_MATMUL)
        return cast_s(timing->matmul, gpu, overheads) + fc_matmul_s(gpu, timing->matmul);
    if (timing->table == TABLE_EXPERTS)
        return expert_layer_s(timing->experts, gpu, overheads);
    return rotary_s(timing, gpu, overheads) + fc_attention_s(gpu, timing->attention);
}
