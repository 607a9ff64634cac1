#include <math.h>

#include "base/units.h"
#include "cli/acceptance.h"
#include "report/gnuplot.h"
#include "cli/plot.h"
#include "report/collective.h"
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

typedef struct {
    FcInvocation *invocation;
    FcTable *table;
    GArray *residuals; /* double: of every row so far */
    int32_t in_range;
} Report;

static bool read_tolerance(const FcSettings *options, double *tolerance, GError **error)
{
    const FcSetting *setting = fc_settings_find(options, "tolerance");
    if (!setting)
        return true;
    g_autofree char *text = g_strstrip(g_strdup(setting->value));
    const bool is_percent = g_str_has_suffix(text, "%");
    if (is_percent)
        text[strlen(text) - 1] = '\0';
    if (!fc_parse_real(text, tolerance) || *tolerance < 0)
        return fc_setting_fail(setting, error, "is no share; write it like 20%% or 0.2");
    if (!is_percent && *tolerance > 1)
        return fc_setting_fail(setting, error, "could mean %g%% or %g%%; write it with the %% sign", *tolerance,
                               100 * *tolerance);
    *tolerance /= is_percent ? 100 : 1;
    return true;
}

static void add_row(Report *report, const FcSweep *sweep, int32_t index)
{
    const FcRow *row = fc_sweep_row(sweep, index);
    g_auto(FcResult) result = fc_result_of(sweep->planner, &sweep->outcomes[index]);
    const double measured_us = row->time_s / FC_US;
    const double residual = log(MAX(result.time_us, 1e-6) / measured_us);
    const bool is_in_range = measured_us >= result.low_us && measured_us <= result.high_us;
    const char *verdict = is_in_range ? "in range" : measured_us > result.high_us ? "slower" : "faster";
    g_array_append_val(report->residuals, residual);
    report->in_range += is_in_range;

    FcTable *table = report->table;
    const bool is_csv = report->invocation->format == FC_FORMAT_CSV;
    fc_table_add(table, "%" PRId64, row->bytes);
    const double figures[] = {measured_us, result.time_us, result.low_us, result.high_us};
    for (int32_t i = 0; i < FC_COUNT(figures); i++)
        fc_table_add(table, "%.2f", figures[i]);
    fc_table_add(table, is_csv ? "%.4f" : "%.1f%%", fc_error_of(residual) * (is_csv ? 1 : 100));
    fc_table_add(table, "%s", verdict);
    fc_table_add(table, "%s", result.algorithm);
    fc_table_add(table, "%s", result.protocol);
    if (is_csv) {
        fc_table_add(table, "%s", fc_collective_names[sweep->planner->collective]);
        fc_table_add(table, "%d", fc_sweep_job(sweep)->rank_count);
        fc_table_add(table, "%s", sweep->run->origin.file);
        fc_table_add(table, "%d", row->line);
    }
    json_t *json = report->invocation->json;
    json_array_append_new(
        json_object_get(json, "results"),
        json_pack("{s:I, s:f, s:f, s:f, s:f, s:f, s:b, s:s, s:s, s:I, s:i}", "bytes", (json_int_t)row->bytes,
                  "measured_us", measured_us, "predicted_us", result.time_us, "low_us", result.low_us,
                  "high_us", result.high_us, "error", fc_error_of(residual), "in_range", is_in_range, "algo",
                  result.algorithm, "proto", result.protocol, "run",
                  (json_int_t)json_array_size(json_object_get(json, "runs")) - 1, "line", row->line));
}

/* Reports the rows from `first` on. */
static void summarise(const Report *report, int32_t first, int32_t in_range, const char *label, json_t *object)
{
    const int32_t count = FC_LEN(report->residuals) - first;
    const FcErrors errors = fc_errors_of(FC_ITEMS(report->residuals, double) + first, count);
    json_object_update_new(object, json_pack("{s:f, s:f, s:f}", "median_error", errors.median, "p90_error",
                                             errors.p90, "in_range", (double)in_range / count));
    if (label)
        fc_print_line(report->invocation,
                      "# %s: median error %.1f%%, 90th percentile %.1f%%; %d of %d sizes in range", label,
                      100 * errors.median, 100 * errors.p90, in_range, count);
}

static void report_worst_band(FcInvocation *invocation, const FcSweep *sweep, json_t *object)
{
    const FcBand band = fc_sweep_worst_band(sweep);
    g_autofree char *sizes = fc_band_name(&band);
    json_object_set_new(object, "worst_band",
                        json_pack("{s:I, s:I, s:f}", "min_bytes", (json_int_t)band.min_bytes, "max_bytes",
                                  (json_int_t)band.max_bytes, "median_error", band.upper_median));
    fc_print_line(invocation, "# Worst band: %s, with a median error of %.1f%%", sizes,
                  100 * band.upper_median);
}

static void print_report(FcInvocation *invocation, const FcMeasured *measured)
{
    const bool is_csv = invocation->format == FC_FORMAT_CSV;
    g_autoptr(FcTable) table = fc_table_new(columns, FC_COUNT(columns) - (is_csv ? 0 : RUN_COLUMNS));
    g_autoptr(GArray) residuals = FC_ARRAY_OF(double);
    Report report = {invocation, table, residuals, 0};
    json_object_set_new(invocation->json, "results", json_array());
    for (int32_t i = 0; i < FC_LEN(measured->items); i++) {
        const FcMeasuredRun *item = measured->items->pdata[i];
        const int32_t first = FC_LEN(residuals);
        const int32_t in_range_before = report.in_range;
        json_t *object = fc_measured_report(invocation, item);
        fc_print_line(invocation, "#");
        for (int32_t row = 0; row < FC_LEN(item->sweep.run->rows); row++)
            add_row(&report, &item->sweep, row);
        if (!is_csv) {
            fc_table_print(table, invocation);
            g_ptr_array_set_size(table->cells, 0);
        }
        report_worst_band(invocation, &item->sweep, object);
        summarise(&report, first, report.in_range - in_range_before,
                  measured->items->len > 1 ? "This run" : NULL, object);
        fc_print_line(invocation, "#");
    }
    if (is_csv)
        fc_table_print(table, invocation);
    summarise(&report, 0, report.in_range, "In all", invocation->json);
}

static bool check_tolerance(const FcMeasured *measured, double tolerance, GError **error)
{
    const FcRun *run = NULL;
    FcBand worst = {.upper_median = tolerance};
    for (int32_t i = 0; i < FC_LEN(measured->items); i++) {
        const FcSweep *sweep = &((const FcMeasuredRun *)measured->items->pdata[i])->sweep;
        const FcBand band = fc_sweep_worst_band(sweep);
        if (band.upper_median > worst.upper_median) {
            worst = band;
            run = sweep->run;
        }
    }
    if (!run)
        return true;
    g_autofree char *sizes = fc_band_name(&worst);
    fc_set_error(
        error, FC_ERROR_CHECK, run->origin,
        "the median error at %s is %.1f%%, beyond the tolerance of %g%%; check the cluster's description, "
        "look for a fault with `fabricast diagnose`, or fit the model with `fabricast calibrate`",
        sizes, 100 * worst.upper_median, 100 * tolerance);
    return false;
}

static bool run(FcInvocation *invocation, GError **error)
{
    if (fc_settings_find(invocation->options, "acceptance") ||
        fc_settings_find(invocation->options, "contract"))
        return fc_acceptance_check(invocation, error);
    if (fc_settings_find(invocation->options, "sizes"))
        return fc_fail(error, "--sizes is for --acceptance; otherwise the sizes are those of the runs");
    double tolerance = INFINITY;
    const char *plot_path = fc_settings_text(invocation->options, "plot", NULL);
    g_auto(FcMeasured) measured = {0};
    if (!read_tolerance(invocation->options, &tolerance, error) ||
        (plot_path && !fc_picture_check_path(plot_path, error)) ||
        !fc_measured_open(&measured, invocation, error) ||
        (plot_path && !fc_plot_write(plot_path, &measured, error)))
        return false;
    print_report(invocation, &measured);
    return isinf(tolerance) ||
           (fc_measured_check_results(&measured, error) && check_tolerance(&measured, tolerance, error));
}

const FcCommand fc_command_validate = {
    .name = "validate",
    .operand_name = "FILE...",
    .summary = "How far are these measurements from the prediction?",
    .examples = "  fabricast validate all_reduce.log\n"
                "  fabricast validate slurm-*.out --cluster superpod-256 --tolerance 50% --plot runs.svg\n"
                "  fabricast validate old.log --collective allgather --node a100 --net roce --nic-gbps 100\n"
                "  fabricast validate slurm-*.out --contract contract.json\n",
    .takes_cluster = true,
    .takes_files = true,
    .options =
        (const FcOption[]){
            {"tolerance", 0, "SHARE",
             "Exit with 1 if the median error in any band of sizes is above this: 20% or 0.2"},
            {"plot", 0, "FILE", "Draw measured and predicted into an .svg or .png file, with gnuplot"},
            {"acceptance", 0, NULL,
             "Pass or fail the runs against the figures of `sim --acceptance` for the cluster"},
            {"contract", 0, "FILE", "The same against the figures that `sim --acceptance --json` once printed"},
            {"sizes", 0, "SIZE", "With --acceptance, the size of its tests (8G)"},
            FC_MEASURED_OPTIONS,
            {"engine", 0, "NAME", "flow, or step to follow every chunk (flow)"},
            {0},
        },
    .run = run,
};
