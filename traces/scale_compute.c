/* A trace's compute, on another GPU. */
#include "traces/scale.h"

#include "traces/kernel_names.h"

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

    const double factors[FC_BOUND_COUNT] = {source->flops_per_s / target->flops_per_s,
                                            source->memory_bytes_per_s / target->memory_bytes_per_s, 1};
    double recorded_s[FC_BOUND_COUNT] = {0};
    double total_s = 0;
    g_autoptr(GHashTable) bounds = fc_kernel_bounds_new();
    for (int32_t p = 0; p < FC_LEN(workload->programs); p++) {
        const FcRankProgram *program = fc_workload_edit_program(workload, p);
        for (int32_t i = 0; i < FC_LEN(program->ops); i++) {
            FcOp *op = fc_program_op(program, i);
            if (op->kind != FC_OP_COMPUTE)
                continue;
            const FcKernelBound bound = fc_kernel_bound(bounds, op->name);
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
            source->name, target->name, 100 * recorded_s[FC_BOUND_BY_ARITHMETIC] / total_s,
            factors[FC_BOUND_BY_ARITHMETIC], factors[FC_BOUND_BY_MEMORY]);
}
