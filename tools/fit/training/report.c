/* The error by site, how often the range holds, and how good the first choice is among the published layouts of
 * one job. */
#include <math.h>
#include <stdio.h>

#include "tools/fit/training/fit.h"

#define RANGE_SHARE 0.8

enum {
    MIN_LAYOUTS = 5
};

/* The steps of one row of the table. */
typedef struct {
    const char *name;
    const char *site; /* or NULL */
    bool takes_dense;
    bool takes_experts;
} Row;

static bool has_experts(const Case *one)
{
    return one->step->llm->experts > 0;
}

/* Within a row every site weighs the same. The weights add up to 1. */
static double *weights_of(const GArray *cases, Row row)
{
    double *weights = FC_NEW(double, cases->len);
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    for (int32_t i = 0; i < FC_LEN(cases); i++) {
        const Case *one = case_at(cases, i);
        weights[i] =
            (!row.site || one->site == row.site) && (has_experts(one) ? row.takes_experts : row.takes_dense);
        if (weights[i] > 0)
            g_hash_table_insert(counts, (gpointer)one->site,
                                GINT_TO_POINTER(GPOINTER_TO_INT(g_hash_table_lookup(counts, one->site)) + 1));
    }
    for (int32_t i = 0; i < FC_LEN(cases); i++)
        if (weights[i] > 0)
            weights[i] /= (double)g_hash_table_size(counts) *
                          GPOINTER_TO_INT(g_hash_table_lookup(counts, case_at(cases, i)->site));
    return weights;
}

static double predicted_s(const Case *one, bool is_left_out)
{
    return is_left_out ? one->left_out.step_s : one->fitted.step_s;
}

/* The larger of prediction and measurement over the smaller, less one. */
static double error_of(const Case *one, bool is_left_out)
{
    return expm1(fabs(log(predicted_s(one, is_left_out) / one->measured_s)));
}

/* The least error that `share` of the weight keeps within. */
static double quantile(const GArray *cases, const double *weights, bool is_left_out, double share)
{
    double min = NAN;
    for (int32_t i = 0; i < FC_LEN(cases); i++) {
        const double error = error_of(case_at(cases, i), is_left_out);
        double within = 0;
        for (int32_t j = 0; weights[i] > 0 && j < FC_LEN(cases); j++)
            within += error_of(case_at(cases, j), is_left_out) <= error ? weights[j] : 0;
        if (within >= share - 1e-9)
            min = fmin(min, error);
    }
    return min;
}

/* `errors` are of dense steps, and of those with experts. */
static double share_in_range(const GArray *cases, const double *weights, const double errors[2])
{
    double share = 0;
    for (int32_t i = 0; i < FC_LEN(cases); i++) {
        const Case *one = case_at(cases, i);
        const Replayed *step = &one->left_out;
        const double spread = 1 + errors[has_experts(one)];
        if (step->compute_s / spread + step->low_traffic_s <= one->measured_s &&
            one->measured_s <= step->compute_s * spread + step->high_traffic_s)
            share += weights[i];
    }
    return share;
}

double range_error(const GArray *cases, bool of_experts)
{
    g_autofree double *weights = weights_of(cases, (Row){NULL, NULL, !of_experts, of_experts});
    int32_t percent = 0;
    while (percent < 100 &&
           share_in_range(cases, weights, (double[]){percent / 100.0, percent / 100.0}) < RANGE_SHARE)
        percent++;
    return percent / 100.0;
}

static void print_row(const GArray *cases, Row row, const double errors[2])
{
    g_autofree double *weights = weights_of(cases, row);
    int32_t count = 0;
    double bias = 0;
    for (int32_t i = 0; i < FC_LEN(cases); i++) {
        count += weights[i] > 0;
        bias += weights[i] * log(case_at(cases, i)->left_out.step_s / case_at(cases, i)->measured_s);
    }
    printf("%-18s %5d", row.name, count);
    for (int32_t column = 0; column < 4; column++)
        printf(" %8.1f%%", 100 * quantile(cases, weights, column >= 2, column % 2 ? 0.9 : 0.5));
    printf(" %+8.1f%% %8.0f%%\n", 100 * expm1(bias), 100 * share_in_range(cases, weights, errors));
}

static bool is_same_job(const Case *a, const Case *b)
{
    return a->site == b->site && a->model == b->model && strcmp(a->step->gpu.name, b->step->gpu.name) == 0 &&
           a->step->layout.precision == b->step->layout.precision &&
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
    const double errors[] = {range_error(cases, false), range_error(cases, true)};
    printf("%-24s %19s %39s\n%-18s %5s %9s %9s %9s %9s %9s %9s\n", "", "fitted", "left out", "site", "steps",
           "median", "p90", "median", "p90", "bias", "in range");
    print_row(cases, (Row){"all", NULL, true, true}, errors);
    print_row(cases, (Row){"dense", NULL, true, false}, errors);
    print_row(cases, (Row){"experts", NULL, false, true}, errors);
    g_autoptr(GHashTable) sites = g_hash_table_new(NULL, NULL);
    int32_t too_large = 0;
    for (int32_t i = 0; i < FC_LEN(cases); i++) {
        const Case *one = case_at(cases, i);
        too_large += one->step->memory_bytes > one->step->capacity_bytes;
        if (g_hash_table_add(sites, (gpointer)one->site))
            print_row(cases, (Row){one->site, one->site, true, true}, errors);
    }
    for (int32_t i = 0; i < FC_LEN(cases); i++)
        print_choice(cases, case_at(cases, i));
    printf("%d of these steps are said not to fit in memory\n", too_large);
}
