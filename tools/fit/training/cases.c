/* Reads the published steps, and predicts them again and again with other efficiencies. */
#include <glib/gstdio.h>

#include "api/command.h"
#include "base/file.h"
#include "planner/replay.h"
#include "study/scenario/parser.h"
#include "tools/fit/training/fit.h"

#define CONFIG_PATH "build/fit-training-config.json"

static bool open_case(Case *one, const char *options, const json_t *config, GError **error)
{
    g_auto(FcOptions) parsed = fc_options_new();
    g_autoptr(FcWarnings) warnings = fc_warnings_new();
    g_autofree char *line = g_strconcat("--model " CONFIG_PATH " ", options, NULL);
    g_autofree char *text = json_dumps(config, 0);
    if (!fc_file_write(CONFIG_PATH, text, error) ||
        !fc_options_parse_text(&parsed, &fc_command_replay.syntax, line, error) ||
        !fc_scenario_open(&one->scenario, &parsed, (FcScenarioSetup){0}, warnings, error))
        return false;
    one->step = fc_llm_step_new(parsed.settings, one->scenario.job, warnings, error);
    (void)g_remove(CONFIG_PATH);
    one->gpu = one->step ? fc_intern_string(one->step->gpu->name) : NULL;
    return one->step != NULL;
}

static bool add_case(GArray *cases, const char *line, FcOrigin origin, GError **error)
{
    json_auto_t *root = json_loads(line, 0, NULL);
    Case one = {0};
    const char *options = NULL;
    json_t *config = NULL;
    int is_scored = true;
    if (json_unpack(root, "{s:s, s:s, s:s, s:s, s:o, s:F, s?b}", "id", &one.id, "site", &one.site, "model",
                    &one.model, "options", &options, "config", &config, "step_s", &one.measured_s, "scored",
                    &is_scored) != 0)
        return fc_fail_at(error, origin,
                          "this is not a step; each line needs id, site, model, options, config and step_s");
    if (!is_scored)
        return true;
    one.id = fc_intern_string(one.id);
    one.site = fc_intern_string(one.site);
    one.model = fc_intern_string(one.model);
    if (!open_case(&one, options, config, error))
        return false;
    g_array_append_val(cases, one);
    return true;
}

GArray *read_cases(const char *path, GError **error)
{
    g_autofree char *text = fc_file_read_text(path, error);
    if (!text)
        return NULL;
    g_autoptr(GArray) cases = FC_ARRAY_OF(Case);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (int32_t i = 0; lines[i]; i++)
        if (*lines[i] && !add_case(cases, lines[i], fc_origin(path, i + 1), error))
            return NULL;
    return g_steal_pointer(&cases);
}

int32_t count_at(const GArray *cases, const char *site)
{
    int32_t count = 0;
    for (int32_t i = 0; i < FC_LEN(cases); i++)
        count += case_at(cases, i)->site == site;
    return count;
}

/* The slowest stage runs every micro-batch, and one chunk of each other stage fills and drains the pipeline. */
double estimate_s(Case *one, const FcModel *model)
{
    FcLlmStep *step = one->step;
    fc_llm_step_price(step, fc_model_find(model, FC_PART_GPU, one->gpu));
    double slowest_s = 0;
    double sum_s = 0;
    for (int32_t stage = 0; stage < step->layout.pp; stage++) {
        const double stage_s = fc_llm_stage_compute_s(&step->stages[stage]);
        slowest_s = MAX(slowest_s, stage_s);
        sum_s += stage_s;
    }
    return slowest_s * step->layout.micro_batches + (sum_s - slowest_s) / step->layout.vp +
           fc_llm_stage_optimizer_s(&step->stages[0], step->gpu);
}

double replay_s(Case *one, const FcModel *model)
{
    fc_llm_step_price(one->step, fc_model_find(model, FC_PART_GPU, one->gpu));
    g_autoptr(FcWorkload) workload = fc_llm_step_write(one->step);
    g_auto(FcStepTime) result = {0};
    g_autoptr(GError) error = NULL;
    if (!fc_replay_step(workload, one->scenario.job, &(FcCallPolicy){0}, 0, &result, &error))
        g_error("%s: %s", one->id, error->message);
    return result.step_s;
}
