#include "cli/result.h"

#include "base/units.h"
#include "cli/table.h"

FcResult fc_result_of(const FcPlanner *planner, const FcOutcome *outcome)
{
    const FcJob *job = planner->job;
    const double time_s = outcome->prediction.time_s;
    const FcUncertainty uncertainty =
        fc_traffic_uncertainty(job, outcome->bytes, outcome->prediction.crosses_leaves);
    const double algbw_gbs = time_s > 0 ? (double)outcome->bytes / time_s / FC_GBS : 0;
    return (FcResult){
        .time_us = time_s / FC_US,
        .low_us = time_s * uncertainty.low / FC_US,
        .high_us = time_s * uncertainty.high / FC_US,
        .algbw_gbs = algbw_gbs,
        .busbw_gbs = job->rank_count > 1
                         ? algbw_gbs * fc_collective_bus_factor(planner->collective, job->rank_count)
                         : 0,
        .algorithm = fc_algorithm_name(outcome->recipe.algorithm),
        .protocol = fc_protocol_names[outcome->recipe.protocol],
        .channels = outcome->schedule.layout->listing ? outcome->recipe.channels : outcome->schedule.channels,
        .bottleneck = fc_prediction_bottleneck(&outcome->prediction, job, outcome->recipe.protocol),
    };
}

void fc_result_clear(FcResult *result)
{
    g_free(result->bottleneck);
}

void fc_results_begin(FcInvocation *invocation, const FcScenario *scenario, const FcRequest *request,
                      const char *title)
{
    const char *collective = fc_collective_names[request->planner->collective];
    json_object_update_new(invocation->json, json_pack("{s:s, s:i, s:s, s:[]}", "collective", collective,
                                                       "ranks", scenario->job->rank_count, "engine",
                                                       fc_engine_names[request->search.engine], "results"));
    g_autofree char *where = fc_scenario_describe(scenario);
    fc_print_line(invocation, "# %s %s, %s", title, collective, where);
    fc_print_line(invocation, "#");
}

static json_t *busiest_links(const FcJob *job, const FcPrediction *prediction)
{
    json_t *links = json_array();
    for (int32_t i = 0; i < prediction->busy_count; i++) {
        const FcBusyLink *busy = &prediction->busiest[i];
        g_autofree char *name = fc_cluster_link_name(job->cluster, busy->link);
        json_array_append_new(links, json_pack("{s:o, s:f, s:f}", "link", fc_json_text(name), "busy_us",
                                               busy->busy_s / FC_US, "rate_gbs",
                                               job->cluster->link_bytes_per_s[busy->link] / FC_GBS));
    }
    return links;
}

json_t *fc_results_add(FcInvocation *invocation, const FcPlanner *planner, const FcOutcome *outcome)
{
    g_auto(FcResult) result = fc_result_of(planner, outcome);
    const FcPrediction *prediction = &outcome->prediction;
    json_t *object =
        json_pack("{s:I, s:f, s:f, s:f, s:f, s:f, s:s, s:s, s:i, s:o}", "bytes", (json_int_t)outcome->bytes,
                  "time_us", result.time_us, "low_us", result.low_us, "high_us", result.high_us, "algbw_gbs",
                  result.algbw_gbs, "busbw_gbs", result.busbw_gbs, "algo", result.algorithm, "proto",
                  result.protocol, "channels", result.channels, "bottleneck", fc_json_text(result.bottleneck));
    json_object_update_new(
        object,
        json_pack("{s:s, s:I, s:f, s:f, s:f, s:o, s:I}", "order", fc_order_names[outcome->recipe.order],
                  "block_bytes", (json_int_t)fc_schedule_whole_block_bytes(&outcome->schedule), "launch_us",
                  prediction->launch_s / FC_US, "latency_us", prediction->latency_s / FC_US, "transfer_us",
                  prediction->transfer_s / FC_US, "busiest_links", busiest_links(planner->job, prediction),
                  "events", (json_int_t)prediction->events));
    json_object_set_new(object, "median_error",
                        json_real(fc_prediction_uncertainty(planner->job, outcome->bytes).median_error));
    g_autofree char *levels = fc_levels_text(outcome->recipe.levels);
    json_object_update_new(object, json_pack("{s:s?, s:b, s:I, s:i}", "levels", *levels ? levels : NULL,
                                             "balanced", outcome->recipe.is_balanced, "chunk_bytes",
                                             (json_int_t)outcome->schedule.chunk_bytes, "thread_blocks",
                                             outcome->schedule.thread_blocks));
    json_array_append_new(json_object_get(invocation->json, "results"), object);
    return object;
}

json_t *fc_tier_loads_json(const FcTierLoads *loads, double time_s)
{
    json_t *shares = json_object();
    for (int32_t i = 0; i < FC_LINK_TIER_COUNT; i++)
        json_object_set_new(shares, fc_link_tier_names[i],
                            json_real(time_s > 0 ? loads->busy_s[i] / time_s : 0));
    return shares;
}
