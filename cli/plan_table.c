#include "cli/plan_table.h"

#include "base/units.h"
#include "cli/result.h"
#include "cli/table.h"

static const FcColumn columns[] = {
    {"size", "", "bytes", false},
    {"algo", "", "algo", true},
    {"proto", "", "proto", true},
    {"ch", "", "channels", false},
    {"time", "(us)", "time_us", false},
    {"busbw", "(GB/s)", "busbw_gbs", false},
    {"NCCL's", "algo", "nccl_algo", true},
    {"", "proto", "nccl_proto", true},
    {"", "ch", "nccl_channels", false},
    {"time", "(us)", "nccl_time_us", false},
    {"gain", "", "gain", false},
    {"", "", "tie", true},
    {"limited by", "", "bottleneck", true},
};

static double gain_of(const FcVerdict *verdict)
{
    return verdict->best.prediction.time_s > 0
               ? verdict->nccl.prediction.time_s / verdict->best.prediction.time_s
               : 1;
}

static void add_choice(FcTable *table, const FcResult *result)
{
    fc_table_add(table, "%s", result->algorithm);
    fc_table_add(table, "%s", result->protocol);
    fc_table_add(table, "%d", result->channels);
    fc_table_add(table, "%.2f", result->time_us);
}

static void add_verdict(FcInvocation *invocation, FcTable *table, const FcPlanner *planner,
                        const FcVerdict *verdict)
{
    const bool is_csv = invocation->format == FC_FORMAT_CSV;
    g_auto(FcResult) best = fc_result_of(planner, &verdict->best);
    g_auto(FcResult) nccl = fc_result_of(planner, &verdict->nccl);
    if (is_csv)
        fc_table_add(table, "%" PRId64, verdict->bytes);
    else
        fc_table_add(table, "%s", fc_format_bytes(verdict->bytes).text);
    add_choice(table, &best);
    fc_table_add(table, "%.2f", best.busbw_gbs);
    add_choice(table, &nccl);
    fc_table_add(table, "%.2f%s", gain_of(verdict), is_csv ? "" : "x");
    fc_table_add(table, "%s", verdict->is_tie ? (is_csv ? "true" : "tie") : (is_csv ? "false" : ""));
    fc_table_add(table, "%s", best.bottleneck);

    json_object_update_new(fc_results_add(invocation, planner, &verdict->best),
                           json_pack("{s:{s:s, s:s, s:i, s:f}, s:f, s:b}", "nccl", "algo", nccl.algorithm,
                                     "proto", nccl.protocol, "channels", nccl.channels, "time_us", nccl.time_us,
                                     "gain", gain_of(verdict), "tie", verdict->is_tie));
}

/* Reports sizes that share an algorithm and protocol. */
static void report_range(FcInvocation *invocation, const FcVerdict *first, const FcVerdict *last)
{
    int32_t fewest = FC_MOST_CHANNELS;
    int32_t most = 1;
    double gain = 0;
    bool is_tie = true;
    bool is_packed = false;
    for (const FcVerdict *verdict = first; verdict <= last; verdict++) {
        fewest = MIN(fewest, verdict->best.schedule.channels);
        most = MAX(most, verdict->best.schedule.channels);
        gain = MAX(gain, gain_of(verdict));
        is_tie &= verdict->is_tie;
        is_packed |= verdict->best.recipe.order == FC_ORDER_PACKED;
    }
    const char *algorithm = fc_algorithm_names[first->best.recipe.algorithm];
    const char *protocol = fc_protocol_names[first->best.recipe.protocol];
    g_autofree char *sizes = first->bytes == last->bytes
                                 ? g_strdup(fc_format_bytes(first->bytes).text)
                                 : g_strdup_printf("%s to %s", fc_format_bytes(first->bytes).text,
                                                   fc_format_bytes(last->bytes).text);
    g_autofree char *channels =
        fewest == most ? g_strdup_printf("%d", most) : g_strdup_printf("%d to %d", fewest, most);
    g_autofree char *verdict = is_tie ? g_strdup("a tie with NCCL's choice")
                                      : g_strdup_printf("up to %.2fx the speed of NCCL's choice", gain);
    fc_print_line(invocation, "#   %-19s %s %s, %s channel%s%s: %s", sizes, algorithm, protocol, channels,
                  most == 1 ? "" : "s", is_packed ? ", nodes in fabric order" : "", verdict);
    json_array_append_new(json_object_get(invocation->json, "ranges"),
                          json_pack("{s:I, s:I, s:s, s:s}", "min_bytes", (json_int_t)first->bytes, "max_bytes",
                                    (json_int_t)last->bytes, "algo", algorithm, "proto", protocol));
}

static gint compare_sizes(gconstpointer a, gconstpointer b)
{
    return (((const FcVerdict *)a)->bytes > ((const FcVerdict *)b)->bytes) -
           (((const FcVerdict *)a)->bytes < ((const FcVerdict *)b)->bytes);
}

static void report_ranges(FcInvocation *invocation, const FcVerdict *verdicts, int32_t count)
{
    g_autoptr(GArray) list = g_array_append_vals(FC_ARRAY_OF(FcVerdict), verdicts, (guint)count);
    g_array_sort(list, compare_sizes);
    const FcVerdict *sorted = FC_ITEMS(list, FcVerdict);
    json_object_set_new(invocation->json, "ranges", json_array());
    fc_print_line(invocation, "#");
    fc_print_line(invocation, "# By size:");
    for (int32_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && sorted[end].best.recipe.algorithm == sorted[first].best.recipe.algorithm &&
               sorted[end].best.recipe.protocol == sorted[first].best.recipe.protocol)
            end++;
        report_range(invocation, &sorted[first], &sorted[end - 1]);
    }
}

static void report_refusals(FcInvocation *invocation, const FcPlanner *planner)
{
    json_t *refusals = json_object();
    json_object_set_new(invocation->json, "cannot_run", refusals);
    for (int32_t i = 0; i < FC_ALGORITHM_COUNT; i++) {
        if (!planner->refusals[i] || !(fc_algorithms[i]->collectives & FC_BIT(planner->collective)))
            continue;
        if (json_object_size(refusals) == 0)
            fc_print_line(invocation, "# Not considered:");
        json_object_set_new(refusals, fc_algorithm_names[i], fc_json_text(planner->refusals[i]->message));
        fc_print_line(invocation, "#   %-19s %s", fc_algorithm_names[i], planner->refusals[i]->message);
    }
}

bool fc_plan_report(FcInvocation *invocation, const FcSite *site, const FcRequest *request,
                    FcFindings *findings, GError **error)
{
    findings->verdicts = fc_request_search(request, error);
    if (!findings->verdicts)
        return false;
    const int32_t count = FC_LEN(request->sizes);
    findings->entries = fc_plan_entries(request->planner, findings->verdicts, count);

    g_autoptr(FcTable) table = fc_table_new(columns, FC_COUNT(columns));
    fc_results_begin(invocation, site, request, "Cheapest schedules for");
    for (int32_t i = 0; i < count; i++)
        add_verdict(invocation, table, request->planner, &findings->verdicts[i]);
    fc_table_print(table, invocation);
    report_ranges(invocation, findings->verdicts, count);
    report_refusals(invocation, request->planner);
    return true;
}

void fc_findings_clear(FcFindings *findings)
{
    g_free(findings->verdicts);
    g_clear_pointer(&findings->entries, g_array_unref);
}
