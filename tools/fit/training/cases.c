/* Reads the published steps, and predicts them again and again with other parameters. */
#include <glib/gstdio.h>

#include "api/command.h"
#include "base/file.h"
#include "models/fields.h"
#include "sim/replay/call_cache.h"
#include "study/scenario/parser.h"
#include "tools/fit/training/fit.h"
#include "traces/llm/write.h"

static const FcCallPolicy nccls_choice = {0};

/* A file is read once in a context, so each config has a name of its own. */
static bool open_case(Case *one, const char *stack, const char *options, const json_t *config, GError **error)
{
    g_auto(FcOptions) parsed = fc_options_new();
    g_autoptr(FcWarnings) warnings = fc_warnings_new();
    g_autofree char *path = g_strdup_printf("build/%s.json", one->id);
    g_autofree char *line = g_strdup_printf("--model %s --stack %s %s", path, stack, options);
    g_autofree char *text = json_dumps(config, 0);
    if (fc_file_write(path, text, error) &&
        fc_options_parse_text(&parsed, &fc_command_replay.syntax, line, error) &&
        fc_scenario_open(&one->scenario, &parsed, (FcScenarioSetup){0}, warnings, error))
        one->step = fc_llm_step_new(parsed.settings, one->scenario.job, warnings, error);
    (void)g_remove(path);
    if (!one->step) {
        g_prefix_error(error, "%s: ", one->id);
        return false;
    }
    one->calls = fc_call_cache_new(one->scenario.job, fc_scheduler_of(&nccls_choice));
    return true;
}

static bool add_case(GArray *cases, const char *line, FcOrigin origin, GError **error)
{
    json_auto_t *root = json_loads(line, 0, NULL);
    Case one = {0};
    const char *stack = NULL;
    const char *options = NULL;
    json_t *config = NULL;
    int is_scored = true;
    if (json_unpack(root, "{s:s, s:s, s:s, s:s, s:s, s:o, s:F, s?b}", "id", &one.id, "site", &one.site, "model",
                    &one.model, "stack", &stack, "options", &options, "config", &config, "step_s",
                    &one.measured_s, "scored", &is_scored) != 0)
        return fc_fail_at(
            error, origin,
            "this is not a step; each line needs id, site, model, stack, options, config and step_s");
    if (!is_scored)
        return true;
    one.id = fc_intern_string(one.id);
    one.site = fc_intern_string(one.site);
    one.model = fc_intern_string(one.model);
    if (!open_case(&one, stack, options, config, error))
        return false;
    g_array_append_val(cases, one);
    return true;
}

bool read_cases(GArray *cases, const char *path, GError **error)
{
    g_autofree char *text = fc_file_read_text(path, error);
    if (!text)
        return false;
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (int32_t i = 0; lines[i]; i++)
        if (*lines[i] && !add_case(cases, lines[i], fc_origin(path, i + 1), error))
            return false;
    for (int32_t i = 0; i < FC_LEN(cases); i++) {
        int32_t count = 0;
        for (int32_t j = 0; j < FC_LEN(cases); j++)
            count += case_at(cases, j)->site == case_at(cases, i)->site;
        case_at(cases, i)->weight = 1.0 / count;
    }
    return true;
}

/* The case's own options may have set the part's other keys. */
static void copy_keys(void *part, const char *name, FcPartKind kind, const FcModel *model,
                      const char *const *keys)
{
    const char *fitted = fc_model_find(model, kind, name);
    for (const char *const *key = keys; *key; key++) {
        const FcField *field = fc_field_find(kind, *key);
        if (field)
            memcpy((char *)part + field->offset, fitted + field->offset, sizeof(double));
    }
}

void price(Case *one, const FcModel *model, const char *const *keys)
{
    FcGpuModel gpu = *fc_job_gpu(one->scenario.job, 0)->model;
    FcStack *stack = &one->step->layout.stack;
    copy_keys(&gpu, gpu.name, FC_PART_GPU, model, keys);
    copy_keys(stack, stack->name, FC_PART_STACK, model, keys);
    g_autoptr(GError) error = NULL;
    if (!fc_llm_step_price(one->step, &gpu, &error))
        g_error("%s: %s", one->id, error->message);
}

Replayed replay(const Case *one)
{
    const FcJob *job = one->scenario.job;
    const FcClusterEpoch epoch = {0, &job, &job};
    g_autoptr(GError) error = NULL;
    g_autoptr(FcWorkload) workload = fc_llm_step_write(one->step, &error);
    const FcWorkload *const workloads[] = {workload};
    g_auto(FcStepTime) result = {0};
    if (!workload || !fc_replay(&(FcReplay){workloads, 1, &epoch, 1, fc_scheduler_of(&nccls_choice),
                                            .threads = 1, .cache = one->calls},
                                &result, &error))
        g_error("%s: %s", one->id, error->message);
    workload->model_flops = 0; /* which leaves its compute exact in the range */
    const FcStepRange range = fc_step_range(workload, job, &result);
    const double compute_s = result.step_s - fc_step_exposed_s(&result);
    return (Replayed){result.step_s, range.low_s - compute_s, range.high_s - compute_s, compute_s};
}
