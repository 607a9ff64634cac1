#include "planner/timer.h"

#include <math.h>

#include "base/intern.h"
#include "base/progress.h"
#include "sim/flow/engine.h"

#define CLEARLY_SLOWER 1.001

/* A layout is traced once for each class of protocol, for the most channels asked of it. */
typedef struct {
    const FcLayout *layout;
    FcProtocol protocol;
    int32_t period;
    double workers;         /* of a channel */
    int32_t asked_channels; /* within the period */
    FcTraffic *traffic;
    GError *failure;
    /* By channel count. Only those that serve no contest are kept, since they take much memory. */
    FcFlowEngine *engines[FC_MAX_CHANNELS + 1];
} Trace;

struct FcTimer {
    FcPlanner *planner;
    FcIntern *keys;
    GPtrArray *traces;
    GMutex lock; /* on every `to_beat_s` */
};

typedef struct {
    int32_t trace;
    int32_t channels;
} EngineKey;

typedef struct {
    FcTimer *timer;
    const FcEntrant *entrants;
    GPtrArray *stale;  /* Trace */
    FcIntern *engines; /* EngineKey */
    int32_t *firsts;   /* by engine: its first entrant, plus one */
    int32_t *nexts;    /* by entrant: the next of its engine, plus one */
} Batch;

static void forget(Trace *trace)
{
    for (int32_t channels = 0; channels <= FC_MAX_CHANNELS; channels++)
        g_clear_pointer(&trace->engines[channels], fc_flow_engine_free);
    g_clear_pointer(&trace->traffic, fc_traffic_free);
    g_clear_error(&trace->failure);
}

static void trace_free(gpointer trace)
{
    forget(trace);
    g_free(trace);
}

FcTimer *fc_timer_new(FcPlanner *planner)
{
    FcTimer *timer = g_new(FcTimer, 1);
    *timer = (FcTimer){planner, fc_intern_new(2 * sizeof(uint64_t)),
                       .traces = g_ptr_array_new_with_free_func(trace_free)};
    g_mutex_init(&timer->lock);
    return timer;
}

void fc_timer_free(FcTimer *timer)
{
    if (!timer)
        return;
    fc_intern_free(timer->keys);
    g_ptr_array_unref(timer->traces);
    g_mutex_clear(&timer->lock);
    g_free(timer);
}

static void trace_layout(int32_t index, void *context)
{
    const Batch *batch = context;
    const FcPlanner *planner = batch->timer->planner;
    Trace *trace = batch->stale->pdata[index];
    forget(trace);
    trace->traffic = fc_traffic_new(planner->job, trace->layout, trace->protocol, trace->asked_channels,
                                    planner->shortcuts, &trace->failure);
}

/* Enters a time, and returns the fastest so far. */
static double contend(FcTimer *timer, double *to_beat_s, double time_s)
{
    g_mutex_lock(&timer->lock);
    time_s = *to_beat_s = MIN(*to_beat_s, time_s);
    g_mutex_unlock(&timer->lock);
    return time_s;
}

static void time_entrant(FcTimer *timer, const FcFlowEngine *engine, const FcEntrant *entrant)
{
    FcOutcome *outcome = entrant->outcome;
    if (entrant->to_beat_s && fc_flow_engine_bound_s(engine, &outcome->schedule) >
                                  CLEARLY_SLOWER * contend(timer, entrant->to_beat_s, INFINITY))
        return;
    outcome->prediction = fc_flow_engine_predict(engine, &outcome->schedule, timer->planner->gpus_a_thread);
    outcome->is_timed = true;
    if (entrant->to_beat_s && !outcome->schedule.layout->is_sample)
        contend(timer, entrant->to_beat_s, outcome->prediction.time_s);
}

/* Tasks run from the last engine to the first, since later candidates tend to be faster and so cut more. */
static void run_engine(int32_t task, void *context)
{
    const Batch *batch = context;
    const int32_t index = batch->engines->count - 1 - task;
    const EngineKey *key = &FC_INTERNED(batch->engines, EngineKey)[index];
    Trace *trace = batch->timer->traces->pdata[key->trace];
    if (!trace->traffic)
        return;
    FcFlowEngine **engine = &trace->engines[key->channels];
    bool is_kept = *engine;
    if (!*engine)
        *engine = fc_flow_engine_new(trace->traffic, key->channels);
    for (int32_t next = batch->firsts[index]; next > 0; next = batch->nexts[next - 1]) {
        time_entrant(batch->timer, *engine, &batch->entrants[next - 1]);
        is_kept |= !batch->entrants[next - 1].to_beat_s;
    }
    if (!is_kept)
        g_clear_pointer(engine, fc_flow_engine_free);
}

static int32_t find_trace(FcTimer *timer, const FcSchedule *schedule)
{
    const FcLayout *layout = schedule->layout;
    const FcProtocol class = fc_route_class_of(schedule->protocol);
    const int32_t index = fc_intern(timer->keys, (uint64_t[]){(uintptr_t)layout, class});
    if (index == FC_LEN(timer->traces)) {
        const Trace trace = {layout, class,
                             fc_traffic_period(timer->planner->job, layout, timer->planner->shortcuts),
                             .workers = fc_channel_worker_count(fc_layout_channel(layout, 0))};
        g_ptr_array_add(timer->traces, FC_COPY(Trace, &trace, 1));
    }
    return index;
}

static bool is_stale(const Trace *trace)
{
    return !trace->failure && trace->asked_channels > (trace->traffic ? trace->traffic->traced : 0);
}

bool fc_timer_reserve(FcTimer *timer, const FcSchedule *schedule, double *budget)
{
    const int32_t index = find_trace(timer, schedule);
    Trace *trace = timer->traces->pdata[index];
    const int32_t channels = MIN(schedule->channels, trace->period);
    if (channels <= trace->asked_channels)
        return true;
    const double workers = trace->workers * (channels - (is_stale(trace) ? trace->asked_channels : 0));
    if (workers > *budget)
        return false;
    *budget -= workers;
    trace->asked_channels = channels;
    return true;
}

/* The longest first, so that the threads end together. */
static gint compare_efforts(gconstpointer a, gconstpointer b)
{
    const Trace *first = *(const Trace *const *)a;
    const Trace *second = *(const Trace *const *)b;
    const double excess = second->workers * second->asked_channels - first->workers * first->asked_channels;
    return FC_COMPARE(excess, 0);
}

bool fc_timer_run(FcTimer *timer, const FcEntrant *entrants, int32_t count, GError **error)
{
    g_autoptr(GPtrArray) stale = g_ptr_array_new();
    g_autoptr(FcIntern) engines = fc_intern_new(sizeof(EngineKey));
    g_autofree int32_t *firsts = FC_NEW(int32_t, count);
    g_autofree int32_t *nexts = FC_NEW(int32_t, count);
    Batch batch = {timer, entrants, stale, engines, firsts, nexts};
    for (int32_t i = 0; i < count; i++) {
        FcOutcome *outcome = entrants[i].outcome;
        const int32_t engine =
            fc_intern(engines, &(EngineKey){find_trace(timer, &outcome->schedule), outcome->schedule.channels});
        fc_timer_reserve(timer, &outcome->schedule, &(double){INFINITY});
        outcome->is_timed = false;
        nexts[i] = firsts[engine];
        firsts[engine] = i + 1;
    }
    for (int32_t i = 0; i < FC_LEN(timer->traces); i++)
        if (is_stale(timer->traces->pdata[i]))
            g_ptr_array_add(stale, timer->traces->pdata[i]);
    g_ptr_array_sort(stale, compare_efforts);
    fc_metered_for("tracing layouts", FC_LEN(stale), timer->planner->threads, trace_layout, &batch);
    fc_metered_for("timing schedules", engines->count, timer->planner->threads, run_engine, &batch);
    for (int32_t i = 0; i < engines->count; i++) {
        const Trace *trace = timer->traces->pdata[FC_INTERNED(engines, EngineKey)[i].trace];
        if (trace->failure)
            return fc_fail(error, "%s", trace->failure->message);
    }
    return true;
}
