#include "cli/replay_report.h"

#include <math.h>

#include "base/units.h"
#include "cli/result.h"
#include "cli/table.h"

enum {
    MAX_COSTS = 8
};

static double percent(double part_s, const FcStepTime *result)
{
    return result->step_s > 0 ? 100 * part_s / result->step_s : 0;
}

static void print_part(FcInvocation *invocation, const char *name, double part_s, const FcStepTime *result)
{
    if (part_s > 0)
        fc_print_line(invocation, "  %-24s %12.6f s %6.1f%%", name, part_s, percent(part_s, result));
}

static void report_parts(FcInvocation *invocation, const FcStepTime *result, json_t *fields)
{
    json_t *by_dimension = json_object();
    print_part(invocation, "compute", result->compute_s, result);
    for (int32_t i = 1; i <= FC_DIMENSION_COUNT; i++) {
        const int32_t dimension = i % FC_DIMENSION_COUNT;
        g_autofree char *name = g_strdup_printf("exposed %s traffic", fc_dimension_names[dimension]);
        print_part(invocation, name, result->exposed_s[dimension], result);
        json_object_set_new(by_dimension, fc_dimension_names[dimension],
                            json_real(result->exposed_s[dimension]));
    }
    print_part(invocation, "pipeline bubble", result->bubble_s, result);
    print_part(invocation, "idle", result->idle_s, result);
    json_object_update_new(fields, json_pack("{s:f, s:f, s:o, s:f, s:f, s:f}", "compute_s", result->compute_s,
                                             "exposed_comm_s", fc_step_exposed_s(result), "exposed_s",
                                             by_dimension, "bubble_s", result->bubble_s, "idle_s",
                                             result->idle_s, "unsized_s", result->opaque_s));
}

static void report_baselines(FcInvocation *invocation, const char *field, const char *words, double other_s,
                             const FcStepTime *result, json_t *fields)
{
    json_object_set_new(fields, field, fc_json_real_if(other_s > 0, other_s));
    if (other_s > 0)
        fc_print_line(invocation, "%-26s %12.6f s   this step takes %.3f times that", words, other_s,
                      result->step_s / other_s);
}

static void report_costs(FcInvocation *invocation, const FcWorkload *workload, const FcStepTime *result,
                         json_t *fields)
{
    json_t *list = json_array();
    json_object_set_new(fields, "costliest", list);
    if (result->costs->len > 0)
        fc_print_heading(invocation, "%s", "Costliest calls, hidden or not, where they took longest:");
    for (int32_t i = 0; i < MIN(FC_LEN(result->costs), MAX_COSTS); i++) {
        const FcCallCost *cost = &FC_ITEMS(result->costs, FcCallCost)[i];
        const FcProcessGroups *process_groups = fc_workload_process_groups(workload, cost->process_groups);
        const char *name = cost->collective == FC_SENDRECV ? "send" : fc_collective_names[cost->collective];
        fc_print_line(invocation, "  %12.6f s  %d x %s of %s on %s (%d ranks)", cost->time_s, cost->calls, name,
                      fc_format_bytes(cost->bytes).text, process_groups->name, process_groups->size);
        json_array_append_new(list, json_pack("{s:s, s:o, s:i, s:I, s:i, s:f}", "collective", name, "group",
                                              fc_json_text(process_groups->name), "group_size",
                                              process_groups->size, "bytes", (json_int_t)cost->bytes, "calls",
                                              cost->calls, "time_s", cost->time_s));
    }
}

static void report_links(FcInvocation *invocation, const FcCluster *cluster, const FcStepTime *result,
                         json_t *fields)
{
    json_t *list = json_array();
    json_object_set_new(fields, "busiest_links", list);
    json_object_set_new(fields, "tier_load", fc_tier_loads_json(&result->loads.with_others, 1));
    if (result->loads.links.busy_count > 0)
        fc_print_heading(invocation, "%s", "Busiest links:");
    for (const FcBusyLink *busy = result->loads.links.busiest;
         busy < result->loads.links.busiest + result->loads.links.busy_count; busy++) {
        g_autofree char *name = fc_cluster_link_name(cluster, busy->link);
        g_autofree char *others =
            busy->alike > 1 ? g_strdup_printf(", and %d as busy", busy->alike - 1) : g_strdup("");
        fc_print_line(invocation, "  %5.1f%% busy  %s%s", percent(busy->busy_s, result), name, others);
        json_array_append_new(list,
                              json_pack("{s:o, s:f}", "link", fc_json_text(name), "busy_s", busy->busy_s));
    }
}

static int64_t collectives_of(const FcWorkload *workload, const FcStepTime *result)
{
    int64_t calls = 0;
    for (int32_t i = 0; workload->ranks_read == 0 && i < FC_LEN(result->tracks); i++) {
        const FcTrack *track = &FC_ITEMS(result->tracks, FcTrack)[i];
        for (int32_t op = 0; op < FC_LEN(track->program->ops); op++)
            calls += fc_program_op(track->program, op)->kind == FC_OP_COLLECTIVE ? track->ranks : 0;
    }
    return workload->ranks_read > 0 ? workload->collectives_read : calls;
}

static void report_time(FcInvocation *invocation, const FcWorkload *workload, const FcJob *job,
                        const FcStepTime *result, json_t *fields)
{
    const FcStepRange range = job ? fc_step_range(workload, job, result) : (FcStepRange){0};
    g_autofree char *words = g_strdup_printf("   likely %.3g to %.3g s", range.low_s, range.high_s);
    fc_print_line(invocation, "%-26s %12.6f s%s", "step", result->step_s, job ? words : "");
    json_object_update_new(fields, json_pack("{s:o, s:o, s:o, s:o}", "low_s", fc_json_real_if(job, range.low_s),
                                             "high_s", fc_json_real_if(job, range.high_s), "traffic_error_s",
                                             fc_json_real_if(job, range.traffic_error_s), "compute_error_s",
                                             fc_json_real_if(job, range.compute_error_s)));
}

void fc_report_misfit(FcInvocation *invocation, const FcWorkload *workload)
{
    if (fc_workload_fits(workload))
        return;
    fc_print_line(invocation,
                  "# %s does not fit in GPU memory: it needs %.1f GiB of %.0f, so this step cannot run.",
                  workload->name, workload->memory_bytes / FC_GIB, workload->capacity_bytes / FC_GIB);
    fc_print_line(
        invocation,
        "# Raise --tp, --pp or --zero, lower --micro-batch, or --recompute more; --layouts lists what fits.");
}

static void report_size(FcInvocation *invocation, const FcWorkload *workload, const FcJob *job, json_t *fields)
{
    const bool has_model = workload->sequence > 0;
    const int64_t batch = has_model ? llround(workload->tokens / workload->sequence) : 0;
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "%s on %d rank%s", workload->name, workload->rank_count,
                    workload->rank_count == 1 ? "" : "s");
    if (job && workload->rank_count < job->rank_count)
        g_string_append_printf(line, ", the first of the job's %d", job->rank_count);
    if (has_model)
        g_string_append_printf(line, ", in steps of %" PRId64 " x %d tokens", batch, workload->sequence);
    fc_print_heading(invocation, "%s", line->str);
    json_object_update_new(
        fields, json_pack("{s:o, s:o, s:o, s:o, s:o, s:b}", "global_batch",
                          has_model ? json_integer(batch) : json_null(), "seq",
                          has_model ? json_integer(workload->sequence) : json_null(), "memory_bytes",
                          fc_json_real_if(workload->memory_bytes > 0, workload->memory_bytes), "capacity_bytes",
                          fc_json_real_if(workload->capacity_bytes > 0, workload->capacity_bytes), "fits",
                          workload->capacity_bytes > 0 ? json_boolean(fc_workload_fits(workload)) : json_null(),
                          "computes", fc_workload_computes(workload)));
}

static void report_copies(FcInvocation *invocation, int32_t copies, double slowest_s, json_t *fields)
{
    json_object_update_new(fields, json_pack("{s:i, s:f}", "copies", copies, "slowest_copy_s", slowest_s));
    g_autofree char *words = g_strdup_printf("slowest of %d copies", copies);
    if (copies > 1)
        fc_print_line(invocation, "%-26s %12.6f s   the step above is their mean", words, slowest_s);
}

/* Of a workload that is one call of all its ranks. */
static void report_bandwidth(FcInvocation *invocation, const FcWorkload *workload, double step_s,
                             json_t *fields)
{
    const FcRankProgram *program = workload->programs->len == 1 ? fc_workload_program(workload, 0) : NULL;
    const FcOp *call = program && program->ops->len == 1 ? fc_program_op(program, 0) : NULL;
    const bool is_one_call =
        call && call->kind == FC_OP_COLLECTIVE && step_s > 0 &&
        fc_workload_process_groups(workload, call->process_groups)->size == workload->rank_count;
    const double gbs = is_one_call ? (double)call->bytes / step_s / FC_GBS *
                                         fc_collective_bus_factor(call->collective, workload->rank_count)
                                   : 0;
    json_object_set_new(fields, "busbw_gbs", fc_json_real_if(is_one_call, gbs));
    if (is_one_call)
        fc_print_line(invocation, "%-26s %12.2f GB/s", "bus bandwidth", gbs);
}

json_t *fc_report_step(FcInvocation *invocation, const FcTenants *tenants, int32_t original,
                       const FcStepTime *results, const FcBaselines *baselines)
{
    const FcWorkload *workload = tenants->workloads->pdata[original];
    const FcJob *job = tenants->jobs->pdata[original];
    const FcStepTime mean = fc_tenants_mean_step(tenants, results, original);
    const FcStepTime *result = &mean;
    const FcCluster *cluster = job ? job->cluster : NULL;
    const double mfu = fc_step_mfu(workload, result);
    const double tflops = workload->model_flops / workload->rank_count / result->step_s / 1e12;
    json_t *fields =
        json_pack("{s:o, s:i, s:I, s:f, s:o, s:o, s:o}", "name", fc_json_text(workload->name), "ranks",
                  workload->rank_count, "collectives", (json_int_t)collectives_of(workload, result), "step_s",
                  result->step_s, "mfu", fc_json_real_if(true, mfu), "tflops_per_gpu",
                  fc_json_real_if(tflops > 0, tflops), "tokens_per_s",
                  fc_json_real_if(workload->tokens > 0, workload->tokens / result->step_s));
    report_size(invocation, workload, job, fields);
    report_time(invocation, workload, job, result, fields);
    report_parts(invocation, result, fields);
    report_bandwidth(invocation, workload, result->step_s, fields);
    report_copies(invocation, fc_tenants_count(tenants, original),
                  fc_tenants_slowest_step_s(tenants, results, original), fields);
    report_baselines(invocation, "recorded_s", "as recorded", workload->recorded_span_s, result, fields);
    report_baselines(invocation, "alone_s", "alone", baselines->alone_s, result, fields);
    report_baselines(invocation, "nccl_step_s", "with NCCL's schedules", baselines->nccl_s, result, fields);
    report_baselines(invocation, "healthy_step_s", "without the late faults", baselines->healthy_s, result,
                     fields);
    json_object_set_new(fields, "slowdown",
                        fc_json_real_if(baselines->alone_s > 0, result->step_s / baselines->alone_s));
    if (isfinite(mfu))
        fc_print_line(invocation,
                      "MFU %.1f%%, %.0f TFLOP/s a GPU, %.0f tokens a second, %.1f GiB on the fullest GPU",
                      100 * mfu, tflops, workload->tokens / result->step_s, workload->memory_bytes / FC_GIB);
    if (result->opaque_s > 0 && cluster)
        fc_warn(invocation->warnings,
                "%s: communication of %.6f s, hidden or not, is %.1f%% of the step and could not be sized or "
                "matched; it keeps its recorded time on any cluster",
                workload->name, result->opaque_s, percent(result->opaque_s, result));
    report_costs(invocation, workload, result, fields);
    report_links(invocation, cluster, result, fields);
    return fields;
}

void fc_report_steps_as_csv(FcInvocation *invocation, const json_t *steps)
{
    static const char *const names[] = {"name",         "ranks",  "step_s", "compute_s",    "exposed_comm_s",
                                        "bubble_s",     "idle_s", "mfu",    "tokens_per_s", "slowdown",
                                        "memory_bytes", "fits",   "copies"};
    FcColumn columns[G_N_ELEMENTS(names)];
    for (int32_t i = 0; i < FC_COUNT(names); i++)
        columns[i] = (FcColumn){names[i], "", names[i], i == 0};
    g_autoptr(FcTable) table = fc_table_new(columns, FC_COUNT(columns));
    for (size_t row = 0; row < json_array_size(steps); row++) {
        for (int32_t i = 0; i < FC_COUNT(names); i++) {
            const json_t *value = json_object_get(json_array_get(steps, row), names[i]);
            if (json_is_number(value))
                fc_table_add(table, "%.9g", json_number_value(value));
            else if (json_is_boolean(value))
                fc_table_add(table, "%s", json_is_true(value) ? "true" : "false");
            else
                fc_table_add(table, "%s", json_is_string(value) ? json_string_value(value) : "");
        }
    }
    fc_table_print(table, invocation);
}
