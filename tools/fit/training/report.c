/* The error by site, and how good the first choice is among the published layouts of one job. */
#include <math.h>
#include <stdio.h>

#include "tools/fit/training/fit.h"

enum {
    MIN_LAYOUTS = 5
};

static double predicted_s(const Case *one, bool is_left_out)
{
    return is_left_out ? one->left_out_s : one->fitted_s;
}

/* The larger of prediction and measurement over the smaller, less one. */
static double error_of(const Case *one, bool is_left_out)
{
    return expm1(fabs(log(predicted_s(one, is_left_out) / one->measured_s)));
}

/* The least error that `share` of the cases keep within, at one site or, for NULL, with all weighing the same.
 */
static double quantile(const GArray *cases, const char *site, bool is_left_out, double share)
{
    g_autofree double *weights = FC_NEW(double, cases->len);
    double sum = 0;
    for (int32_t i = 0; i < FC_LEN(cases); i++) {
        const Case *one = case_at(cases, i);
        if ((!site || one->site == site) && predicted_s(one, is_left_out) > 0)
            sum += weights[i] = 1.0 / count_at(cases, one->site);
    }
    double min = NAN;
    for (int32_t i = 0; i < FC_LEN(cases); i++) {
        const double error = error_of(case_at(cases, i), is_left_out);
        double within = 0;
        for (int32_t j = 0; j < FC_LEN(cases); j++)
            within += error_of(case_at(cases, j), is_left_out) <= error ? weights[j] : 0;
        if (weights[i] > 0 && within >= share * sum - 1e-9)
            min = fmin(min, error);
    }
    return min;
}

static void print_errors(const GArray *cases, const char *site)
{
    printf("%-18s %5d", site ? site : "all", site ? count_at(cases, site) : FC_LEN(cases));
    for (int32_t column = 0; column < 4; column++) {
        const double error = quantile(cases, site, column >= 2, column % 2 ? 0.9 : 0.5);
        if (isnan(error))
            printf(" %9s", "-");
        else
            printf(" %8.1f%%", 100 * error);
    }
    printf("\n");
}

static bool is_same_job(const Case *a, const Case *b)
{
    return a->site == b->site && a->model == b->model && a->gpu == b->gpu &&
           a->scenario.job->rank_count == b->scenario.job->rank_count && a->step->flops == b->step->flops;
}

/* Prints nothing unless `first` is the first case of a job with several layouts. */
static void print_choice(const GArray *cases, const Case *first)
{
    const Case *chosen[2] = {first, first};
    double best_s = INFINITY;
    int32_t layouts = 0;
    for (int32_t i = 0; i < FC_LEN(cases); i++) {
        const Case *one = case_at(cases, i);
        if (!is_same_job(one, first))
            continue;
        if (one < first)
            return;
        layouts++;
        best_s = MIN(best_s, one->measured_s);
        for (int32_t is_left_out = 0; is_left_out < 2; is_left_out++)
            if (predicted_s(one, is_left_out) < predicted_s(chosen[is_left_out], is_left_out))
                chosen[is_left_out] = one;
    }
    if (layouts >= MIN_LAYOUTS)
        printf("%s, %s on %d GPUs: of %d layouts, the first choice is %.1f%% slower than the best; left out, "
               "%.1f%%\n",
               first->site, first->model, first->scenario.job->rank_count, layouts,
               100 * (chosen[0]->measured_s / best_s - 1), 100 * (chosen[1]->measured_s / best_s - 1));
}

void print_report(const GArray *cases)
{
    printf("%-24s %19s %19s\n%-18s %5s %9s %9s %9s %9s\n", "", "fitted", "left out", "site", "steps", "median",
           "p90", "median", "p90");
    print_errors(cases, NULL);
    g_autoptr(GHashTable) sites = g_hash_table_new(NULL, NULL);
    for (int32_t i = 0; i < FC_LEN(cases); i++)
        if (g_hash_table_add(sites, (gpointer)case_at(cases, i)->site))
            print_errors(cases, case_at(cases, i)->site);
    for (int32_t i = 0; i < FC_LEN(cases); i++)
        print_choice(cases, case_at(cases, i));
}
