/* A trace's compute, on another GPU. */
#include "traces/scale.h"

typedef enum {
    BOUND_BY_ARITHMETIC,
    BOUND_BY_MEMORY,
    BOUND_BY_HOST,
    BOUND_COUNT,
} Bound;

static Bound bound_of(const char *name)
{
    /* cuBLAS, CUTLASS, cuDNN, Tensile, MIOpen and the attention kernels */
    static const char *const products[] = {"gemm",     "matmul", "nvjet",  "cutlass", "xmma",     "cijk_",
                                           "conv2d",   "convol", "_conv_", "fprop",   "dgrad",    "wgrad",
                                           "winograd", "flash",  "fmha",   "attn",    "attention"};
    g_autofree char *lower = g_ascii_strdown(name ? name : "", -1);
    if (g_str_has_prefix(lower, "memcpy") && (strstr(lower, "htod") || strstr(lower, "dtoh")))
        return BOUND_BY_HOST;
    for (int32_t i = 0; i < FC_COUNT(products); i++)
        if (strstr(lower, products[i]))
            return BOUND_BY_ARITHMETIC;
    return BOUND_BY_MEMORY;
}

void fc_workload_scale_compute(FcWorkload *workload, const FcModel *model, const FcGpuModel *target,
                               FcWarnings *warnings)
{
    if (!workload->recorded_gpu)
        return;
    const FcGpuModel *source = fc_gpu_named(model, workload->recorded_gpu);
    if (source == target)
        return;
    if (!source || MIN(source->flops_per_s, target->flops_per_s) <= 0 ||
        MIN(source->memory_bytes_per_s, target->memory_bytes_per_s) <= 0) {
        fc_warn(warnings,
                "compute times are kept as recorded on \"%s\", since the catalogue lacks the peak rates "
                "to compare it with %s; a --profile can add them",
                workload->recorded_gpu, target->name);
        return;
    }

    const double factors[BOUND_COUNT] = {source->flops_per_s / target->flops_per_s,
                                         source->memory_bytes_per_s / target->memory_bytes_per_s, 1};
    double recorded_s[BOUND_COUNT] = {0};
    double total_s = 0;
    for (int32_t p = 0; p < FC_LEN(workload->programs); p++) {
        const FcRankProgram *program = fc_workload_edit_program(workload, p);
        for (int32_t i = 0; i < FC_LEN(program->ops); i++) {
            FcOp *op = fc_program_op(program, i);
            if (op->kind != FC_OP_COMPUTE)
                continue;
            const Bound bound = bound_of(op->name);
            recorded_s[bound] += op->duration_s;
            total_s += op->duration_s;
            op->duration_s *= factors[bound];
        }
    }
    if (total_s > 0)
        fc_warn(
            warnings,
            "compute is scaled from %s to %s: the time of matrix kernels (%.0f%% of it) by %.2f, for peak "
            "FLOP/s, and of other kernels by %.2f, for memory bandwidth; the host and its copies are unchanged",
            source->name, target->name, 100 * recorded_s[BOUND_BY_ARITHMETIC] / total_s,
            factors[BOUND_BY_ARITHMETIC], factors[BOUND_BY_MEMORY]);
}
