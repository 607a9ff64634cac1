#include "study/timing/layouts.h"

#include <math.h>

#include "base/progress.h"
#include "base/units.h"
#include "traces/llm/config.h"
#include "traces/llm/write.h"

typedef struct {
    FcLayoutRanking *ranking;
    const FcStepSetting *setting;
    const FcSettings *given;
    FcWarnings *warnings;
    const FcLlm *llm;
    double min_bytes; /* of the layouts that are too large */
    GError *refusal;  /* of a layout that made no step; one that suits the model, if there is any */
} Search;

static bool add_layout(const Search *search, const FcLlmStep *step, GError **error)
{
    const FcStepSetting *setting = search->setting;
    g_autoptr(FcWorkload) workload = fc_llm_step_write(step, error);
    g_auto(FcStepTime) time = {0};
    if (!workload ||
        !fc_replay_step(workload, setting->scenario.job, &setting->policy, setting->threads, &time, error))
        return false;
    const FcRankedLayout ranked = {step->layout, fc_step_summary(workload, setting->scenario.job, &time, 1),
                                   fc_step_exposed_s(&time), fc_step_mfu(workload, &time)};
    g_array_append_val(search->ranking->layouts, ranked);
    return true;
}

/* Fails only if the replay does. */
static bool try_layout(Search *search, int32_t tp, int32_t pp, GError **error)
{
    g_autoptr(FcSettings) options = fc_settings_new();
    g_autoptr(FcWarnings) warnings = fc_warnings_new();
    g_autoptr(GError) refusal = NULL;
    fc_settings_overlay(options, search->given);
    fc_settings_set_integer(options, "tp", tp, FC_OPTION);
    fc_settings_set_integer(options, "pp", pp, FC_OPTION);
    if (pp == 1 && !fc_settings_find(search->given, "pp"))
        fc_settings_remove(options, "vp");
    FcLlmLayout layout;
    const bool suits =
        fc_llm_layout_read(&layout, options, search->llm, search->setting->scenario.cluster->model,
                           search->setting->scenario.job->rank_count, &refusal);
    g_autoptr(FcLlmStep) step =
        suits ? fc_llm_step_new(options, search->setting->scenario.job, warnings, &refusal) : NULL;
    if (!step) {
        g_prefix_error(&refusal, "with --tp %d --pp %d: ", tp, pp);
        if (suits)
            fc_warn(search->warnings, "a layout is left out; %s", refusal->message);
        if (suits || !search->refusal) {
            g_clear_error(&search->refusal);
            search->refusal = g_steal_pointer(&refusal);
        }
        return true;
    }
    if (step->capacity_bytes > 0 && step->memory_bytes > step->capacity_bytes) {
        search->ranking->too_large++;
        search->min_bytes = MIN(search->min_bytes, step->memory_bytes);
        return true;
    }
    fc_warnings_append(search->warnings, warnings);
    return add_layout(search, step, error);
}

/* Tensor parallelism stays within a scale-up domain unless it is given. */
static bool try_layouts(Search *search, GError **error)
{
    const FcSettings *options = search->given;
    const int32_t ranks = search->setting->scenario.job->rank_count;
    int32_t given_tp = 0;
    int32_t given_pp = 0;
    int32_t vp = 1; /* checked here, since a layout without a pipeline drops it */
    if (!fc_settings_integer(options, "tp", 1, ranks, &given_tp, error) ||
        !fc_settings_integer(options, "pp", 1, ranks, &given_pp, error) ||
        !fc_settings_integer(options, "vp", 1, FC_LEN(search->llm->layers), &vp, error))
        return false;
    const int32_t max_tp = given_tp ? given_tp : fc_job_island_size(search->setting->scenario.job, 0);
    const int32_t max_pp = given_pp ? given_pp : FC_LEN(search->llm->layers);
    g_autoptr(FcMeter) meter = fc_meter_new("layouts timed", 0);
    for (int32_t tp = MAX(given_tp, 1); tp <= max_tp; tp++) {
        for (int32_t pp = MAX(given_pp, 1); pp <= max_pp; pp++) {
            if (!try_layout(search, tp, pp, error))
                return false;
            fc_meter_set(meter, FC_LEN(search->ranking->layouts));
        }
    }
    if (search->ranking->layouts->len > 0)
        return true;
    if (search->ranking->too_large > 0)
        return fc_fail(
            error,
            "no layout fits in GPU memory: the smallest of %d needs %.1f GiB; raise --zero or --nodes, lower "
            "--micro-batch, or --recompute more",
            search->ranking->too_large, search->min_bytes / FC_GIB);
    return fc_fail(error, "no layout suits this model, batch and job; %s", search->refusal->message);
}

static gint by_step_time(gconstpointer one, gconstpointer other)
{
    return FC_COMPARE(((const FcRankedLayout *)one)->step.step_s, ((const FcRankedLayout *)other)->step.step_s);
}

static bool check_options(const FcOptions *options, const FcStepSetting *setting, GError **error)
{
    static const char *const clashes[] = {"trace",      "recorded", "timeline", "plot",
                                          "every-rank", "replan",   "fill"};
    for (int32_t i = 0; i < FC_COUNT(clashes); i++)
        if (fc_options_have(options, clashes[i]))
            return fc_fail(error, "--layouts and --%s cannot go together; keep one", clashes[i]);
    if (options->jobs->len + setting->late_faults->len > 0)
        return fc_fail(
            error, "--layouts times one job on a cluster that does not change; drop --job and any fault's at=");
    return (fc_options_have(options, "model") && fc_options_have(options, "global-batch")) ||
           fc_fail(error, "--layouts compares ways to do one step; give --model and --global-batch");
}

bool fc_rank_layouts(FcLayoutRanking *ranking, const FcStepSetting *setting, const FcOptions *options,
                     FcWarnings *warnings, GError **error)
{
    ranking->layouts = FC_ARRAY_OF(FcRankedLayout);
    Search search = {ranking, setting, options->settings, warnings, .min_bytes = INFINITY};
    const bool ok = check_options(options, setting, error) &&
                    (search.llm = fc_llm_open(fc_settings_find(options->settings, "model"), warnings, error)) &&
                    try_layouts(&search, error);
    g_clear_error(&search.refusal);
    if (!ok)
        return false;
    ranking->model = fc_intern_string(search.llm->name);
    ranking->ranks = setting->scenario.job->rank_count;
    g_array_sort(ranking->layouts, by_step_time);
    return true;
}

void fc_layout_ranking_clear(FcLayoutRanking *ranking)
{
    g_clear_pointer(&ranking->layouts, g_array_unref);
}
