#include "base/file.h"
#include "cli/measured.h"
#include "report/table.h"
#include "validate/calibration/calibration.h"

enum {
    MAX_ROWS = 1 << 16
};

static const FcColumn columns[] = {
    {"parameter", "", "parameter", true}, {"before", "", "before", false}, {"after", "", "after", false},
    {"within", "", "uncertainty", false}, {"state", "", "state", true},
};

static void add_row(FcTable *table, const FcParameter *parameter, bool is_csv)
{
    fc_table_add(table, "%s", parameter->name);
    fc_table_add(table, "%.4g", parameter->start);
    fc_table_add(table, "%.4g", parameter->value);
    if (parameter->uncertainty > 0)
        fc_table_add(table, is_csv ? "%.4f" : "%.1f%%", parameter->uncertainty * (is_csv ? 1 : 100));
    else
        fc_table_add(table, "%s", "");
    fc_table_add(table, "%s", fc_fit_state_names[parameter->state]);
}

static void report_parameters(FcInvocation *invocation, const FcCalibration *calibration)
{
    const bool is_csv = invocation->format == FC_FORMAT_CSV;
    g_autoptr(FcTable) table = fc_table_new(columns, FC_COUNT(columns));
    json_t *list = json_array();
    int32_t idle = 0;
    bool has_fitted = false;
    for (int32_t i = 0; i < FC_LEN(calibration->parameters); i++) {
        const FcParameter *parameter = &FC_ITEMS(calibration->parameters, FcParameter)[i];
        has_fitted |= parameter->uncertainty > 0;
        idle += parameter->state == FC_FIT_NO_EFFECT;
        if (is_csv || parameter->state != FC_FIT_NO_EFFECT)
            add_row(table, parameter, is_csv);
        json_array_append_new(
            list, json_pack("{s:o, s:f, s:f, s:o, s:s}", "name", fc_json_text(parameter->name), "before",
                            parameter->start, "after", parameter->value, "uncertainty",
                            parameter->uncertainty > 0 ? json_real(parameter->uncertainty) : json_null(),
                            "state", fc_fit_state_names[parameter->state]));
    }
    json_object_set_new(invocation->json, "parameters", list);
    if (!has_fitted)
        fc_warn(invocation->warnings,
                "these runs determine no parameter; give whole sweeps, on one node and on several");
    fc_table_print(table, invocation);
    fc_print_line(invocation, "# %d more have no effect on these runs. Only fitted ones are changed.", idle);
}

static void report_errors(FcInvocation *invocation, const char *name, const double *residuals, int32_t count)
{
    const FcErrors errors = fc_errors_of(residuals, count);
    json_object_set_new(invocation->json, name,
                        json_pack("{s:f, s:f}", "median_error", errors.median, "p90_error", errors.p90));
    fc_print_line(invocation, "# Error of the %d rows %s: median %.1f%%, 90th percentile %.1f%%", count, name,
                  100 * errors.median, 100 * errors.p90);
}

static void report(FcInvocation *invocation, const FcMeasured *measured, const FcCalibration *calibration)
{
    for (int32_t i = 0; i < FC_LEN(measured->items); i++)
        fc_measured_report(invocation, measured->items->pdata[i]);
    fc_print_line(invocation, "#");
    report_parameters(invocation, calibration);
    fc_print_line(invocation, "#");
    report_errors(invocation, "before", calibration->before, calibration->points);
    report_errors(invocation, "after", calibration->after, calibration->points);
    json_t *faults = json_array();
    for (int32_t i = 0; i < FC_LEN(calibration->suspicions); i++) {
        const char *text = calibration->suspicions->pdata[i];
        json_array_append_new(faults, fc_json_text(text));
        fc_print_line(invocation, "# Likely fault: %s", text);
        if (invocation->format == FC_FORMAT_CSV)
            fc_warn(invocation->warnings, "likely fault: %s", text);
    }
    json_object_set_new(invocation->json, "faults", faults);
}

static FcCalibration *calibrate(const FcInvocation *invocation, const FcMeasured *measured, GError **error)
{
    g_autofree FcSweep *sweeps = FC_NEW(FcSweep, measured->items->len);
    int64_t rows = 0;
    for (int32_t i = 0; i < FC_LEN(measured->items); i++) {
        sweeps[i] = ((const FcMeasuredRun *)measured->items->pdata[i])->sweep;
        rows += FC_LEN(sweeps[i].run->rows);
    }
    if (rows > MAX_ROWS) {
        fc_fail(error, "the runs are past the limit of %d rows for a fit; give fewer", MAX_ROWS);
        return NULL;
    }
    const FcMeasuredRun *first = measured->items->pdata[0];
    return fc_calibrate(sweeps, FC_LEN(measured->items), invocation->parameters, first->sweep.planner->threads,
                        error);
}

static bool run(FcInvocation *invocation, GError **error)
{
    const char *path = fc_settings_text(invocation->options, "output", NULL);
    g_auto(FcMeasured) measured = {0};
    if (!fc_measured_open(&measured, invocation, error))
        return false;
    g_autoptr(FcCalibration) calibration = calibrate(invocation, &measured, error);
    if (!calibration)
        return false;
    report(invocation, &measured, calibration);
    const bool is_right = fc_measured_check_results(&measured, error);
    const bool is_healthy = is_right && calibration->suspicions->len == 0;
    json_object_set_new(invocation->json, "profile", path && is_healthy ? fc_json_text(path) : json_null());
    if (!is_right)
        return false;
    if (!is_healthy) {
        fc_set_error(
            error, FC_ERROR_CHECK, FC_COMMAND_LINE,
            "no profile was written, since it would hide a likely fault; repair the cluster, or correct its "
            "description, or name the fault with --fault");
        return false;
    }
    if (!path) {
        fc_print_line(invocation, "# --output FILE keeps the fit as a profile.");
        return true;
    }
    const FcMeasuredRun *first = measured.items->pdata[0];
    g_autofree char *text = fc_calibration_profile(calibration, first->scenario.spec->parameters);
    fc_print_line(invocation, "# Wrote %s; give it to any command with --profile", path);
    return fc_file_write(path, text, error);
}

const FcCommand fc_command_calibrate = {
    .name = "calibrate",
    .operand_name = "FILE...",
    .summary = "Which model parameters fit my measurements?",
    .examples =
        "  fabricast calibrate 1-node.log 2-nodes.log 8-nodes.log --net roce --output ours.ini\n"
        "  fabricast calibrate *.out --cluster superpod-256 --set net.ib.latency_us=3 --output ours.ini\n"
        "  fabricast sim superpod-4096 --profile ours.ini\n",
    .takes_cluster = true,
    .takes_files = true,
    .options =
        (const FcOption[]){
            {"output", 'o', "FILE", "Write the fitted parameters as a profile"},
            FC_MEASURED_OPTIONS,
            {0},
        },
    .run = run,
};
