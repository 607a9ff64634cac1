/* Gauss-Newton on the parameters' logarithms. The simulator is dear, so each round takes its slopes once and
 * lets MINPACK minimise the robust loss on that linear model. */
#include <stdio.h>

#include "tools/fit/fit.h"
#include "tools/fit/minimise.h"

#define PRIOR_WEIGHT 1e-2 /* of a squared log ratio to the first guess; all points together weigh 1 */
#define STEP_WEIGHT 4e-3  /* keeps a round near where its slopes hold */
#define NUDGE 0.05

enum {
    ROUNDS = 6,
    FOLD_ROUNDS = 2
};

/* By size band: how far healthy sites with the same hardware lie apart, as a logarithm. It is the scale of
 * a Cauchy loss, under which a point far from the others hardly pulls on the fit. */
static const double site_spreads[] = {0.15, 0.15, 0.05};

typedef struct {
    const Measurements *measurements;
    int32_t points;
    double *slopes;  /* [parameter][point] */
    double *weights; /* by point; 0 leaves it out */
    double *logs;
    double *residuals;
} Problem;

static int linear_model(void *context, G_GNUC_UNUSED int outputs, int inputs, const double *step,
                        double *values, G_GNUC_UNUSED int flag)
{
    const Problem *problem = context;
    memcpy(values, problem->residuals, (size_t)problem->points * sizeof *values);
    for (int32_t i = 0; i < inputs; i++) {
        const double *slopes = problem->slopes + (ptrdiff_t)i * problem->points;
        for (int32_t point = 0; point < problem->points; point++)
            values[point] += slopes[point] * step[i];
        const double beyond = MAX(problem->logs[i] + step[i] - log(parameters[i].max), 0);
        values[problem->points + i] = sqrt(PRIOR_WEIGHT) *
                                          (problem->logs[i] + step[i] - log(parameters[i].prior)) /
                                          parameters[i].spread +
                                      beyond;
        values[problem->points + inputs + i] = sqrt(STEP_WEIGHT) * step[i];
    }
    for (int32_t point = 0; point < problem->points; point++)
        values[point] = cauchy_residual(
            values[point] / site_spreads[fc_size_band(point_at(problem->measurements, point)->bytes)],
            problem->weights[point]);
    return 0;
}

static void improve(Problem *problem)
{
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
    }
}

Solution solve(const Measurements *measurements)
{
    Problem problem = {.measurements = measurements, .points = FC_LEN(measurements->points)};
    g_autofree double *slopes = problem.slopes = FC_NEW(double, (int64_t)parameter_count *problem.points);
    g_autofree double *weights = problem.weights = FC_NEW(double, problem.points);
    double *logs = problem.logs = FC_NEW(double, parameter_count);
    double *residuals = problem.residuals = FC_NEW(double, problem.points);
    g_autofree bool *matters = FC_NEW(bool, parameter_count *FC_LEN(measurements->sweeps));
    for (int32_t i = 0; i < parameter_count; i++)
        logs[i] = log(parameters[i].prior);
    weigh(&problem, NULL);
    find_residuals(measurements, logs, NULL, residuals);
    for (int32_t round = 0; round < ROUNDS; round++) {
        (void)fprintf(stderr, "round %d of %d\n", round + 1, ROUNDS);
        if (round % 2 == 0)
            take_slopes(&problem, matters, round == 0);
        improve(&problem);
        find_residuals(measurements, logs, NULL, residuals);
    }

    double *left_out = FC_NEW(double, problem.points);
    g_autoptr(GHashTable) folds = g_hash_table_new(NULL, NULL);
    for (int32_t i = 0; i < problem.points; i++)
        if (g_hash_table_add(folds, (gpointer)point_at(measurements, i)->fold))
            leave_out(&problem, point_at(measurements, i)->fold, left_out);
    return (Solution){logs, residuals, left_out};
}
