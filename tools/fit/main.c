<<<<<<< HEAD
/* `make fit`: fits the catalogue's free parameters to published nccl-tests timings, checks the fit by leaving
 * each site out, and rewrites models/data/fitted.ini. docs/accuracy.md describes the method. */
=======
/* Gauss-Newton on the parameters' logarithms. The simulator is dear, so each round takes its slopes once and
 * lets MINPACK minimise the robust loss on that linear model. */
>>>>>>> next
#include <math.h>
#include <stdio.h>

#include "base/file.h"
#include "base/units.h"
#include "tools/fit/fit.h"
#include "tools/fit/minimise.h"

/* By size band: how far healthy sites with the same hardware lie apart, as a logarithm. */
static const double site_spreads[] = {0.15, 0.15, 0.05};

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
<<<<<<< HEAD
    return add_sweep(measurements, options, run, (Point){site, .has_network = has_network}, site_spreads,
                     error);
=======
    for (int32_t point = 0; point < problem->points; point++) {
        const double ratio =
            values[point] / site_spreads[fc_size_band(point_at(problem->measurements, point)->bytes)];
        values[point] = cauchy_residual(ratio, problem->weights[point]);
    }
    return 0;
>>>>>>> next
}

/* For tools/fit/plot.gp: measured and left-out predicted microseconds, and whether a network is crossed. */
static char *list_points(const Measurements *measurements, const double *left_out)
{
<<<<<<< HEAD
    GString *text = g_string_new(NULL);
    for (int32_t i = 0; i < FC_LEN(measurements->points); i++) {
        const Point *point = point_at(measurements, i);
        g_string_append_printf(text, "%g\t%g\t%d\n", point->measured_s / FC_US,
                               point->measured_s * exp(left_out[i]) / FC_US, point->has_network);
=======
    g_autofree double *step = FC_NEW(double, parameter_count);
    minimise(linear_model, problem, problem->points + 2 * parameter_count, step, parameter_count, 1e-6);
    for (int32_t i = 0; i < parameter_count; i++)
        problem->logs[i] = MIN(problem->logs[i] + step[i], log(parameters[i].max));
}

/* `matters` says which sweeps each parameter touches; the first round finds that out. Nudges go downward, which
 * no bound forbids. */
static void take_slopes(Problem *problem, bool *matters, bool is_first_round)
{
    const GArray *sweeps = problem->measurements->sweeps;
    for (int32_t i = 0; i < parameter_count; i++) {
        double *slopes = memcpy(problem->slopes + (ptrdiff_t)i * problem->points, problem->residuals,
                                (size_t)problem->points * sizeof(double));
        bool *is_wanted = matters + (ptrdiff_t)i * FC_LEN(sweeps);
        const bool is_of_network =
            g_str_has_prefix(parameters[i].name, "net.") || strstr(parameters[i].name, "proxy");
        for (int32_t j = 0; j < FC_LEN(sweeps) && is_first_round; j++) {
            const Sweep *sweep = &FC_ITEMS(sweeps, Sweep)[j];
            is_wanted[j] = !is_of_network || sweep->scenario.job->island_count > 1;
        }
        problem->logs[i] -= NUDGE;
        find_residuals(problem->measurements, problem->logs, is_wanted, slopes);
        problem->logs[i] += NUDGE;
        for (int32_t j = 0; j < FC_LEN(sweeps); j++) {
            const Sweep *sweep = &FC_ITEMS(sweeps, Sweep)[j];
            is_wanted[j] &= !is_first_round;
            for (int32_t point = sweep->first_point; point < sweep->first_point + sweep->point_count; point++) {
                slopes[point] = (problem->residuals[point] - slopes[point]) / NUDGE;
                is_wanted[j] |= slopes[point] != 0;
            }
        }
    }
}

/* Every site weighs the same, however many points it published. */
static void weigh(Problem *problem, const char *left_out_fold)
{
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    for (int32_t i = 0; i < problem->points; i++) {
        gpointer site = (gpointer)point_at(problem->measurements, i)->site;
        g_hash_table_insert(counts, site,
                            GINT_TO_POINTER(GPOINTER_TO_INT(g_hash_table_lookup(counts, site)) + 1));
    }
    for (int32_t i = 0; i < problem->points; i++) {
        const Point *point = point_at(problem->measurements, i);
        const double site_points = GPOINTER_TO_INT(g_hash_table_lookup(counts, point->site));
        problem->weights[i] = point->fold == left_out_fold ? 0 : 1 / site_points / g_hash_table_size(counts);
    }
}

/* Fits again without the fold, keeping the slopes, and predicts the fold's points. */
static void leave_out(const Problem *whole, const char *fold, double *left_out)
{
    const Measurements *measurements = whole->measurements;
    Problem problem = *whole;
    g_autofree double *logs = problem.logs = FC_COPY(double, whole->logs, parameter_count);
    g_autofree double *residuals = problem.residuals = FC_COPY(double, whole->residuals, whole->points);
    g_autofree bool *is_in_fold = FC_NEW(bool, measurements->sweeps->len);
    for (int32_t i = 0; i < FC_LEN(measurements->sweeps); i++)
        is_in_fold[i] =
            point_at(measurements, FC_ITEMS(measurements->sweeps, Sweep)[i].first_point)->fold == fold;
    weigh(&problem, fold);
    for (int32_t round = 1; round <= FOLD_ROUNDS; round++) {
        improve(&problem);
        find_residuals(measurements, logs, round < FOLD_ROUNDS ? NULL : is_in_fold,
                       round < FOLD_ROUNDS ? residuals : left_out);
>>>>>>> next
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
