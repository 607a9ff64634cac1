#include "report/calibration.h"

#include "report/measured.h"
#include "report/table.h"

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

static void report_parameters(FcReport *report, const FcCalibration *calibration)
{
    g_autoptr(FcTable) text = fc_table_new(columns, FC_COUNT(columns));
    g_autoptr(FcTable) csv = fc_table_new(columns, FC_COUNT(columns));
    json_t *list = json_array();
    int32_t without_effect = 0;
    for (int32_t i = 0; i < FC_LEN(calibration->parameters); i++) {
        const FcParameter *parameter = &FC_ITEMS(calibration->parameters, FcParameter)[i];
        if (parameter->state == FC_FIT_NO_EFFECT)
            without_effect++;
        else
            add_row(text, parameter, false);
        add_row(csv, parameter, true);
        json_array_append_new(
            list, json_pack("{s:o, s:f, s:f, s:o, s:s}", "name", fc_json_text(parameter->name), "before",
                            parameter->start, "after", parameter->value, "uncertainty",
                            parameter->uncertainty > 0 ? json_real(parameter->uncertainty) : json_null(),
                            "state", fc_fit_state_names[parameter->state]));
    }
    json_object_set_new(report->json, "parameters", list);
    fc_table_append_text(text, report->text);
    fc_table_append_csv(csv, report->csv);
    fc_report_line(report, "# %d more have no effect on these runs. Only fitted ones are changed.",
                   without_effect);
}

static void report_errors(FcReport *report, const char *name, const double *residuals, int32_t count)
{
    const FcErrors errors = fc_errors_of(residuals, count);
    json_object_set_new(report->json, name,
                        json_pack("{s:f, s:f}", "median_error", errors.median, "p90_error", errors.p90));
    fc_report_line(report, "# Error of the %d rows %s: median %.1f%%, 90th percentile %.1f%%", count, name,
                   100 * errors.median, 100 * errors.p90);
}

void fc_report_calibration(FcReport *report, const FcCalibrationAnswer *answer, bool may_be_kept,
                           const char *profile)
{
    const FcCalibration *calibration = answer->calibration;
    for (int32_t i = 0; i < FC_LEN(answer->measured.predicted); i++)
        fc_report_predicted_run(report, fc_predicted_run_at(&answer->measured, i));
    json_object_set_new(report->json, "runs", fc_predicted_runs_json(&answer->measured));
    fc_report_line(report, "#");
    report_parameters(report, calibration);
    fc_report_line(report, "#");
    report_errors(report, "before", calibration->before, calibration->points);
    report_errors(report, "after", calibration->after, calibration->points);
    for (int32_t i = 0; i < FC_LEN(calibration->suspicions); i++)
        fc_report_line(report, "# Likely fault: %s", (const char *)calibration->suspicions->pdata[i]);
    json_object_set_new(report->json, "faults", fc_json_texts(calibration->suspicions));
    json_object_set_new(report->json, "profile", fc_json_text(may_be_kept ? profile : NULL));
    if (may_be_kept && profile)
        fc_report_line(report, "# Wrote %s; give it to any command with --profile", profile);
    else if (may_be_kept)
        fc_report_line(report, "# --output FILE keeps the fit as a profile.");
}

void fc_report_likely_faults_as_warnings(FcReport *report, const FcCalibration *calibration)
{
    for (int32_t i = 0; i < FC_LEN(calibration->suspicions); i++)
        fc_warn(report->warnings, "likely fault: %s", (const char *)calibration->suspicions->pdata[i]);
}
