#include "base/units.h"
#include "cli/acceptance.h"
#include "cli/charts.h"
#include "cli/result.h"
#include "cli/table.h"
#include "planner/split.h"

/* The last three are for --explain. */
static const FcColumn columns[] = {
    {"size", "(B)", "bytes", false},
    {"time", "(us)", "time_us", false},
    {"algbw", "(GB/s)", "algbw_gbs", false},
    {"busbw", "(GB/s)", "busbw_gbs", false},
    {"low", "(us)", "low_us", false},
    {"high", "(us)", "high_us", false},
    {"algo", "", "algo", true},
    {"proto", "", "proto", true},
    {"channels", "", "channels", false},
    {"limited by", "", "bottleneck", true},
    {"launch", "(us)", "launch_us", false},
    {"latency", "(us)", "latency_us", false},
    {"transfer", "(us)", "transfer_us", false},
};

enum {
    EXPLAINING_COLUMNS = 3
};

static void add_row(FcTable *table, const FcPlanner *planner, const FcOutcome *outcome)
{
    g_auto(FcResult) result = fc_result_of(planner, outcome);
    fc_table_add(table, "%" PRId64, outcome->bytes);
    const double figures[] = {result.time_us, result.algbw_gbs, result.busbw_gbs, result.low_us,
                              result.high_us};
    for (int32_t i = 0; i < FC_COUNT(figures); i++)
        fc_table_add(table, "%.2f", figures[i]);
    fc_table_add(table, "%s", result.algorithm);
    fc_table_add(table, "%s", result.protocol);
    fc_table_add(table, "%d", result.channels);
    fc_table_add(table, "%s", result.bottleneck);
    const double parts_s[] = {outcome->prediction.launch_s, outcome->prediction.latency_s,
                              outcome->prediction.transfer_s};
    for (int32_t i = 0; table->column_count == FC_COUNT(columns) && i < FC_COUNT(parts_s); i++)
        fc_table_add(table, "%.2f", parts_s[i] / FC_US);
}

static void explain(FcInvocation *invocation, const FcCluster *cluster, const FcOutcome *outcome)
{
    const FcPrediction *prediction = &outcome->prediction;
    fc_print_line(invocation, "#");
    fc_print_line(invocation, "# %s: %.2f us = launch %.2f + latency %.2f + transfer %.2f%s",
                  fc_format_bytes(outcome->bytes).text, prediction->time_s / FC_US,
                  prediction->launch_s / FC_US, prediction->latency_s / FC_US, prediction->transfer_s / FC_US,
                  prediction->busy_count > 0 ? ". Busiest links:" : ". No link carries anything.");
    for (int32_t i = 0; i < prediction->busy_count; i++) {
        const FcBusyLink *busy = &prediction->busiest[i];
        g_autofree char *name = fc_cluster_link_name(cluster, busy->link);
        g_autofree char *others =
            busy->alike > 1 ? g_strdup_printf(", and %d as busy", busy->alike - 1) : g_strdup("");
        fc_print_line(invocation, "#   %5.1f%% busy  %s (%.1f GB/s)%s", 100 * busy->busy_s / prediction->time_s,
                      name, cluster->link_bytes_per_s[busy->link] / FC_GBS, others);
    }
}

static void report(FcInvocation *invocation, const FcRequest *request, const FcPlanner *planner,
                   const FcOutcome *outcomes)
{
    const bool explains = fc_settings_find(invocation->options, "explain");
    const bool has_more_columns = explains && invocation->format == FC_FORMAT_CSV;
    g_autoptr(FcTable) table =
        fc_table_new(columns, FC_COUNT(columns) - (has_more_columns ? 0 : EXPLAINING_COLUMNS));
    for (int32_t i = 0; i < FC_LEN(request->sizes); i++) {
        add_row(table, planner, &outcomes[i]);
        fc_results_add(invocation, planner, &outcomes[i]);
    }
    fc_table_print(table, invocation);
    for (int32_t i = 0; explains && i < FC_LEN(request->sizes); i++)
        explain(invocation, planner->job->cluster, &outcomes[i]);
}

static bool explain_tiers(FcInvocation *invocation, const FcJob *job, const FcOutcome *outcome, GError **error)
{
    FcTierLoads loads;
    if (!fc_schedule_tier_loads(job, &outcome->schedule, &loads, error))
        return false;
    json_object_set_new(invocation->json, "tier_load", fc_tier_loads_json(&loads, outcome->prediction.time_s));
    return true;
}

static bool check_split_options(const FcInvocation *invocation, const FcRequest *request, GError **error)
{
    if (request->wants_best || fc_settings_find(invocation->options, "plan"))
        return fc_fail(error, "--split times NCCL's own choice in each group; leave out --plan, --levels, "
                              "--algo best and algorithms that NCCL lacks");
    if (request->search.engine != FC_ENGINE_FLOW)
        return fc_fail(error, "only the flow engine times groups that run at once; leave out --engine");
    return request->planner->gpus_a_thread == 1 ||
           fc_fail(
               error,
               "--split needs one GPU a process, since nccl-tests keeps a process in one group; leave out -g");
}

static void report_groups(FcInvocation *invocation, const FcSplit *split, const FcOutcome *outcomes,
                          const FcSplitDetail *details, int32_t count)
{
    const int32_t ranks = split->planner->job->rank_count;
    json_object_update_new(invocation->json,
                           json_pack("{s:i, s:i}", "groups", FC_LEN(split->groups), "group_ranks", ranks));
    for (int32_t i = 0; i < count; i++)
        json_object_set_new(json_array_get(json_object_get(invocation->json, "results"), (size_t)i),
                            "slowest_us", json_real(details[i].slowest_s / FC_US));
    const FcOutcome *last = &outcomes[count - 1];
    if (fc_settings_find(invocation->options, "explain"))
        json_object_set_new(invocation->json, "tier_load",
                            fc_tier_loads_json(&details[count - 1].tiers, details[count - 1].slowest_s));
    fc_print_line(invocation, "#");
    fc_print_line(invocation,
                  "# %d groups run at once. Times are the mean over all ranks, and bandwidths are those of one "
                  "group of %d.",
                  FC_LEN(split->groups), ranks);
    if (details[count - 1].slowest_s > 1.01 * last->prediction.time_s)
        fc_print_line(invocation, "# At %s the slowest group takes %.2f us.", fc_format_bytes(last->bytes).text,
                      details[count - 1].slowest_s / FC_US);
}

static bool run_groups(FcInvocation *invocation, const FcScenario *scenario, const FcRequest *request,
                       int32_t groups, GError **error)
{
    if (!check_split_options(invocation, request, error))
        return false;
    const int32_t count = FC_LEN(request->sizes);
    g_autoptr(FcSplit) split = fc_split_by_remainder(request->planner, groups, FC_AVERAGE_MEAN, error);
    g_autofree FcOutcome *outcomes = FC_NEW(FcOutcome, count);
    g_autofree FcSplitDetail *details = FC_NEW(FcSplitDetail, count);
    for (int32_t i = 0; i < count; i++)
        outcomes[i].bytes = g_array_index(request->sizes, int64_t, i);
    if (!split || !fc_split_predict(split, &request->search.limits, outcomes, count, details, error))
        return false;
    fc_results_begin(invocation, scenario, request, "Predicted");
    report(invocation, request, split->planner, outcomes);
    report_groups(invocation, split, outcomes, details, count);
    return fc_charts_of_sizes(invocation, error);
}

static bool run(FcInvocation *invocation, GError **error)
{
    if (fc_settings_find(invocation->options, "acceptance"))
        return fc_acceptance_write(invocation, error);
    g_autoptr(FcPlan) plan = NULL;
    g_auto(FcScenario) scenario = {0};
    g_auto(FcRequest) request = {0};
    int32_t groups = 1;
    if (!fc_request_open(&request, &scenario, &plan, invocation, error) ||
        !fc_settings_integer(invocation->options, "split", 1, scenario.job->rank_count, &groups, error))
        return false;
    if (groups > 1)
        return run_groups(invocation, &scenario, &request, groups, error);
    g_autofree FcOutcome *outcomes = fc_request_choose(&request, plan, invocation->warnings, error);
    if (!outcomes || (!request.wants_best && !fc_planner_predict(request.planner, request.search.engine,
                                                                 outcomes, FC_LEN(request.sizes), error)))
        return false;
    fc_results_begin(invocation, &scenario, &request, "Predicted");
    report(invocation, &request, request.planner, outcomes);
    return (!fc_settings_find(invocation->options, "explain") || request.imported ||
            explain_tiers(invocation, scenario.job, &outcomes[request.sizes->len - 1], error)) &&
           fc_charts_of_sizes(invocation, error);
}

const FcCommand fc_command_sim = {
    .name = "sim",
    .operand_name = "[CLUSTER]",
    .summary = "How long does this collective take?",
    .examples = "  fabricast sim --node h100 --nodes 16\n"
                "  fabricast sim superpod-1024 --collective allgather --sizes 1G --explain\n"
                "  fabricast sim superpod-256 --algo ring --fault nic-slow:node=3,nic=0,gbps=100\n"
                "  fabricast sim superpod-256 --split 8 --sizes 1G\n"
                "  fabricast sim superpod-256 --acceptance\n",
    .takes_cluster = true,
    .takes_collective = true,
    .options =
        (const FcOption[]){
            {"explain", 0, NULL,
             "Split each time into launch, latency and transfer, and name the busiest links"},
            {"acceptance", 0, NULL,
             "List the tests of an acceptance contract, with expected, warning and reject figures"},
            {"split", 0, "N",
             "Run N groups at once, as NCCL_TESTS_SPLIT=\"MOD N\" does: rank r is in group r mod N"},
            FC_PLAN_OPTION,
            FC_PLOT_OPTION,
            {0},
        },
    .run = run,
};
