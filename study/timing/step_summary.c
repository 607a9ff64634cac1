#include "study/timing/step_summary.h"

static double busbw_bytes_per_s_of(const FcWorkload *workload, double step_s)
{
    const FcRankProgram *program = workload->programs->len == 1 ? fc_workload_program(workload, 0) : NULL;
    const FcOp *call = program && program->ops->len == 1 ? fc_program_op(program, 0) : NULL;
    const bool is_one_call =
        call && call->kind == FC_OP_COLLECTIVE && step_s > 0 &&
        fc_workload_process_groups(workload, call->process_groups)->size == workload->rank_count;
    return is_one_call
               ? (double)call->bytes / step_s * fc_collective_bus_factor(call->collective, workload->rank_count)
               : -1;
}

FcStepSummary fc_step_summary(const FcTenants *tenants, int32_t original, const FcStepTime *time)
{
    const FcWorkload *workload = tenants->workloads->pdata[original];
    const FcJob *job = tenants->jobs->pdata[original];
    const FcTenantPlacement *placement = &fc_tenant_at(tenants, original)->placement;
    FcStepSummary summary = {
        .name = fc_intern_string(workload->name),
        .ranks = workload->rank_count,
        .copies = fc_tenants_count(tenants, original),
        .step_s = time->step_s,
        .range = job ? fc_step_range(workload, job, time) : (FcStepRange){0},
        .parts = {.compute_s = time->compute_s, .bubble_s = time->bubble_s, .idle_s = time->idle_s},
        .tokens_per_s = time->step_s > 0 ? workload->tokens / time->step_s : 0,
        .busbw_bytes_per_s = busbw_bytes_per_s_of(workload, time->step_s),
        .memory_bytes = workload->memory_bytes,
        .capacity_bytes = workload->capacity_bytes,
        .computes = fc_workload_computes(workload),
        .layout = placement->layout,
        .is_searched = placement->is_searched,
        .stranded_gpus = placement->stranded_gpus,
        .parameters = workload->parameters,
        .active_parameters = workload->active_parameters,
    };
    memcpy(summary.parts.exposed_s, time->exposed_s, sizeof time->exposed_s);
    return summary;
}
