#include "base/units.h"
#include "cli/acceptance.h"
#include "cli/charts.h"
#include "cli/result.h"
#include "cli/table.h"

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

static void report(FcInvocation *invocation, const FcSite *site, const FcRequest *request,
                   const FcOutcome *outcomes)
{
    const bool explains = fc_settings_find(invocation->options, "explain");
    const bool has_more_columns = explains && invocation->format == FC_FORMAT_CSV;
    g_autoptr(FcTable) table =
        fc_table_new(columns, FC_COUNT(columns) - (has_more_columns ? 0 : EXPLAINING_COLUMNS));
    fc_results_begin(invocation, site, request, "Predicted");
    for (int32_t i = 0; i < FC_LEN(request->sizes); i++) {
        add_row(table, request->planner, &outcomes[i]);
        fc_results_add(invocation, request->planner, &outcomes[i]);
    }
    fc_table_print(table, invocation);
    for (int32_t i = 0; explains && i < FC_LEN(request->sizes); i++)
        explain(invocation, site->cluster, &outcomes[i]);
}

static bool explain_tiers(FcInvocation *invocation, const FcJob *job, const FcOutcome *outcome, GError **error)
{
    FcTierLoads loads;
    if (!fc_schedule_tier_loads(job, &outcome->schedule, &loads, error))
        return false;
    json_object_set_new(invocation->json, "tier_load", fc_tier_loads_json(&loads, outcome->prediction.time_s));
    return true;
}

static bool run(FcInvocation *invocation, GError **error)
{
    if (fc_settings_find(invocation->options, "acceptance"))
        return fc_acceptance_write(invocation, error);
    g_autoptr(FcPlan) plan = NULL;
    g_auto(FcSite) site = {0};
    g_auto(FcRequest) request = {0};
    if (!fc_request_open(&request, &site, &plan, invocation, error))
        return false;
    g_autofree FcOutcome *outcomes = fc_request_choose(&request, plan, invocation->warnings, error);
    if (!outcomes || (!request.wants_best && !fc_planner_predict(request.planner, request.search.engine,
                                                                 outcomes, FC_LEN(request.sizes), error)))
        return false;
    report(invocation, &site, &request, outcomes);
    return (!fc_settings_find(invocation->options, "explain") || request.imported ||
            explain_tiers(invocation, site.job, &outcomes[request.sizes->len - 1], error)) &&
           fc_charts_of_sizes(invocation, error);
}

const FcCommand fc_command_sim = {
    .name = "sim",
    .operand_name = "[CLUSTER]",
    .summary = "How long does this collective take?",
    .examples = "  fabricast sim --node h100 --nodes 16\n"
                "  fabricast sim superpod-1024 --collective allgather --sizes 1G --explain\n"
                "  fabricast sim superpod-256 --algo ring --fault nic-slow:node=3,nic=0,gbps=100\n"
                "  fabricast sim superpod-256 --acceptance\n",
    .takes_cluster = true,
    .takes_collective = true,
    .options =
        (const FcOption[]){
            {"explain", 0, NULL,
             "Split each time into launch, latency and transfer, and name the busiest links"},
            {"acceptance", 0, NULL,
             "List the tests of an acceptance contract, with expected, warning and reject figures"},
            FC_PLAN_OPTION,
            FC_PLOT_OPTION,
            {0},
        },
    .run = run,
};
