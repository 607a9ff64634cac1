/* `make fit`: fits the catalogue's free parameters to published nccl-tests timings, checks the fit by leaving
 * each site out, and rewrites models/data/fitted.ini. docs/accuracy.md describes the method. */
#include <math.h>
#include <stdio.h>

#include "base/file.h"
#include "base/units.h"
#include "tools/fit/fit.h"

static bool read_sweep(void *measurements, json_t *line, FcOrigin origin, GError **error)
{
    const char *site = NULL;
    const char *options = NULL;
    int has_network = 0;
    json_t *points = NULL;
    if (json_unpack(line, "{s:s, s:s, s:b, s:o}", "site", &site, "options", &options, "network", &has_network,
                    "points", &points) != 0)
        return fc_fail_at(error, origin,
                          "this is not a sweep; each line needs site, options, network and points");
    FcRun *run = fc_run_new(origin);
    for (size_t i = 0; i < json_array_size(points); i++) {
        const json_t *pair = json_array_get(points, i);
        const FcRow row = {origin.line, json_integer_value(json_array_get(pair, 0)),
                           .time_s = json_number_value(json_array_get(pair, 1)) * FC_US};
        g_array_append_val(run->rows, row);
    }
    return add_sweep(measurements, options, run, (Point){site, .has_network = has_network}, error);
}

/* For tools/fit/plot.gp: measured and left-out predicted microseconds, and whether a network is crossed. */
static char *list_points(const Measurements *measurements, const double *left_out)
{
    GString *text = g_string_new(NULL);
    for (int32_t i = 0; i < FC_LEN(measurements->points); i++) {
        const Point *point = point_at(measurements, i);
        g_string_append_printf(text, "%g\t%g\t%d\n", point->measured_s / FC_US,
                               point->measured_s * exp(left_out[i]) / FC_US, point->has_network);
    }
    return g_string_free(text, FALSE);
}

static bool fit(const Measurements *measurements, GError **error)
{
    static const Row rows[] = {
        {"all", ANY_POINT, ANY_POINT, ANY_POINT, NULL},
        {"under 64 KiB", ANY_POINT, 0, ANY_POINT, NULL},
        {"64 KiB to 16 MiB", ANY_POINT, 1, ANY_POINT, NULL},
        {"over 16 MiB", ANY_POINT, 2, ANY_POINT, NULL},
        {"one domain, under 64 KiB", 0, 0, ANY_POINT, NULL},
        {"one domain, 64 KiB to 16 MiB", 0, 1, ANY_POINT, NULL},
        {"one domain, over 16 MiB", 0, 2, ANY_POINT, NULL},
        {"network, under 64 KiB", 1, 0, ANY_POINT, NULL},
        {"network, 64 KiB to 16 MiB", 1, 1, ANY_POINT, NULL},
        {"network, over 16 MiB", 1, 2, ANY_POINT, NULL},
        {"all-to-all", ANY_POINT, ANY_POINT, FC_ALLTOALL, NULL},
    };
    g_auto(Solution) solution = solve(measurements);
    print_table(measurements, &solution, rows, FC_COUNT(rows));
    g_autoptr(GString) text =
        g_string_new("# Written by `make fit`, from published nccl-tests timings (docs/accuracy.md).\n"
                     "# docs/model.md explains each key.\nformat = 1\n");
    add_parameters(text, solution.logs);
    add_range(text, "domain", 0, measurements, solution.left_out);
    add_range(text, "network", 1, measurements, solution.left_out);
    g_autofree char *points = list_points(measurements, solution.left_out);
    return fc_file_write("models/data/fitted.ini", text->str, error) &&
           fc_file_write("build/left-out.tsv", points, error);
}

int main(int count, char **words)
{
    if (count != 2) {
        (void)fprintf(stderr, "usage: fit MEASUREMENTS.jsonl, from the project's root\n");
        return FC_ERROR_INPUT;
    }
    g_autoptr(GError) error = NULL;
    Measurements measurements = {FC_ARRAY_OF(Sweep), FC_ARRAY_OF(Point)};
    if (read_scored_lines(words[1], read_sweep, &measurements, &error) && fit(&measurements, &error))
        return 0;
    (void)fprintf(stderr, "fit: %s\n", error->message);
    return error->code;
}
