#include "cli/plan_table.h"

#include "base/units.h"
#include "cli/result.h"
#include "cli/table.h"
#include "planner/search/lower_bound.h"
#include "planner/search/ranges.h"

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
    {"over", "bound", "over_bound", false},
    {"runs on", "", "runs_on", true},
    {"built as", "", "built_as", true},
};

static const char *const runner_names[] = {
    [FC_RUNNER_NCCL] = "nccl", [FC_RUNNER_MSCCL] = "msccl", [FC_RUNNER_FABRICAST] = "fabricast"};

static void add_choice(FcTable *table, const FcResult *result)
{
    fc_table_add(table, "%s", result->algorithm);
    fc_table_add(table, "%s", result->protocol);
    fc_table_add(table, "%d", result->channels);
    fc_table_add(table, "%.2f", result->time_us);
}

static void add_verdict(FcInvocation *invocation, FcTable *table, FcPlanner *planner, const FcLowerBound *floor,
                        const FcSearchResult *verdict)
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
    fc_table_add(table, "%.2f%s", fc_search_result_gain(verdict), is_csv ? "" : "x");
    fc_table_add(table, "%s", verdict->is_tie ? (is_csv ? "true" : "tie") : (is_csv ? "false" : ""));
    fc_table_add(table, "%s", best.bottleneck);
    const double floor_s = fc_lower_bound_s(floor, verdict->bytes);
    const double over_bound = floor_s > 0 ? verdict->best.prediction.time_s / floor_s : 1;
    const char *runner = runner_names[fc_runner_of(planner, &verdict->best.recipe, &verdict->nccl.recipe)];
    g_autofree char *details = fc_recipe_details(&verdict->best.recipe);
    fc_table_add(table, "%.2f%s", over_bound, is_csv ? "" : "x");
    fc_table_add(table, "%s", runner);
    fc_table_add(table, "%s", details);

    json_object_update_new(fc_results_add(invocation, planner, &verdict->best),
                           json_pack("{s:{s:s, s:s, s:i, s:f}, s:f, s:b, s:f, s:f, s:s}", "nccl", "algo",
                                     nccl.algorithm, "proto", nccl.protocol, "channels", nccl.channels,
                                     "time_us", nccl.time_us, "gain", fc_search_result_gain(verdict), "tie",
                                     verdict->is_tie, "bound_us", floor_s / FC_US, "over_bound", over_bound,
                                     "runs_on", runner));
}

/* Reports sizes that share an algorithm and protocol. */
static void report_range(FcInvocation *invocation, const FcPlanEntry *first, const FcPlanEntry *last,
                         bool is_last)
{
    int32_t fewest = FC_MAX_CHANNELS;
    int32_t max = 1;
    double gain = 0;
    bool is_tie = true;
    bool is_packed = false;
    for (const FcPlanEntry *entry = first; entry <= last; entry++) {
        fewest = MIN(fewest, entry->recipe.channels);
        max = MAX(max, entry->recipe.channels);
        gain = MAX(gain, entry->gain);
        is_tie &= entry->is_tie;
        is_packed |= entry->recipe.order == FC_ORDER_PACKED;
    }
    const char *algorithm = fc_algorithm_name(first->recipe.algorithm);
    const char *protocol = fc_protocol_names[first->recipe.protocol];
    g_autofree char *sizes =
        first->min_bytes == last->max_bytes
            ? g_strdup(fc_format_bytes(first->min_bytes).text)
            : g_strdup_printf("%s to %s%s", fc_format_bytes(first->min_bytes).text, is_last ? "" : "under ",
                              fc_format_bytes(last->max_bytes + !is_last).text);
    g_autofree char *channels =
        fewest == max ? g_strdup_printf("%d", max) : g_strdup_printf("%d to %d", fewest, max);
    g_autofree char *verdict = is_tie ? g_strdup("a tie with NCCL's choice")
                                      : g_strdup_printf("up to %.2fx the speed of NCCL's choice", gain);
    fc_print_line(invocation, "#   %-28s %s %s, %s channel%s%s: %s", sizes, algorithm, protocol, channels,
                  max == 1 ? "" : "s", is_packed ? ", nodes in fabric order" : "", verdict);
    json_array_append_new(json_object_get(invocation->json, "ranges"),
                          json_pack("{s:I, s:I, s:s, s:s}", "min_bytes", (json_int_t)first->min_bytes,
                                    "max_bytes", (json_int_t)last->max_bytes, "algo", algorithm, "proto",
                                    protocol));
}

static void report_ranges(FcInvocation *invocation, const GArray *list)
{
    const FcPlanEntry *entries = FC_ITEMS(list, FcPlanEntry);
    json_object_set_new(invocation->json, "ranges", json_array());
    fc_print_line(invocation, "#");
    fc_print_line(invocation, "# By size:");
    for (int32_t first = 0, end = 1; first < FC_LEN(list); first = end++) {
        while (end < FC_LEN(list) && entries[end].recipe.algorithm == entries[first].recipe.algorithm &&
               entries[end].recipe.protocol == entries[first].recipe.protocol)
            end++;
        report_range(invocation, &entries[first], &entries[end - 1], end == FC_LEN(list));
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
        json_object_set_new(refusals, fc_algorithm_name((FcAlgorithmId)i),
                            fc_json_text(planner->refusals[i]->message));
        fc_print_line(invocation, "#   %-28s %s", fc_algorithm_name((FcAlgorithmId)i),
                      planner->refusals[i]->message);
    }
}

bool fc_plan_report(FcInvocation *invocation, const FcScenario *scenario, const FcRequest *request,
                    FcPlanReport *findings, GError **error)
{
    findings->verdicts = fc_request_verdicts(request);
    findings->entries = fc_plan_ranges(request->planner, &request->search, request->wants_every_size,
                                       findings->verdicts, FC_LEN(request->sizes), error);
    if (!findings->entries)
        return false;
    const int32_t count = FC_LEN(request->sizes);
    fc_request_warn_of_untried(request, findings->verdicts, invocation->warnings);
    const FcLowerBound floor = fc_lower_bound_of(scenario->job, request->planner->collective);
    g_autoptr(FcTable) table = fc_table_new(columns, FC_COUNT(columns));
    fc_results_begin(invocation, scenario, request, "Cheapest schedules for");
    for (int32_t i = 0; i < count; i++)
        add_verdict(invocation, table, request->planner, &floor, &findings->verdicts[i]);
    fc_table_print(table, invocation);
    report_ranges(invocation, findings->entries);
    report_refusals(invocation, request->planner);
    return true;
}

void fc_plan_report_clear(FcPlanReport *findings)
{
    g_free(findings->verdicts);
    g_clear_pointer(&findings->entries, g_array_unref);
}
