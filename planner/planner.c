#include "planner/planner.h"

#include <math.h>

#include "base/intern.h"
#include "base/parallel.h"
#include "sim/flow_engine.h"
#include "sim/step_engine.h"

#define CLEARLY_SLOWER 1.001

const char *const fc_engine_names[] = {"flow", "step", NULL};

FcPlanner *fc_planner_new(const FcJob *job, FcCollective collective)
{
    FcPlanner *planner = g_new(FcPlanner, 1);
    *planner =
        (FcPlanner){.job = job, .collective = collective, .graphs = fc_search_graphs(job), .gpus_a_thread = 1};
    planner->sizing = fc_sizing_of(planner->graphs);
    for (int32_t i = 0; i < FC_ALGORITHM_COUNT; i++)
        fc_algorithm_check((FcAlgorithmId)i, planner->graphs, collective, &planner->refusals[i]);
    return planner;
}

void fc_planner_free(FcPlanner *planner)
{
    if (!planner)
        return;
    for (int32_t i = 0; i < FC_ALGORITHM_COUNT; i++) {
        g_clear_error(&planner->refusals[i]);
        for (int32_t order = 0; order < FC_ORDER_COUNT; order++)
            fc_layout_free(planner->layouts[i][order]);
    }
    fc_graphs_free(planner->graphs);
    g_free(planner);
}

bool fc_planner_schedule(FcPlanner *planner, const FcRecipe *recipe, int64_t bytes, FcSchedule *schedule,
                         GError **error)
{
    if (planner->refusals[recipe->algorithm])
        return fc_fail(error, "%s", planner->refusals[recipe->algorithm]->message);
    if (!fc_algorithm_check_protocol(recipe->algorithm, recipe->protocol, error))
        return false;
    FcLayout **layout = &planner->layouts[recipe->algorithm][recipe->order];
    if (!*layout)
        *layout = fc_algorithm_build(recipe->algorithm, planner->graphs, planner->collective, planner->root,
                                     recipe->order);
    *schedule = fc_sizing_schedule(&planner->sizing, *layout, recipe, bytes);
    return true;
}

/* A layout is traced once for each class of protocol, for the most channels asked of it. */
typedef struct {
    const FcLayout *layout;
    FcProtocol protocol;
    int32_t channels;
    FcTraffic *traffic;
} TraceTask;

typedef struct {
    int32_t trace;
    int32_t channels;
} EngineKey;

typedef struct {
    const FcPlanner *planner;
    FcOutcome *outcomes;
    int32_t count;
    TraceTask *traces;
    FcIntern *engines;  /* EngineKey */
    int32_t *engine_of; /* by outcome */
    GError **errors;    /* by task */
    FcIntern *sizes;    /* int64_t */
    double *to_beat_s;  /* by size: the fastest contender so far */
    GMutex lock;        /* on that */
} Batch;

static void trace(int32_t index, void *context)
{
    const Batch *batch = context;
    TraceTask *task = &batch->traces[index];
    task->traffic = fc_traffic_new(batch->planner->job, task->layout, task->protocol, task->channels,
                                   batch->planner->shortcuts, &batch->errors[index]);
}

/* Enters a time for the outcome's size, and returns the fastest so far. */
static double contend(Batch *batch, const FcOutcome *outcome, double time_s)
{
    double *to_beat_s = &batch->to_beat_s[fc_intern_find(batch->sizes, &outcome->bytes)];
    g_mutex_lock(&batch->lock);
    time_s = *to_beat_s = MIN(*to_beat_s, time_s);
    g_mutex_unlock(&batch->lock);
    return time_s;
}

/* Tasks run from the last engine to the first, since later candidates tend to be faster and so cut more. */
static void run_flow_engine(int32_t task, void *context)
{
    Batch *batch = context;
    const int32_t index = batch->engines->count - 1 - task;
    const EngineKey *key = &FC_INTERNED(batch->engines, EngineKey)[index];
    if (!batch->traces[key->trace].traffic)
        return;
    g_autoptr(FcFlowEngine) engine = fc_flow_engine_new(batch->traces[key->trace].traffic, key->channels);
    for (int32_t i = 0; i < batch->count; i++) {
        FcOutcome *outcome = &batch->outcomes[i];
        const bool may_cut = outcome->is_contender && batch->planner->shortcuts == FC_SHORTCUTS_ON;
        if (batch->engine_of[i] != index || (may_cut && fc_flow_engine_bound_s(engine, &outcome->schedule) >
                                                            CLEARLY_SLOWER * contend(batch, outcome, INFINITY)))
            continue;
        outcome->prediction = fc_flow_engine_predict(engine, &outcome->schedule, batch->planner->gpus_a_thread);
        outcome->is_timed = true;
        if (may_cut)
            contend(batch, outcome, outcome->prediction.time_s);
    }
}

static void predict_by_flow(Batch *batch)
{
    g_autoptr(FcIntern) layouts = fc_intern_new(2 * sizeof(uint64_t));
    g_autoptr(FcIntern) engines = batch->engines = fc_intern_new(sizeof(EngineKey));
    g_autofree TraceTask *traces = batch->traces =
        FC_NEW(TraceTask, FC_ALGORITHM_COUNT * FC_ORDER_COUNT * FC_PROTOCOL_COUNT);
    g_autoptr(FcIntern) sizes = batch->sizes = fc_intern_new(sizeof(int64_t));
    g_autofree double *to_beat_s = batch->to_beat_s = FC_NEW(double, batch->count);
    g_autofree int32_t *engine_of = batch->engine_of = FC_NEW(int32_t, batch->count);
    for (int32_t i = 0; i < batch->count; i++) {
        const FcSchedule *schedule = &batch->outcomes[i].schedule;
        const EngineKey key = {fc_intern(layouts, (uint64_t[]){(uintptr_t)schedule->layout,
                                                               fc_route_class_of(schedule->protocol)}),
                               schedule->channels};
        traces[key.trace] = (TraceTask){schedule->layout, schedule->protocol,
                                        MAX(traces[key.trace].channels, key.channels), NULL};
        engine_of[i] = fc_intern(engines, &key);
        to_beat_s[fc_intern(sizes, &batch->outcomes[i].bytes)] = INFINITY;
    }
    g_mutex_init(&batch->lock);
    fc_parallel_for(layouts->count, batch->planner->threads, trace, batch);
    fc_parallel_for(engines->count, batch->planner->threads, run_flow_engine, batch);
    g_mutex_clear(&batch->lock);
    for (int32_t i = 0; i < layouts->count; i++)
        fc_traffic_free(traces[i].traffic);
}

static void run_step_engine(int32_t index, void *context)
{
    const Batch *batch = context;
    FcOutcome *outcome = &batch->outcomes[index];
    outcome->is_timed =
        fc_step_engine_predict(batch->planner->job, &outcome->schedule, batch->planner->gpus_a_thread,
                               &outcome->prediction, &batch->errors[index]);
}

bool fc_planner_predict(FcPlanner *planner, FcEngine engine, FcOutcome *outcomes, int32_t count, GError **error)
{
    for (int32_t i = 0; i < count; i++) {
        outcomes[i].is_timed = false;
        if (!fc_planner_schedule(planner, &outcomes[i].recipe, outcomes[i].bytes, &outcomes[i].schedule,
                                 error) ||
            (engine == FC_ENGINE_STEP && !fc_step_engine_check_size(&outcomes[i].schedule, error)))
            return false;
    }
    g_autofree GError **errors = FC_NEW(GError *, count);
    Batch batch = {.planner = planner, .outcomes = outcomes, .count = count, .errors = errors};
    if (engine == FC_ENGINE_FLOW)
        predict_by_flow(&batch);
    else
        fc_parallel_for(count, planner->threads, run_step_engine, &batch);

    bool ok = true;
    for (int32_t i = 0; i < count; i++) {
        if (errors[i] && ok)
            g_propagate_error(error, errors[i]);
        else if (errors[i])
            g_error_free(errors[i]);
        ok &= !errors[i];
    }
    return ok;
}
