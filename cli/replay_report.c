#include "cli/replay_report.h"

#include <math.h>

#include "base/units.h"
#include "cli/result.h"
#include "cli/table.h"

enum {
    MOST_COSTS = 8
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
    json_t *by_use = json_object();
    print_part(invocation, "compute", result->compute_s, result);
    for (int32_t i = 1; i <= FC_USE_COUNT; i++) {
        const int32_t use = i % FC_USE_COUNT;
        g_autofree char *name = g_strdup_printf("exposed %s traffic", fc_use_names[use]);
        print_part(invocation, name, result->exposed_s[use], result);
        json_object_set_new(by_use, fc_use_names[use], json_real(result->exposed_s[use]));
    }
    print_part(invocation, "pipeline bubble", result->bubble_s, result);
    print_part(invocation, "idle", result->idle_s, result);
    json_object_update_new(fields, json_pack("{s:f, s:f, s:o, s:f, s:f, s:f}", "compute_s", result->compute_s,
                                             "exposed_comm_s", fc_step_exposed_s(result), "exposed_s", by_use,
                                             "bubble_s", result->bubble_s, "idle_s", result->idle_s,
                                             "unsized_s", result->opaque_s));
}

static void report_otherwise(FcInvocation *invocation, const char *field, const char *words, double other_s,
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
    for (int32_t i = 0; i < MIN(FC_LEN(result->costs), MOST_COSTS); i++) {
        const FcCallCost *cost = &FC_ITEMS(result->costs, FcCallCost)[i];
        const FcFamily *family = fc_workload_family(workload, cost->family);
        const char *name = cost->collective == FC_SENDRECV ? "send" : fc_collective_names[cost->collective];
        fc_print_line(invocation, "  %12.6f s  %d x %s of %s on %s (%d ranks)", cost->time_s, cost->calls, name,
                      fc_format_bytes(cost->bytes).text, family->name, family->size);
        json_array_append_new(list,
                              json_pack("{s:s, s:o, s:i, s:I, s:i, s:f}", "collective", name, "group",
                                        fc_json_text(family->name), "group_size", family->size, "bytes",
                                        (json_int_t)cost->bytes, "calls", cost->calls, "time_s", cost->time_s));
    }
}

static void report_links(FcInvocation *invocation, const FcCluster *cluster, const FcStepTime *result,
                         json_t *fields)
{
    json_t *list = json_array();
    json_object_set_new(fields, "busiest_links", list);
    json_object_set_new(fields, "tier_load", fc_tier_loads_json(&result->loads.tiers, result->step_s));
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

json_t *fc_report_step(FcInvocation *invocation, const FcWorkload *workload, const FcJob *job,
                       const FcStepTime *result, const FcOtherwise *otherwise)
{
    const FcCluster *cluster = job ? job->cluster : NULL;
    const double mfu = fc_step_mfu(workload, result);
    const double tflops = workload->model_flops / workload->rank_count / result->step_s / 1e12;
    json_t *fields =
        json_pack("{s:o, s:i, s:I, s:f, s:o, s:o, s:o, s:o}", "name", fc_json_text(workload->name), "ranks",
                  workload->rank_count, "collectives", (json_int_t)collectives_of(workload, result), "step_s",
                  result->step_s, "mfu", fc_json_real_if(true, mfu), "tflops_per_gpu",
                  fc_json_real_if(tflops > 0, tflops), "tokens_per_s",
                  fc_json_real_if(workload->tokens > 0, workload->tokens / result->step_s), "memory_bytes",
                  fc_json_real_if(workload->memory_bytes > 0, workload->memory_bytes));
    fc_print_line(invocation, "%s", "");
    fc_print_line(invocation, "%s on %d rank%s", workload->name, workload->rank_count,
                  workload->rank_count == 1 ? "" : "s");
    report_time(invocation, workload, job, result, fields);
    report_parts(invocation, result, fields);
    report_otherwise(invocation, "recorded_s", "as recorded", workload->recorded_span_s, result, fields);
    report_otherwise(invocation, "alone_s", "alone", otherwise->alone_s, result, fields);
    report_otherwise(invocation, "nccl_step_s", "with NCCL's schedules", otherwise->nccl_s, result, fields);
    report_otherwise(invocation, "healthy_step_s", "without the late faults", otherwise->healthy_s, result,
                     fields);
    json_object_set_new(fields, "slowdown",
                        fc_json_real_if(otherwise->alone_s > 0, result->step_s / otherwise->alone_s));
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
    static const char *const names[] = {"name",     "ranks",  "step_s", "compute_s",    "exposed_comm_s",
                                        "bubble_s", "idle_s", "mfu",    "tokens_per_s", "slowdown"};
    FcColumn columns[G_N_ELEMENTS(names)];
    for (int32_t i = 0; i < FC_COUNT(names); i++)
        columns[i] = (FcColumn){names[i], "", names[i], i == 0};
    g_autoptr(FcTable) table = fc_table_new(columns, FC_COUNT(columns));
    for (size_t row = 0; row < json_array_size(steps); row++) {
        for (int32_t i = 0; i < FC_COUNT(names); i++) {
            const json_t *value = json_object_get(json_array_get(steps, row), names[i]);
            if (json_is_number(value))
                fc_table_add(table, "%.9g", json_number_value(value));
            else
                fc_table_add(table, "%s", json_is_string(value) ? json_string_value(value) : "");
        }
    }
    fc_table_print(table, invocation);
}
