#include "traces/interference.h"

#include <math.h>

#include "traces/kernel_names.h"

/* A token goes once to each rank that has one of its experts. Limits on the groups that it may reach are left
 * out. */
static double routed_bytes(const FcProcessGroups *groups, const FcOp *call)
{
    const FcExpertRouting *routing = &groups->routing;
    const double copies = groups->size * (1 - pow(1 - 1.0 / groups->size, routing->active_experts));
    const FcPrecision precision = call->collective == FC_DISPATCH ? routing->precision : FC_BF16;
    return copies * (double)fc_routing_tokens(routing, call->bytes) *
           (double)fc_token_bytes(routing->hidden, precision);
}

double fc_call_memory_bytes(const FcOverlapModel *overlap, const FcWorkload *workload, const FcOp *call)
{
    const double passes = call->uses_copy_engines ? overlap->copy_engine_passes : overlap->memory_passes;
    if (call->kind != FC_OP_COLLECTIVE)
        return passes / 2 * (double)call->bytes;
    const FcProcessGroups *groups = fc_workload_process_groups(workload, call->process_groups);
    if (fc_collective_routes_tokens(call->collective))
        return passes * routed_bytes(groups, call);
    return passes * (double)call->bytes * fc_collective_bus_factor(call->collective, groups->size);
}

/* A moment at which a recorded call starts or ends. */
typedef struct {
    double time_s;
    FcBlocksKind kind;
    double blocks; /* these two are negative at an end */
    double memory_bytes_per_s;
    /* By FC_BOUND_BY_ARITHMETIC and FC_BOUND_BY_MEMORY: the time that a kernel running since 0 has lost by now,
     * and the share of its time that it loses from now on. */
    double lost_s[2];
    double lost_share[2];
} Change;

/* When each operation starts if all take their recorded times. */
static double *recorded_starts(const FcRankProgram *program)
{
    double *starts_s = FC_NEW(double, program->ops->len);
    g_autofree double *last_starts_s = FC_NEW(double, program->stream_count);
    g_autofree double *last_ends_s = FC_NEW(double, program->stream_count);
    for (int32_t i = 0; i < FC_LEN(program->ops); i++) {
        const FcOp *op = fc_program_op(program, i);
        starts_s[i] = (op->joins_previous ? last_starts_s : last_ends_s)[op->stream];
        for (int32_t j = op->first_cause; j < op->first_cause + op->cause_count; j++) {
            const int32_t cause = g_array_index(program->causes, int32_t, j);
            starts_s[i] = MAX(starts_s[i], starts_s[cause] + MAX(fc_program_op(program, cause)->duration_s, 0));
        }
        last_starts_s[op->stream] = starts_s[i];
        last_ends_s[op->stream] = MAX(last_ends_s[op->stream], starts_s[i] + MAX(op->duration_s, 0));
    }
    return starts_s;
}

static gint by_time(gconstpointer a, gconstpointer b)
{
    return FC_COMPARE(((const Change *)a)->time_s, ((const Change *)b)->time_s);
}

/* Traffic that keeps its recorded time costs nothing in a replay, so what it cost stays in the kernels' times.
 */
static GArray *list_changes(const FcWorkload *workload, const FcRankProgram *program, const double *starts_s,
                            const FcOverlapModel *overlap)
{
    GArray *changes = FC_ARRAY_OF(Change);
    for (int32_t i = 0; i < FC_LEN(program->ops); i++) {
        const FcOp *op = fc_program_op(program, i);
        if (!fc_op_is_call(op) || op->duration_s <= 0)
            continue;
        const double blocks = op->recorded_blocks > 0 ? op->recorded_blocks : overlap->recorded_blocks;
        /* Whole numbers leave no rounding error when they are taken back. */
        const double bytes_per_s = round(fc_call_memory_bytes(overlap, workload, op) / op->duration_s);
        const Change ends[] = {
            {starts_s[i], fc_blocks_kind_of(op), blocks, .memory_bytes_per_s = bytes_per_s},
            {starts_s[i] + op->duration_s, fc_blocks_kind_of(op), -blocks, .memory_bytes_per_s = -bytes_per_s}};
        g_array_append_vals(changes, ends, G_N_ELEMENTS(ends));
    }
    g_array_sort(changes, by_time);
    return changes;
}

static double lost_after_s(const Change *change, FcKernelBound bound, double time_s)
{
    return change->lost_s[bound] + change->lost_share[bound] * (time_s - change->time_s);
}

static void add_up_losses(GArray *changes, const FcOverlapModel *overlap, const FcGpuModel *gpu)
{
    FcCallLoad load = {0};
    for (int32_t i = 0; i < FC_LEN(changes); i++) {
        Change *change = &FC_ITEMS(changes, Change)[i];
        for (FcKernelBound bound = 0; i > 0 && bound <= FC_BOUND_BY_MEMORY; bound++)
            change->lost_s[bound] = lost_after_s(change - 1, bound, change->time_s);
        load.blocks[change->kind] += change->blocks;
        load.memory_bytes_per_s += change->memory_bytes_per_s;
        const FcStretch stretch = fc_overlap_stretch(overlap, gpu->sm_count, gpu->memory_bytes_per_s, &load);
        change->lost_share[FC_BOUND_BY_ARITHMETIC] = 1 - 1 / stretch.arithmetic;
        change->lost_share[FC_BOUND_BY_MEMORY] = 1 - 1 / stretch.memory;
    }
}

static double lost_by_s(const GArray *changes, FcKernelBound bound, double time_s)
{
    int32_t past = 0;
    for (int32_t high = FC_LEN(changes); past < high;) {
        const int32_t middle = past + (high - past) / 2;
        if (FC_ITEMS(changes, Change)[middle].time_s <= time_s)
            past = middle + 1;
        else
            high = middle;
    }
    return past > 0 ? lost_after_s(&FC_ITEMS(changes, Change)[past - 1], bound, time_s) : 0;
}

void fc_workload_remove_interference(FcWorkload *workload, const FcModel *model, const FcGpuModel *target)
{
    if (!workload->has_recorded_kernels)
        return;
    workload->has_recorded_kernels = false;
    const FcOverlapModel *overlap = fc_model_overlap(model);
    const FcGpuModel *source = workload->recorded_gpu ? fc_gpu_named(model, workload->recorded_gpu) : NULL;
    g_autoptr(GHashTable) bounds = fc_kernel_bounds_new();
    for (int32_t p = 0; p < FC_LEN(workload->programs); p++) {
        const FcRankProgram *program = fc_workload_edit_program(workload, p);
        g_autofree double *starts_s = recorded_starts(program);
        g_autoptr(GArray) changes = list_changes(workload, program, starts_s, overlap);
        add_up_losses(changes, overlap, source ? source : target);
        for (int32_t i = 0; i < FC_LEN(program->ops); i++) {
            FcOp *op = fc_program_op(program, i);
            if (op->kind != FC_OP_COMPUTE)
                continue;
            const FcKernelBound bound = fc_kernel_bound(bounds, op->name);
            op->memory_share = bound == FC_BOUND_BY_MEMORY ? 1 : 0;
            op->uses_copy_engines = bound == FC_BOUND_BY_HOST;
            if (op->uses_copy_engines)
                continue;
            const double lost_s = lost_by_s(changes, bound, starts_s[i] + op->duration_s) -
                                  lost_by_s(changes, bound, starts_s[i]);
            op->duration_s = MAX(op->duration_s - lost_s, 0);
        }
    }
}
