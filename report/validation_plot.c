#include "report/validation_plot.h"

#include "base/units.h"
#include "report/gnuplot.h"
#include "report/measured.h"

enum {
    MAX_NAMED_RUNS = 12,
    KEY_LINE_PIXELS = 20,
    PANEL_PIXELS = 480
};

/* Columns: bytes; measured, predicted, low and high time; the bytes that bus bandwidth counts. */
static void append_data(GString *script, int32_t index, const FcRunComparison *run)
{
    const FcSweep *sweep = &run->run->sweep;
    g_autoptr(GArray) order = fc_run_rows_by_size(sweep->run);
    const double factor = fc_collective_bus_factor(sweep->planner->collective, sweep->planner->job->rank_count);
    g_string_append_printf(script, "$run%d << END\n", index);
    for (int32_t i = 0; i < FC_LEN(order); i++) {
        const FcRowComparison *comparison = &run->rows[FC_ITEMS(order, int32_t)[i]];
        const FcRow *row = comparison->measured;
        const FcCollectiveTime *predicted = &comparison->predicted;
        g_string_append_printf(script, "%" PRId64 " %g %g %g %g %g\n", row->bytes, row->time_s / FC_US,
                               predicted->time_s / FC_US, predicted->low_s / FC_US, predicted->high_s / FC_US,
                               (double)row->bytes * factor / FC_US / FC_GBS);
    }
    g_string_append(script, "END\n");
}

static void append_panel(GString *script, const FcValidation *validation, bool is_rate)
{
    const char *over = is_rate ? "$6/" : "";
    g_string_append(script, "plot ");
    for (int32_t i = 0; i < validation->run_count; i++) {
        const FcPredictedRun *run = validation->runs[i].run;
        g_string_append_printf(script, "%s$run%d using 1:(%s$4):(%s$5) with filledcurves lc %d notitle, ",
                               i ? ", " : "", i, over, over, i + 1);
        g_string_append_printf(script, "$run%d using 1:(%s$3) with lines lw 2 lc %d notitle, ", i, over, i + 1);
        g_string_append_printf(script, "$run%d using 1:(%s$2) with points pt %d ps 0.8 lc %d title ", i, over,
                               7 - 2 * (i / 8 % 2), i + 1);
        g_autofree char *file = g_path_get_basename(run->sweep.run->origin.file);
        g_autofree char *what = fc_predicted_run_title(run);
        g_autofree char *title = g_strdup_printf("%.50s:%d: %.100s", file, run->sweep.run->origin.line, what);
        fc_gnuplot_quote(script, i < MAX_NAMED_RUNS ? title : "");
    }
    g_string_append_c(script, '\n');
}

static char *script_of(const FcValidation *validation, bool is_png)
{
    GString *script = g_string_new("set encoding utf8\n");
    const int32_t key_pixels = KEY_LINE_PIXELS * (1 + MIN(validation->run_count, MAX_NAMED_RUNS));
    const int32_t height = PANEL_PIXELS + key_pixels;
    g_string_append_printf(script,
                           "set terminal %s size 1200,%d noenhanced font 'sans,11' background 'white'\n",
                           is_png ? "pngcairo" : "svg", height);
    g_string_append(script, "set output 'picture'\n");
    int64_t min_bytes = INT64_MAX;
    int64_t max_bytes = 0;
    for (int32_t i = 0; i < validation->run_count; i++) {
        const FcSweep *sweep = &validation->runs[i].run->sweep;
        append_data(script, i, &validation->runs[i]);
        for (int32_t row = 0; row < FC_LEN(sweep->run->rows); row++) {
            min_bytes = MIN(min_bytes, fc_sweep_row(sweep, row)->bytes);
            max_bytes = MAX(max_bytes, fc_sweep_row(sweep, row)->bytes);
        }
    }
    g_string_append_printf(script,
                           "set xrange [%g:%g]\nset xtics %d\nset bmargin at screen %g\nset key at screen "
                           "0.05,%g left top Left reverse\n",
                           (double)min_bytes / 1.5, (double)max_bytes * 1.5,
                           max_bytes / min_bytes > 4096 ? 32 : 4, (key_pixels + 60.0) / height,
                           (double)key_pixels / height);
    g_string_append(
        script, "set multiplot layout 1,2 title 'Measured (points), predicted (line), and the range of healthy "
                "clusters (band)'\n"
                "set style fill transparent solid 0.15 noborder\nset grid\nset logscale x 2\nset logscale y\n"
                "set format x '%.0b %BB'\nset xlabel 'size'\nset ylabel 'time (us)'\n");
    append_panel(script, validation, false);
    g_string_append(script,
                    "unset key\nunset logscale y\nset yrange [0:*]\nset ylabel 'bus bandwidth (GB/s)'\n");
    append_panel(script, validation, true);
    g_string_append(script, "unset multiplot\nunset output\n");
    return g_string_free(script, FALSE);
}

bool fc_validation_plot_write(const char *path, const FcValidation *validation, GError **error)
{
    g_autofree char *script = script_of(validation, fc_picture_is_png(path));
    return fc_gnuplot_write(path, script, "", error);
}
