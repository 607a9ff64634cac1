#include "cli/replay_layouts.h"

#include <math.h>

#include "base/progress.h"
#include "base/units.h"
#include "cli/table.h"
#include "traces/llm/step.h"

typedef struct {
    FcLlmLayout layout;
    double step_s;
    double compute_s;
    double exposed_s;
    double bubble_s;
    double mfu;
    double memory_bytes;
    bool has_capacity;
} Row;

typedef struct {
    FcInvocation *invocation;
    const FcJob *job;
    const FcCallPolicy *policy;
    int32_t threads;
    FcLlmShape shape;
    GArray *rows;
    int32_t too_large;
    double min_bytes; /* of those */
    GError *refusal;  /* of a layout that made no step; one that suits the model, if there is any */
} Ranking;

static bool add_row(Ranking *ranking, const FcLlmStep *step, GError **error)
{
    g_autoptr(FcWorkload) workload = fc_llm_step_write(step);
    g_auto(FcStepTime) time = {0};
    if (!fc_replay_step(workload, ranking->job, ranking->policy, ranking->threads, &time, error))
        return false;
    const Row row = {step->layout,       time.step_s,
                     time.compute_s,     fc_step_exposed_s(&time),
                     time.bubble_s,      fc_step_mfu(workload, &time),
                     step->memory_bytes, step->capacity_bytes > 0};
    g_array_append_val(ranking->rows, row);
    return true;
}

/* Fails only if the replay does. */
static bool try_layout(Ranking *ranking, int32_t tp, int32_t pp, GError **error)
{
    g_autoptr(FcSettings) options = fc_settings_new();
    g_autoptr(FcWarnings) warnings = fc_warnings_new();
    g_autoptr(GError) refusal = NULL;
    fc_settings_overlay(options, ranking->invocation->options);
    fc_settings_set_integer(options, "tp", tp, FC_OPTION);
    fc_settings_set_integer(options, "pp", pp, FC_OPTION);
    if (pp == 1 && !fc_settings_find(ranking->invocation->options, "pp"))
        fc_settings_remove(options, "vp");
    FcLlmLayout layout;
    const bool suits =
        fc_llm_layout_read(&layout, options, &ranking->shape, ranking->job->rank_count, &refusal);
    g_autoptr(FcLlmStep) step = suits ? fc_llm_step_new(options, ranking->job, warnings, &refusal) : NULL;
    if (!step) {
        g_prefix_error(&refusal, "with --tp %d --pp %d: ", tp, pp);
        if (suits)
            fc_warn(ranking->invocation->warnings, "a layout is left out; %s", refusal->message);
        if (suits || !ranking->refusal) {
            g_clear_error(&ranking->refusal);
            ranking->refusal = g_steal_pointer(&refusal);
        }
        return true;
    }
    if (step->capacity_bytes > 0 && step->memory_bytes > step->capacity_bytes) {
        ranking->too_large++;
        ranking->min_bytes = MIN(ranking->min_bytes, step->memory_bytes);
        return true;
    }
    fc_warnings_append(ranking->invocation->warnings, warnings);
    return add_row(ranking, step, error);
}

/* Tensor parallelism stays within a scale-up domain unless it is given. */
static bool try_layouts(Ranking *ranking, GError **error)
{
    const FcSettings *options = ranking->invocation->options;
    const int32_t ranks = ranking->job->rank_count;
    int32_t given_tp = 0;
    int32_t given_pp = 0;
    int32_t vp = 1; /* checked here, since a layout without a pipeline drops it */
    if (!fc_settings_integer(options, "tp", 1, ranks, &given_tp, error) ||
        !fc_settings_integer(options, "pp", 1, ranks, &given_pp, error) ||
        !fc_settings_integer(options, "vp", 1, ranking->shape.layers, &vp, error))
        return false;
    const int32_t max_tp = given_tp ? given_tp : fc_job_island_size(ranking->job, 0);
    const int32_t max_pp = given_pp ? given_pp : ranking->shape.layers;
    g_autoptr(FcMeter) meter = fc_meter_new("layouts timed", 0);
    for (int32_t tp = MAX(given_tp, 1); tp <= max_tp; tp++) {
        for (int32_t pp = MAX(given_pp, 1); pp <= max_pp; pp++) {
            if (!try_layout(ranking, tp, pp, error))
                return false;
            fc_meter_set(meter, FC_LEN(ranking->rows));
        }
    }
    if (ranking->rows->len > 0)
        return true;
    if (ranking->too_large > 0)
        return fc_fail(
            error,
            "no layout fits in GPU memory: the smallest of %d needs %.1f GiB; raise --zero or --nodes, lower "
            "--micro-batch, or --recompute more",
            ranking->too_large, ranking->min_bytes / FC_GIB);
    return fc_fail(error, "no layout suits this model, batch and job; %s", ranking->refusal->message);
}

static gint compare_rows(gconstpointer a, gconstpointer b)
{
    return (((const Row *)a)->step_s > ((const Row *)b)->step_s) -
           (((const Row *)a)->step_s < ((const Row *)b)->step_s);
}

static void report(const Ranking *ranking)
{
    static const FcColumn columns[] = {
        {"tp", "", "tp", false},
        {"pp", "", "pp", false},
        {"dp", "", "dp", false},
        {"step", "(s)", "step_s", false},
        {"compute", "(s)", "compute_s", false},
        {"exposed", "(s)", "exposed_comm_s", false},
        {"bubble", "(s)", "bubble_s", false},
        {"MFU", "", "mfu", false},
        {"memory", "(GiB)", "memory_gib", false},
    };
    FcInvocation *invocation = ranking->invocation;
    g_autoptr(FcTable) table = fc_table_new(columns, FC_COUNT(columns));
    json_t *list = json_array();
    for (int32_t i = 0; i < FC_LEN(ranking->rows); i++) {
        const Row *row = &FC_ITEMS(ranking->rows, Row)[i];
        const int32_t degrees[] = {row->layout.tp, row->layout.pp, row->layout.dp};
        const double reals[] = {row->step_s, row->compute_s, row->exposed_s, row->bubble_s, row->mfu};
        json_t *fields = json_pack("{s:i, s:f, s:o}", "ranks", ranking->job->rank_count, "memory_bytes",
                                   row->memory_bytes, "fits", row->has_capacity ? json_true() : json_null());
        for (int32_t j = 0; j < FC_COUNT(degrees); j++) {
            fc_table_add(table, "%d", degrees[j]);
            json_object_set_new(fields, columns[j].csv_name, json_integer(degrees[j]));
        }
        for (int32_t j = 0; j < FC_COUNT(reals); j++) {
            fc_table_add(table, "%.4f", reals[j]);
            json_object_set_new(fields, columns[FC_COUNT(degrees) + j].csv_name, json_real(reals[j]));
        }
        fc_table_add(table, "%.1f", row->memory_bytes / FC_GIB);
        json_array_append_new(list, fields);
    }
    fc_print_line(invocation, "# Layouts of %s on %d ranks, fastest first; %d more do not fit in GPU memory",
                  ranking->shape.name, ranking->job->rank_count, ranking->too_large);
    fc_table_print(table, invocation);
    json_object_update(invocation->json, json_array_get(list, 0));
    json_object_set_new(invocation->json, "layouts", list);
}

static bool check_options(const FcInvocation *invocation, const FcScenario *scenario, GError **error)
{
    static const char *const clashes[] = {"trace",      "recorded", "timeline", "plot",
                                          "every-rank", "replan",   "fill"};
    for (int32_t i = 0; i < FC_COUNT(clashes); i++)
        if (fc_settings_find(invocation->options, clashes[i]))
            return fc_fail(error, "--layouts and --%s cannot go together; keep one", clashes[i]);
    if (invocation->jobs->len + scenario->late_faults->len > 0)
        return fc_fail(
            error, "--layouts times one job on a cluster that does not change; drop --job and any fault's at=");
    return (fc_settings_find(invocation->options, "model") &&
            fc_settings_find(invocation->options, "global-batch")) ||
           fc_fail(error, "--layouts compares ways to do one step; give --model and --global-batch");
}

bool fc_rank_layouts(FcInvocation *invocation, const FcScenario *scenario, const FcCallPolicy *policy,
                     int32_t threads, GError **error)
{
    if (!check_options(invocation, scenario, error))
        return false;
    const FcSetting *model = fc_settings_find(invocation->options, "model");
    g_autoptr(GArray) rows = FC_ARRAY_OF(Row);
    Ranking ranking = {invocation, scenario->job, policy, threads, .rows = rows, .min_bytes = INFINITY};
    const bool ok =
        fc_llm_shape_open(&ranking.shape, model, invocation->warnings, error) && try_layouts(&ranking, error);
    g_clear_error(&ranking.refusal);
    if (ok) {
        g_array_sort(rows, compare_rows);
        report(&ranking);
    }
    return ok;
}
