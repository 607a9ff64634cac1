#include "cli/run_report.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "base/units.h"
#include "cli/result.h"
#include "validate/basis.h"

/* CSV has the JSON fields of these names, a row's or the whole run's. */
static const FcColumn columns[] = {
    {.csv_name = "bytes"},       {.csv_name = "moved_bytes"}, {.csv_name = "count"},
    {.csv_name = "type"},        {.csv_name = "redop"},       {.csv_name = "root"},
    {.csv_name = "time_us"},     {.csv_name = "algbw_gbs"},   {.csv_name = "busbw_gbs"},
    {.csv_name = "in_place_us"}, {.csv_name = "wrong"},       {.csv_name = "predicted_us"},
    {.csv_name = "low_us"},      {.csv_name = "high_us"},     {.csv_name = "algo"},
    {.csv_name = "proto"},       {.csv_name = "channels"},    {.csv_name = "order"},
    {.csv_name = "chunk_bytes"}, {.csv_name = "emulated"},    {.csv_name = "collective"},
    {.csv_name = "ranks"},       {.csv_name = "nodes"},       {.csv_name = "device"},
    {.csv_name = "transport"},   {.csv_name = "balanced"},    {.csv_name = "most_thread_blocks"},
    {.csv_name = "levels"},
};

static void print_heading(FcInvocation *invocation)
{
    static const char layout[] = "#%11s %13s %9s %7s %5s %10s %7s %7s %6s %10s %7s %7s %6s %10s%s";
    fc_print_line(invocation, "#");
    fc_print_line(invocation, "#%71s %31s", "out-of-place", "in-place");
    fc_print_line(invocation, layout, "size", "count", "type", "redop", "root", "time", "algbw", "busbw",
                  "#wrong", "time", "algbw", "busbw", "#wrong", "predicted", "  algo          proto  channels");
    fc_print_line(invocation, layout, "(B)", "(elements)", "", "", "", "(us)", "(GB/s)", "(GB/s)", "", "(us)",
                  "(GB/s)", "(GB/s)", "", "(us)", "");
}

static json_t *print_seats(const FcRunReport *report, const FcPeerInfo *seats)
{
    json_t *list = json_array();
    fc_print_line(report->invocation, "#");
    fc_print_line(report->invocation, "# Using devices");
    for (const FcPeerInfo *seat = seats; seat < seats + report->scenario->job->rank_count; seat++) {
        fc_print_line(report->invocation, "#  Rank %2d Group  0 Pid %6d on %10s device %2d [0x%02x] %s",
                      (int32_t)(seat - seats), seat->pid, seat->host, seat->gpu_index, seat->gpu_bus,
                      seat->gpu_name);
        json_array_append_new(list, json_pack("{s:o, s:i, s:o}", "host", fc_json_text(seat->host), "index",
                                              seat->gpu_index, "name", fc_json_text(seat->gpu_name)));
    }
    return list;
}

/* The transport may be left to the ranks, so these options are judged once they have chosen. */
static bool check_options_apply(const FcRunConfig *trial, const FcSettings *options, const FcPeerInfo *seat,
                                GError **error)
{
    const bool has_rdma = seat->transport == FC_TRANSPORT_VERBS || seat->transport == FC_TRANSPORT_NCCL;
    const char *unused = !has_rdma && fc_settings_find(options, "gid-index")       ? "gid-index"
                         : !has_rdma && fc_settings_find(options, "traffic-class") ? "traffic-class"
                         : seat->transport == FC_TRANSPORT_SHM && trial->adapters  ? "adapters"
                                                                                   : NULL;
    return !unused ||
           fc_fail(error, "--%s has no effect on the %s transport; leave it out, or give --transport", unused,
                   fc_transport_names[seat->transport]);
}

static bool seated(void *context, const FcPeerInfo *seats, GError **error)
{
    FcRunReport *report = context;
    FcInvocation *invocation = report->invocation;
    const FcRunConfig *trial = report->trial;
    const char *collective = fc_collective_names[trial->cases->schedule.layout->collective];
    g_autofree char *where = fc_scenario_describe(report->scenario);
    g_autofree char *difference = fc_why_other_hardware(trial->job, seats);
    report->device = (FcRunDevice)seats->device;
    if (!check_options_apply(trial, invocation->options, seats, error))
        return false;
    for (int32_t i = 0; report->device == FC_RUN_ON_HOST && i < trial->case_count; i++)
        if (trial->cases[i].recipe.protocol != FC_PROTOCOL_SIMPLE &&
            fc_settings_find(invocation->options, "proto"))
            fc_warn(invocation->warnings,
                    "no GPU is used, and the host runs every protocol as Simple; --device cuda insists on one");
    report->has_prediction = difference == NULL;
    report->table = fc_table_new(columns, FC_COUNT(columns));
    fc_print_line(invocation, "# fabricast run: %s, %s", collective, where);
    fc_print_line(invocation, "# device: %s  transport: %s  warmup iters: %d  iters: %d  validation: %d",
                  fc_run_device_names[seats->device], fc_transport_names[seats->transport],
                  trial->warm_up_calls, trial->timed_calls, trial->checked_calls);
    if (seats->nccl_version > 0)
        fc_print_line(invocation, "# NCCL version %d.%d.%d", seats->nccl_version / 10000,
                      seats->nccl_version / 100 % 100, seats->nccl_version % 100);
    if (difference)
        fc_print_line(invocation, "# No prediction: %s", difference);
    json_object_update_new(invocation->json,
                           json_pack("{s:s, s:s, s:s, s:i, s:i, s:i, s:o?, s:o, s:[]}", "collective",
                                     collective, "device", fc_run_device_names[seats->device], "transport",
                                     fc_transport_names[seats->transport], "ranks", trial->job->rank_count,
                                     "nodes", trial->job->node_count, "nccl_version", seats->nccl_version,
                                     "no_prediction", difference ? fc_json_text(difference) : NULL, "devices",
                                     print_seats(report, seats), "results"));
    print_heading(invocation);
    return fc_invocation_flush(invocation, error);
}

static json_t *count_or_null(bool is_known, int64_t value)
{
    return is_known ? json_integer(value) : json_null();
}

static double algbw_gbs(const FcForecast *forecast, double time_s)
{
    return time_s > 0 ? (double)forecast->outcome.bytes / time_s / FC_GBS : 0;
}

static double bus_factor(const FcLayout *layout)
{
    return layout->rank_count > 1 ? fc_collective_bus_factor(layout->collective, layout->rank_count) : 0;
}

static json_t *list_traffic(const GArray *traffic)
{
    json_t *list = json_array();
    for (int32_t i = 0; i < FC_LEN(traffic); i++) {
        const FcPeerTraffic *one = &FC_ITEMS(traffic, FcPeerTraffic)[i];
        json_array_append_new(list, json_pack("{s:i, s:i, s:I, s:o}", "from", one->from, "to", one->to,
                                              "sent_bytes", (json_int_t)one->sent_bytes, "footprint_bytes",
                                              fc_json_real_if(true, one->footprint_bytes)));
    }
    return list;
}

static json_t *describe(const FcRunReport *report, int32_t index, const FcMeasurement *measurement)
{
    const FcCase *item = &report->trial->cases[index];
    const FcForecast *forecast = &report->forecasts[index];
    const FcLayout *layout = item->schedule.layout;
    const int64_t block_bytes =
        forecast->outcome.bytes / fc_collective_blocks(layout->collective, layout->rank_count);
    const bool is_predicted = report->has_prediction && !measurement->is_emulated;
    const double rate_gbs = algbw_gbs(forecast, measurement->time_s[FC_OUT_OF_PLACE]);
    g_auto(FcResult) predicted = fc_result_of(forecast->planner, &forecast->outcome);
    json_t *row = json_pack(
        "{s:I, s:I, s:I, s:s, s:s, s:i, s:o, s:o, s:o, s:o, s:o}", "bytes", (json_int_t)forecast->asked_bytes,
        "moved_bytes", (json_int_t)forecast->outcome.bytes, "count",
        (json_int_t)(block_bytes / fc_element_bytes(item->element)), "type", fc_element_names[item->element],
        "redop", fc_collective_reduces(layout->collective) ? fc_operator_names[item->operation] : "none",
        "root", fc_collective_has_root(layout->collective) ? layout->root : -1, "time_us",
        fc_json_real_if(true, measurement->time_s[FC_OUT_OF_PLACE] / FC_US), "algbw_gbs",
        fc_json_real_if(true, rate_gbs), "busbw_gbs", fc_json_real_if(true, rate_gbs * bus_factor(layout)),
        "in_place_us",
        fc_json_real_if(fc_case_places(item) > FC_IN_PLACE, measurement->time_s[FC_IN_PLACE] / FC_US), "wrong",
        count_or_null(report->trial->checked_calls > 0,
                      measurement->wrong[FC_OUT_OF_PLACE] + measurement->wrong[FC_IN_PLACE]));
    json_object_update_new(
        row,
        json_pack("{s:o, s:o, s:o, s:s, s:s, s:i, s:s, s:o, s:b}", "predicted_us",
                  fc_json_real_if(is_predicted, predicted.time_us), "low_us",
                  fc_json_real_if(is_predicted, predicted.low_us), "high_us",
                  fc_json_real_if(is_predicted, predicted.high_us), "algo", predicted.algorithm, "proto",
                  report->device == FC_RUN_ON_HOST ? fc_protocol_names[FC_PROTOCOL_SIMPLE] : predicted.protocol,
                  "channels", predicted.channels, "order", fc_order_names[item->recipe.order], "chunk_bytes",
                  count_or_null(item->recipe.chunk_bytes > 0, item->recipe.chunk_bytes), "emulated",
                  measurement->is_emulated));
    g_autofree char *levels = fc_levels_text(item->recipe.levels);
    json_object_update_new(
        row, json_pack("{s:b, s:o, s:s?}", "balanced", item->recipe.is_balanced, "most_thread_blocks",
                       count_or_null(item->recipe.thread_blocks > 0, item->recipe.thread_blocks), "levels",
                       *levels ? levels : NULL));
    if (report->trial->wants_traffic)
        json_object_set_new(row, "traffic", list_traffic(measurement->traffic));
    return row;
}

static FcShortText cell(const json_t *row, const char *name, const char *absent)
{
    const json_t *value = json_object_get(row, name);
    FcShortText result;
    if (json_is_real(value))
        g_snprintf(result.text, sizeof result.text, "%.2f", json_real_value(value));
    else if (json_is_integer(value))
        g_snprintf(result.text, sizeof result.text, "%" PRId64, (int64_t)json_integer_value(value));
    else if (json_is_boolean(value))
        g_strlcpy(result.text, json_is_true(value) ? "true" : "false", sizeof result.text);
    else
        g_strlcpy(result.text, json_is_string(value) ? json_string_value(value) : absent, sizeof result.text);
    return result;
}

static void append_half(GString *line, FcRunReport *report, int32_t index, const FcMeasurement *measurement,
                        FcPlace place)
{
    const FcCase *item = &report->trial->cases[index];
    const double rate_gbs = algbw_gbs(&report->forecasts[index], measurement->time_s[place]);
    const double busbw_gbs = rate_gbs * bus_factor(item->schedule.layout);
    if ((int32_t)place >= fc_case_places(item)) {
        g_string_append_printf(line, " %10s %7s %7s %6s", "N/A", "N/A", "N/A", "N/A");
        return;
    }
    g_string_append_printf(line, " %10.2f %7.2f %7.2f ", measurement->time_s[place] / FC_US, rate_gbs,
                           busbw_gbs);
    if (report->trial->checked_calls > 0)
        g_string_append_printf(line, "%6" PRId64, measurement->wrong[place]);
    else
        g_string_append(line, "   N/A");
    report->busbw_sum_gbs += busbw_gbs;
    report->busbw_count++;
    report->wrong += measurement->wrong[place];
}

static void print_row(FcRunReport *report, int32_t index, const FcMeasurement *measurement, const json_t *row)
{
    g_autofree char *details = fc_recipe_details(&report->trial->cases[index].recipe);
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "%12s %13s %9s %7s %5s", cell(row, "moved_bytes", "").text,
                    cell(row, "count", "").text, cell(row, "type", "").text, cell(row, "redop", "").text,
                    cell(row, "root", "").text);
    append_half(line, report, index, measurement, FC_OUT_OF_PLACE);
    append_half(line, report, index, measurement, FC_IN_PLACE);
    g_string_append_printf(line, " %10s  %-13s %-6s %8s",
                           cell(row, "predicted_us", measurement->is_emulated ? "emulated" : "N/A").text,
                           cell(row, "algo", "").text, cell(row, "proto", "").text,
                           cell(row, "channels", "").text);
    fc_print_line(report->invocation, "%s%s%s", line->str, *details ? " " : "", details);
    for (int32_t i = 0; i < FC_LEN(measurement->traffic); i++) {
        const FcPeerTraffic *one = &FC_ITEMS(measurement->traffic, FcPeerTraffic)[i];
        g_string_printf(line, "rank %d", one->to);
        fc_print_line(report->invocation, "#   rank %d sent %s %" PRId64 " bytes a call; the footprint is %.0f",
                      one->from, one->to < 0 ? "the switch" : line->str, one->sent_bytes, one->footprint_bytes);
    }
}

static void print_end(const FcRunReport *report)
{
    FcInvocation *invocation = report->invocation;
    if (invocation->format == FC_FORMAT_CSV)
        fc_table_print(report->table, invocation);
    if (report->trial->checked_calls > 0)
        fc_print_line(invocation, "# Out of bounds values : %" PRId64 " %s", report->wrong,
                      report->wrong ? "FAILED" : "OK");
    fc_print_line(invocation, "# Avg bus bandwidth    : %.4g", report->busbw_sum_gbs / report->busbw_count);
}

static bool measured(void *context, int32_t index, const FcMeasurement *measurement, GError **error)
{
    FcRunReport *report = context;
    FcInvocation *invocation = report->invocation;
    json_t *row = describe(report, index, measurement);
    json_array_append_new(json_object_get(invocation->json, "results"), row);
    print_row(report, index, measurement, row);
    for (int32_t i = 0; i < FC_COUNT(columns); i++) {
        const char *name = columns[i].csv_name;
        const json_t *fields = json_object_get(row, name) ? row : invocation->json;
        const char *text = json_string_value(json_object_get(fields, name)); /* may be too long for `cell` */
        fc_table_add(report->table, "%s", text ? text : cell(fields, name, "").text);
    }
    if (measurement->is_emulated)
        fc_warn(
            invocation->warnings,
            "software stood in for the switch in %s: its results are checked, and its times say nothing of a "
            "switch; --device nccl times the real one",
            fc_algorithm_name(report->trial->cases[index].recipe.algorithm));
    if (index + 1 == report->trial->case_count)
        print_end(report);
    return fc_invocation_flush(invocation, error);
}

static void abandon(const GError *failure)
{
    (void)fprintf(stderr, "fabricast: %s\n", failure->message);
    _exit(failure->code);
}

FcObserver fc_run_report_observer(FcRunReport *report)
{
    return (FcObserver){seated, measured, abandon, report};
}

void fc_run_report_clear(FcRunReport *report)
{
    fc_table_free(report->table);
}
