#include "report/validation.h"

#include "base/units.h"
#include "report/measured.h"
#include "report/table.h"

/* The last four tell the runs apart in CSV, which has no headings between them. */
static const FcColumn columns[] = {
    {"size", "(B)", "bytes", false},
    {"measured", "(us)", "measured_us", false},
    {"predicted", "(us)", "predicted_us", false},
    {"low", "(us)", "low_us", false},
    {"high", "(us)", "high_us", false},
    {"error", "", "error", false},
    {"measured is", "", "verdict", true},
    {"algo", "", "algo", true},
    {"proto", "", "proto", true},
    {"", "", "collective", true},
    {"", "", "ranks", false},
    {"", "", "file", true},
    {"", "", "line", false},
};

enum {
    RUN_COLUMNS = 4
};

static const char *const verdict_names[] = {
    [FC_IN_RANGE] = "in range", [FC_SLOWER_THAN_RANGE] = "slower", [FC_FASTER_THAN_RANGE] = "faster"};

static void add_row(FcTable *table, const FcSweep *sweep, const FcRowComparison *row, bool is_csv)
{
    const FcCollectiveTime *predicted = &row->predicted;
    fc_table_add(table, "%" PRId64, row->measured->bytes);
    const double times_s[] = {row->measured->time_s, predicted->time_s, predicted->low_s, predicted->high_s};
    for (int32_t i = 0; i < FC_COUNT(times_s); i++)
        fc_table_add(table, "%.2f", times_s[i] / FC_US);
    fc_table_add(table, is_csv ? "%.4f" : "%.1f%%", row->error * (is_csv ? 1 : 100));
    fc_table_add(table, "%s", verdict_names[row->verdict]);
    fc_table_add(table, "%s", predicted->algorithm);
    fc_table_add(table, "%s", predicted->protocol);
    if (!is_csv)
        return;
    fc_table_add(table, "%s", fc_collective_names[sweep->planner->collective]);
    fc_table_add(table, "%d", fc_sweep_job(sweep)->rank_count);
    fc_table_add(table, "%s", sweep->run->origin.file);
    fc_table_add(table, "%d", row->measured->line);
}

static void print_accuracy(FcReport *report, const char *label, const FcAccuracy *accuracy)
{
    fc_report_line(report, "# %s: median error %.1f%%, 90th percentile %.1f%%; %d of %d sizes in range", label,
                   100 * accuracy->errors.median, 100 * accuracy->errors.p90, accuracy->rows_in_range,
                   accuracy->rows);
}

static void write_text(FcReport *report, const FcValidation *validation)
{
    for (const FcRunComparison *run = validation->runs; run < validation->runs + validation->run_count; run++) {
        fc_report_predicted_run(report, run->run);
        fc_report_line(report, "#");
        g_autoptr(FcTable) table = fc_table_new(columns, FC_COUNT(columns) - RUN_COLUMNS);
        for (int32_t i = 0; i < run->accuracy.rows; i++)
            add_row(table, &run->run->sweep, &run->rows[i], false);
        fc_table_append_text(table, report->text);
        g_autofree char *sizes = fc_band_name(&run->worst_band);
        fc_report_line(report, "# Worst band: %s, with a median error of %.1f%%", sizes,
                       100 * run->worst_band.upper_median);
        if (validation->run_count > 1)
            print_accuracy(report, "This run", &run->accuracy);
        fc_report_line(report, "#");
    }
    print_accuracy(report, "In all", &validation->accuracy);
}

static void write_csv(FcReport *report, const FcValidation *validation)
{
    g_autoptr(FcTable) table = fc_table_new(columns, FC_COUNT(columns));
    for (const FcRunComparison *run = validation->runs; run < validation->runs + validation->run_count; run++)
        for (int32_t i = 0; i < run->accuracy.rows; i++)
            add_row(table, &run->run->sweep, &run->rows[i], true);
    fc_table_append_csv(table, report->csv);
}

static json_t *row_json(const FcRowComparison *row, int32_t run)
{
    const FcCollectiveTime *predicted = &row->predicted;
    return json_pack("{s:I, s:f, s:f, s:f, s:f, s:f, s:b, s:s, s:s, s:i, s:i}", "bytes",
                     (json_int_t)row->measured->bytes, "measured_us", row->measured->time_s / FC_US,
                     "predicted_us", predicted->time_s / FC_US, "low_us", predicted->low_s / FC_US, "high_us",
                     predicted->high_s / FC_US, "error", row->error, "in_range", row->verdict == FC_IN_RANGE,
                     "algo", predicted->algorithm, "proto", predicted->protocol, "run", run, "line",
                     row->measured->line);
}

static json_t *accuracy_json(const FcAccuracy *accuracy)
{
    return json_pack("{s:f, s:f, s:f}", "median_error", accuracy->errors.median, "p90_error",
                     accuracy->errors.p90, "in_range", (double)accuracy->rows_in_range / accuracy->rows);
}

static json_t *run_json(const FcRunComparison *run)
{
    const FcBand *band = &run->worst_band;
    json_t *object = fc_predicted_run_json(run->run);
    json_object_set_new(object, "worst_band",
                        json_pack("{s:I, s:I, s:f}", "min_bytes", (json_int_t)band->min_bytes, "max_bytes",
                                  (json_int_t)band->max_bytes, "median_error", band->upper_median));
    json_object_update_new(object, accuracy_json(&run->accuracy));
    return object;
}

static void write_json(FcReport *report, const FcValidation *validation)
{
    json_t *results = json_array();
    json_t *runs = json_array();
    for (int32_t i = 0; i < validation->run_count; i++) {
        const FcRunComparison *run = &validation->runs[i];
        json_array_append_new(runs, run_json(run));
        for (int32_t row = 0; row < run->accuracy.rows; row++)
            json_array_append_new(results, row_json(&run->rows[row], i));
    }
    json_object_set_new(report->json, "results", results);
    json_object_set_new(report->json, "runs", runs);
    json_object_update_new(report->json, accuracy_json(&validation->accuracy));
}

void fc_report_validation(FcReport *report, const FcValidation *validation)
{
    write_text(report, validation);
    write_csv(report, validation);
    write_json(report, validation);
}
