#include "traces/llm/roofline.h"

bool fc_roofline_check(const FcGpuModel *gpu, bool is_fp8, GError **error)
{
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
double fc_roofline_matmul_s(const FcGpuModel *gpu, FcMatmul matmul)
{
    const double results = matmul.count * matmul.rows * matmul.columns;
    const double operands = matmul.count * (matmul.rows + matmul.columns) * matmul.depth;
    const double flops_per_s = gpu->matmul_share * (matmul.is_fp8 ? gpu->fp8_flops_per_s * gpu->fp8_efficiency
                                                                  : gpu->flops_per_s * gpu->matmul_efficiency);
    const double arithmetic_s =
        2 * (results + gpu->matmul_tail) * (matmul.depth + gpu->matmul_depth) / flops_per_s;
    const double traffic_s = fc_roofline_stream_s(gpu, operands * (matmul.is_fp8 ? 1 : 2) + results * 2);
    return MAX(gpu->kernel_s + arithmetic_s, traffic_s);
}

double fc_roofline_attention_s(const FcGpuModel *gpu, double flops)
{
    return gpu->kernel_s + flops / (gpu->flops_per_s * gpu->matmul_share * gpu->attention_efficiency);
}

double fc_roofline_stream_s(const FcGpuModel *gpu, double bytes)
{
    return gpu->kernel_s + bytes / (gpu->memory_bytes_per_s * gpu->memory_efficiency);
}
