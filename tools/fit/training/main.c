/* Replays are dear, so MINPACK works on each step's lower bound, plus what the last replay took beyond it.
 * Every figure that is reported comes from a replay. */
#include <math.h>
#include <stdio.h>

#include "base/file.h"
#include "base/parallel.h"
#include "models/profile.h"
#include "tools/fit/minimise.h"
#include "tools/fit/training/fit.h"

#define PRIOR_WEIGHT 1e-2 /* of a squared log ratio to the first guess; all cases together weigh 1 */
#define SITE_SPREAD 0.15  /* the scale of a Cauchy loss, under which a case far from the others hardly pulls */

/* Those of one part are together. */
static const struct {
    const char *part;
    const char *key;
    double prior;  /* a physical first guess, which the fit is weakly held to */
    double spread; /* how far off that guess may be, as a logarithm */
} parameters[] = {
    {"gpu *", "pointwise_share", 0.8, 0.2},      {"gpu *", "attention_backward_share", 0.85, 0.2},
    {"gpu hopper", "sustained_share", 0.9, 0.1}, {"gpu blackwell", "sustained_share", 0.9, 0.1},
    {"stack megatron", "kernel_share", 1, 0.1},  {"stack megatron", "launch_us", 30, 1},
    {"stack tuned", "kernel_share", 1, 0.1},     {"stack tuned", "launch_us", 30, 1},
    {"stack pytorch", "kernel_share", 1, 0.1},   {"stack pytorch", "launch_us", 30, 1},
};

enum {
    PARAMETERS = FC_COUNT(parameters),
    ROUNDS = 2,
    STORED_DIGITS = 3,
    ALL_DIGITS = 17
};

typedef struct {
    const GArray *cases;
    const char *left_out_site; /* or NULL */
    double logs[PARAMETERS];
    const FcModel *model; /* of the logs that are being tried */
    const char *keys[PARAMETERS + 1];
} Problem;

static GString *profile_of(const double *logs, int32_t digits)
{
    GString *text = g_string_new("# Written by `make fit-training`, from published training steps.\n"
                                 "# docs/training.md explains each key.\nformat = 1\n");
    for (int32_t i = 0; i < PARAMETERS; i++) {
        if (i == 0 || strcmp(parameters[i].part, parameters[i - 1].part) != 0)
            g_string_append_printf(text, "\n[%s]\n", parameters[i].part);
        g_string_append_printf(text, "%s = %.*g\n", parameters[i].key, digits, exp(logs[i]));
    }
    return text;
}

static FcModel *model_of(const double *logs, int32_t digits)
{
    g_autoptr(GString) text = profile_of(logs, digits);
    g_autoptr(FcSettings) values = fc_settings_new();
    g_autoptr(GError) error = NULL;
    FcModel *model =
        fc_profile_parse(text->str, "the fit", values, &error) ? fc_model_new(values, &error) : NULL;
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
        values[i] = 0;
        if (one->site == problem->left_out_site)
            continue;
        price(one, model, problem->keys);
        const double ratio =
            log((fc_llm_step_lower_bound_s(one->step) + one->rest_s) / one->measured_s) / SITE_SPREAD;
        values[i] = cauchy_residual(ratio, one->weight);
        weights += one->weight;
    }
    for (int32_t i = 0; i < count; i++)
        values[i] /= sqrt(weights);
    for (int32_t i = 0; i < inputs; i++)
        values[count + i] = sqrt(PRIOR_WEIGHT) * (logs[i] - log(parameters[i].prior)) / parameters[i].spread;
    return 0;
}

static Problem first_guess(const GArray *cases, const char *left_out_site)
{
    Problem problem = {cases, .left_out_site = left_out_site};
    for (int32_t i = 0; i < PARAMETERS; i++) {
        problem.logs[i] = log(parameters[i].prior);
        problem.keys[i] = parameters[i].key;
    }
    return problem;
}

static void improve(Problem *problem)
{
    minimise(find_residuals, problem, FC_LEN(problem->cases) + PARAMETERS, problem->logs, PARAMETERS, 1e-3);
}

static void replay_case(int32_t index, void *context)
{
    const Problem *problem = context;
    Case *one = case_at(problem->cases, index);
    if (problem->left_out_site && one->site != problem->left_out_site)
        return;
    price(one, problem->model, problem->keys);
    if (problem->left_out_site) {
        one->left_out = replay(one);
    } else {
        one->fitted = replay(one);
        one->rest_s = one->fitted.step_s - fc_llm_step_lower_bound_s(one->step);
    }
}

/* Replays all steps, or those of the site that was left out. */
static void replay_cases(Problem *problem)
{
    g_autoptr(FcModel) model = model_of(problem->logs, STORED_DIGITS);
    problem->model = model;
    fc_parallel_for(FC_LEN(problem->cases), 0, replay_case, problem);
    problem->model = NULL;
}

/* Fits from the first guess without the site, and predicts its steps. */
static void leave_out(const GArray *cases, const char *site)
{
    Problem problem = first_guess(cases, site);
    improve(&problem);
    (void)fprintf(stderr, "without %-16s", site);
    for (int32_t i = 0; i < PARAMETERS; i++)
        (void)fprintf(stderr, " %.3g", exp(problem.logs[i]));
    (void)fprintf(stderr, "\n");
    replay_cases(&problem);
}

static bool write_results(const Problem *problem, GError **error)
{
    const GArray *cases = problem->cases;
    g_autoptr(GString) rows = g_string_new("id\tmeasured_s\tfitted_s\tleft_out_s\tmemory_share\n");
    for (int32_t i = 0; i < FC_LEN(cases); i++) {
        const Case *one = case_at(cases, i);
        g_string_append_printf(rows, "%s\t%g\t%g\t%g\t%.3f\n", one->id, one->measured_s, one->fitted.step_s,
                               one->left_out.step_s, one->step->memory_bytes / one->step->capacity_bytes);
    }
    g_autoptr(GString) profile = profile_of(problem->logs, STORED_DIGITS);
    g_autofree char *errors = g_strdup_printf("[gpu *]\ncompute_error = %.2f\nexpert_error = %.2f\n",
                                              range_error(cases, false), range_error(cases, true));
    g_string_replace(profile, "[gpu *]\n", errors, 1);
    return fc_file_write("models/data/training.ini", profile->str, error) &&
           fc_file_write("build/training-steps.tsv", rows->str, error);
}

static bool fit(const GArray *cases, GError **error)
{
    Problem problem = first_guess(cases, NULL);
    replay_cases(&problem);
    for (int32_t round = 0; round < ROUNDS; round++) {
        (void)fprintf(stderr, "round %d of %d\n", round + 1, ROUNDS);
        improve(&problem);
        replay_cases(&problem);
    }
    g_autoptr(GHashTable) sites = g_hash_table_new(NULL, NULL);
    for (int32_t i = 0; i < FC_LEN(cases); i++)
        if (g_hash_table_add(sites, (gpointer)case_at(cases, i)->site))
            leave_out(cases, case_at(cases, i)->site);
    print_report(cases);
    return write_results(&problem, error);
}

int main(int count, char **words)
{
    if (count < 2) {
        (void)fprintf(stderr, "usage: fit-training STEPS.jsonl..., from the project's root\n");
        return FC_ERROR_INPUT;
    }
    g_autoptr(GError) error = NULL;
    GArray *cases = FC_ARRAY_OF(Case);
    for (int32_t i = 1; i < count && !error; i++)
        read_cases(cases, words[i], &error);
    if (!error && fit(cases, &error))
        return 0;
    (void)fprintf(stderr, "fit-training: %s\n", error->message);
    return error->code;
}
