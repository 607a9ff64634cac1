#include "traces/llm/kernels.h"

bool fc_kernels_check(const FcGpuModel *gpu, FcPrecision precision, GError **error)
{
    const bool is_fp8 = precision != FC_BF16;
    if (is_fp8 && gpu->fp8_flops_per_s == 0)
        return fc_fail(error, "%s has no fp8 arithmetic; use --precision bf16, or --set gpu.%s.fp8_tflops=N",
                       gpu->name, gpu->name);
    const char *lacking = gpu->flops_per_s == 0                ? "tflops"
                          : gpu->matmul_share == 0             ? "matmul_share"
                          : gpu->matmul_efficiency == 0        ? "matmul_efficiency"
                          : gpu->attention_efficiency == 0     ? "attention_efficiency"
                          : gpu->memory_efficiency == 0        ? "memory_efficiency"
                          : is_fp8 && gpu->fp8_efficiency == 0 ? "fp8_efficiency"
                                                               : NULL;
    return !lacking ||
           fc_fail(error,
                   "a training step needs the `%s` of the GPU %s; choose another --node, or give it in "
                   "a profile, where `like = h100` supplies what is missing",
                   lacking, gpu->name);
}

/* A tile's start and end cost as much as `matmul_depth` more terms would, and the last wave of tiles leaves as
 * much of the GPU idle as `matmul_tail` more results would fill. */
double fc_matmul_s(const FcGpuModel *gpu, FcMatmul matmul)
{
    const double results = matmul.count * matmul.rows * matmul.columns;
    const double operands = matmul.count * (matmul.rows + matmul.columns) * matmul.depth;
    const double flops_per_s =
        gpu->matmul_share * (matmul.precision ? gpu->fp8_flops_per_s * gpu->fp8_efficiency
                                              : gpu->flops_per_s * gpu->matmul_efficiency);
    const double arithmetic_s =
        2 * (results + gpu->matmul_tail) * (matmul.depth + gpu->matmul_depth) / flops_per_s;
    const double traffic_s = fc_memory_pass_s(gpu, operands * (matmul.precision ? 1 : 2) + results * 2);
    return MAX(gpu->kernel_s + arithmetic_s, traffic_s);
}

double fc_peak_flops_per_s(const FcGpuModel *gpu, FcPrecision precision)
{
    return precision == FC_BF16 ? gpu->flops_per_s : gpu->fp8_flops_per_s;
}

double fc_attention_s(const FcGpuModel *gpu, FcAttention attention)
{
    const double flops = 2 * attention.sequences * attention.queries * attention.keys * attention.heads *
                         (attention.key_width + attention.value_width);
    return gpu->kernel_s + flops / (gpu->flops_per_s * gpu->matmul_share * gpu->attention_efficiency);
}

double fc_memory_pass_s(const FcGpuModel *gpu, double bytes)
{
    return gpu->kernel_s + bytes / (gpu->memory_bytes_per_s * gpu->memory_efficiency);
}
