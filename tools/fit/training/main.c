/* Replays are dear, so MINPACK works on a closed form of each step's compute, plus what the last replay took
 * beyond it. Every figure that is reported comes from a replay. */
#include <cminpack.h>
#include <math.h>
#include <stdio.h>

#include "base/file.h"
#include "models/profile.h"
#include "tools/fit/training/fit.h"

#define PRIOR_WEIGHT 1e-2 /* of a squared log ratio to the first guess; all cases together weigh 1 */
#define SITE_SPREAD 0.05  /* the scale of a Cauchy loss, under which a case far from the others hardly pulls */

/* Only fp8 steps were published for the GPUs after Ampere, so these share all else with it, each in proportion
 * to its own peak, best matrix multiply and memory. Those of one GPU are together. */
static const struct {
    const char *gpu;
    const char *key;
    double prior;  /* a physical first guess, which the fit is weakly held to */
    double spread; /* how far off that guess may be, as a logarithm */
    double max;
} parameters[] = {
    {"*", "matmul_efficiency", 0.95, 0.1, 1},
    {"*", "attention_efficiency", 0.55, 0.3, 1},
    {"*", "memory_efficiency", 0.75, 0.2, 1},
    {"*", "matmul_depth", 128, 1, 1e4},
    {"*", "matmul_tail", 1.8e6, 1, 1e8}, /* half a wave of 128 by 256 tiles on 108 multiprocessors */
    {"*", "kernel_us", 5, 1, 1e3},
    {"hopper", "attention_efficiency", 0.55, 0.3, 1},
    {"hopper", "fp8_efficiency", 0.8, 0.5, 1},
    {"blackwell", "attention_efficiency", 0.55, 0.3, 1},
    {"blackwell", "fp8_efficiency", 0.8, 0.5, 1},
    {"gb300", "fp8_efficiency", 0.8, 0.5, 1}, /* a later chip with more power, at the same nominal peak */
};

enum {
    PARAMETERS = FC_COUNT(parameters),
    ROUNDS = 2
};

typedef struct {
    const GArray *cases;
    const char *left_out_site; /* or NULL */
    double logs[PARAMETERS];
} Problem;

static char *profile_of(const double *logs, int32_t digits)
{
    GString *text = g_string_new("# Written by `make fit-training`, from published training steps.\n"
                                 "# docs/training.md explains each key.\nformat = 1\n");
    for (int32_t i = 0; i < PARAMETERS; i++) {
        if (i == 0 || strcmp(parameters[i].gpu, parameters[i - 1].gpu) != 0)
            g_string_append_printf(text, "\n[gpu %s]\n", parameters[i].gpu);
        g_string_append_printf(text, "%s = %.*g\n", parameters[i].key, digits,
                               MIN(exp(logs[i]), parameters[i].max));
    }
    return g_string_free(text, FALSE);
}

enum {
    STORED_DIGITS = 3,
    ALL_DIGITS = 17
};

static FcModel *model_of(const double *logs, int32_t digits)
{
    g_autofree char *text = profile_of(logs, digits);
    g_autoptr(FcSettings) values = fc_settings_new();
    g_autoptr(GError) error = NULL;
    FcModel *model = fc_profile_parse(text, "the fit", values, &error) ? fc_model_new(values, &error) : NULL;
    if (!model)
        g_error("%s", error->message);
    return model;
}

/* Every site weighs the same, however many steps it published. */
static int find_residuals(void *context, G_GNUC_UNUSED int outputs, int inputs, const double *logs,
                          double *values, G_GNUC_UNUSED int flag)
{
    const Problem *problem = context;
    const int32_t count = FC_LEN(problem->cases);
    g_autoptr(FcModel) model = model_of(logs, ALL_DIGITS);
    double weights = 0;
    for (int32_t i = 0; i < count; i++) {
        Case *one = case_at(problem->cases, i);
        const double weight =
            one->site == problem->left_out_site ? 0 : 1.0 / count_at(problem->cases, one->site);
        const double ratio = log((estimate_s(one, model) + one->rest_s) / one->measured_s) / SITE_SPREAD;
        values[i] = copysign(sqrt(weight * log1p(ratio * ratio)), ratio);
        weights += weight;
    }
    for (int32_t i = 0; i < count; i++)
        values[i] /= sqrt(weights);
    for (int32_t i = 0; i < inputs; i++)
        values[count + i] = sqrt(PRIOR_WEIGHT) * (logs[i] - log(parameters[i].prior)) / parameters[i].spread +
                            MAX(logs[i] - log(parameters[i].max), 0);
    return 0;
}

static Problem first_guess(const GArray *cases, const char *left_out_site)
{
    Problem problem = {cases, left_out_site, {0}};
    for (int32_t i = 0; i < PARAMETERS; i++)
        problem.logs[i] = log(parameters[i].prior);
    return problem;
}

static void improve(Problem *problem)
{
    const int outputs = FC_LEN(problem->cases) + PARAMETERS;
    const int room = outputs * PARAMETERS + 5 * PARAMETERS + outputs;
    g_autofree double *values = FC_NEW(double, outputs);
    g_autofree double *work = FC_NEW(double, room);
    int pivots[PARAMETERS];
    lmdif1(find_residuals, problem, outputs, PARAMETERS, problem->logs, values, 1e-6, pivots, work, room);
}

static void replay_all(const Problem *problem)
{
    g_autoptr(FcModel) model = model_of(problem->logs, STORED_DIGITS);
    for (int32_t i = 0; i < FC_LEN(problem->cases); i++) {
        Case *one = case_at(problem->cases, i);
        one->fitted_s = replay_s(one, model);
        one->rest_s = one->fitted_s - estimate_s(one, model);
    }
}

static bool has_gpu_elsewhere(const GArray *cases, const Case *one)
{
    for (int32_t i = 0; i < FC_LEN(cases); i++)
        if (case_at(cases, i)->gpu == one->gpu && case_at(cases, i)->site != one->site)
            return true;
    return false;
}

/* Fits from the first guess without the site, and predicts its steps. */
static void leave_out(const GArray *cases, const char *site)
{
    Problem problem = first_guess(cases, site);
    improve(&problem);
    (void)fprintf(stderr, "without %s:", site);
    for (int32_t i = 0; i < PARAMETERS; i++)
        (void)fprintf(stderr, " %.3g", MIN(exp(problem.logs[i]), parameters[i].max));
    (void)fprintf(stderr, "\n");
    g_autoptr(FcModel) model = model_of(problem.logs, STORED_DIGITS);
    for (int32_t i = 0; i < FC_LEN(cases); i++)
        if (case_at(cases, i)->site == site && has_gpu_elsewhere(cases, case_at(cases, i)))
            case_at(cases, i)->left_out_s = replay_s(case_at(cases, i), model);
}

static bool fit(const GArray *cases, GError **error)
{
    Problem problem = first_guess(cases, NULL);
    replay_all(&problem);
    for (int32_t round = 0; round < ROUNDS; round++) {
        (void)fprintf(stderr, "round %d of %d\n", round + 1, ROUNDS);
        improve(&problem);
        replay_all(&problem);
    }
    g_autoptr(GHashTable) sites = g_hash_table_new(NULL, NULL);
    for (int32_t i = 0; i < FC_LEN(cases); i++)
        if (g_hash_table_add(sites, (gpointer)case_at(cases, i)->site))
            leave_out(cases, case_at(cases, i)->site);
    print_report(cases);

    g_autoptr(GString) rows = g_string_new("id\tmeasured_s\tfitted_s\tleft_out_s\n");
    for (int32_t i = 0; i < FC_LEN(cases); i++) {
        const Case *one = case_at(cases, i);
        g_string_append_printf(rows, "%s\t%g\t%g\t%g\n", one->id, one->measured_s, one->fitted_s,
                               one->left_out_s);
    }
    g_autofree char *profile = profile_of(problem.logs, STORED_DIGITS);
    return fc_file_write("models/data/training.ini", profile, error) &&
           fc_file_write("build/training-steps.tsv", rows->str, error);
}

int main(int count, char **words)
{
    if (count != 2) {
        (void)fprintf(stderr, "usage: fit-training STEPS.jsonl, from the project's root\n");
        return FC_ERROR_INPUT;
    }
    g_autoptr(GError) error = NULL;
    const GArray *cases = read_cases(words[1], &error);
    if (cases && fit(cases, &error))
        return 0;
    (void)fprintf(stderr, "fit-training: %s\n", error->message);
    return error->code;
}
