#include "sim/step/engine.h"

#include "base/heap.h"
#include "base/progress.h"
#include "schedules/progress.h"

#define MAX_STEPS 5e8
#define MAX_WORKERS 1e7

typedef enum {
    STEP_ENDS,
    LINKS_FREE,
    MESSAGE_ARRIVES,
    CREDIT_RETURNS,
    WORKER_DRAINS, /* its last message has left the links */
} EventKind;

typedef struct {
    bool is_busy;
    int32_t undrained; /* workers of the phase before, on its rank */
    double copy_s;     /* so far */
} WorkerState;

typedef struct {
    double free_at_s;
    double busy_s;
} Queue;

typedef struct {
    double bytes;
    double copied_s;
    double fence_s;
} Message;

typedef struct {
    Queue queue; /* free when the links have served its latest message */
    double last_arrival_s;
    double alone_s; /* what its latest message would take on idle links */
    int64_t begun;  /* counts of messages */
    int64_t written;
    int64_t sent;
    bool is_starting;
    bool awaits_links;
} ConnectionState;

typedef struct {
    FcProgram *program;
    FcCosts *costs;
    FcProgress *progress;
    WorkerState *workers;
    ConnectionState *connections;
    double last_start_s; /* of a worker's first step */
    Message *messages;   /* [connection][slot] */
} Channel;

typedef struct {
    const FcJob *job;
    FcCostFactors factors;
    int32_t depth;
    bool has_phases;
    int32_t channel_count;
    Channel *channels;
    Queue *links;
    FcStep *step;
    FcHeap events;
    double now_s;
} Engine;

static void post(Engine *engine, double time_s, EventKind kind, int32_t channel, int32_t subject)
{
    fc_heap_push(&engine->events, time_s, (int32_t)kind * FC_MAX_CHANNELS + channel, subject);
}

static void enqueue(Queue *queue, double now_s, double service_s)
{
    queue->free_at_s = MAX(queue->free_at_s, now_s) + service_s;
    queue->busy_s += service_s;
}

static Message *message_at(const Engine *engine, const Channel *channel, int32_t connection, int64_t number)
{
    return &channel->messages[(int64_t)connection * engine->depth + number % engine->depth];
}

/* A receiver clears a message to be sent only once it has reached that phase itself. */
static bool has_message(const Channel *channel, int32_t connection)
{
    return channel->connections[connection].sent < channel->connections[connection].written &&
           channel->workers[channel->program->connections[connection].to].undrained == 0;
}

/* Puts the connection's next message on its links, if the one before has left. */
static void occupy_route(const Engine *engine, const Channel *channel, int32_t connection)
{
    const FcCosts *costs = channel->costs;
    ConnectionState *state = &channel->connections[connection];
    state->is_starting = has_message(channel, connection) && state->queue.free_at_s <= engine->now_s;
    if (!state->is_starting)
        return;
    const double bytes = message_at(engine, channel, connection, state->sent)->bytes;
    const double wire_bytes = bytes / engine->factors.protocol->payload_share;
    state->alone_s = fc_hop_busy_s(&engine->factors, &costs->hops[connection], bytes);
    enqueue(&state->queue, engine->now_s, state->alone_s);
    for (int32_t i = costs->route_starts[connection]; i < costs->route_starts[connection + 1]; i++) {
        const FcLinkShare *use = &costs->links.items[i];
        const double link_s = wire_bytes * use->weight / engine->job->cluster->link_bytes_per_s[use->link];
        enqueue(&engine->links[use->link], engine->now_s, link_s);
        state->alone_s = MAX(state->alone_s, link_s);
    }
}

static void post_arrival(Engine *engine, int32_t index, int32_t connection)
{
    const Channel *channel = &engine->channels[index];
    const FcCosts *costs = channel->costs;
    ConnectionState *state = &channel->connections[connection];
    const Message *message = message_at(engine, channel, connection, state->sent++);
    for (int32_t i = costs->route_starts[connection]; i < costs->route_starts[connection + 1]; i++)
        state->queue.free_at_s =
            MAX(state->queue.free_at_s, engine->links[costs->links.items[i].link].free_at_s);
    const FcHopCost *hop = &costs->hops[connection];
    const double served_s = MAX(message->copied_s, state->queue.free_at_s);
    /* Stores and tokens trickle out from the start, but a NIC's message waits its turn whole. */
    const double span_s = hop->kind == FC_ROUTE_STORE || engine->factors.routes_tokens
                              ? served_s - engine->now_s
                              : state->alone_s;
    const double arrival_s = served_s + message->fence_s +
                             fc_hop_latency_s(&engine->factors, hop, message->bytes) -
                             fc_hop_overlap_s(&engine->factors, hop, message->bytes, span_s);
    state->last_arrival_s = MAX(state->last_arrival_s, arrival_s);
    post(engine, state->last_arrival_s, MESSAGE_ARRIVES, index, connection);
}

/* All that can start do so before any arrival is worked out, so messages that start together interleave. */
static void transmit(Engine *engine, int32_t index, int32_t first, int32_t count)
{
    const Channel *channel = &engine->channels[index];
    for (int32_t i = first; i < first + count; i++)
        occupy_route(engine, channel, i);
    for (int32_t i = first; i < first + count; i++) {
        ConnectionState *state = &channel->connections[i];
        if (state->is_starting)
            post_arrival(engine, index, i);
        if (has_message(channel, i) && !state->awaits_links) {
            state->awaits_links = true;
            post(engine, state->queue.free_at_s, LINKS_FREE, index, i);
        }
    }
}

/* Called whenever the worker may have sent its last message; only one such call finds that it has. */
static void watch_draining(Engine *engine, int32_t index, int32_t worker)
{
    const Channel *channel = &engine->channels[index];
    const FcWorker *self = &channel->program->workers[worker];
    if (!engine->has_phases ||
        channel->progress->workers[worker].next < channel->progress->workers[worker].steps)
        return;
    double drained_s = engine->now_s;
    for (int32_t i = self->first_out; i < self->first_out + self->out_count; i++) {
        if (channel->connections[i].sent < channel->connections[i].begun)
            return;
        drained_s = MAX(drained_s, channel->connections[i].queue.free_at_s);
    }
    post(engine, drained_s, WORKER_DRAINS, index, worker);
}

static void resume(Engine *engine, int32_t index, int32_t connection)
{
    const Channel *channel = &engine->channels[index];
    const int64_t sent = channel->connections[connection].sent;
    transmit(engine, index, connection, 1);
    if (channel->connections[connection].sent > sent)
        watch_draining(engine, index, channel->program->connections[connection].from);
}

/* A store is under way from the step's start, and is seen after the copy and its fence. Any other message is
 * written when the step ends. */
static void note_messages(const Engine *engine, const Channel *channel, const FcWorker *worker, double copy_s,
                          double fence_s)
{
    const FcStep *step = engine->step;
    for (int32_t i = 0, out = worker->first_out; i < step->out_count; i++) {
        if (step->outs[i].place != FC_PEER)
            continue;
        ConnectionState *state = &channel->connections[out];
        const bool is_store = channel->costs->hops[out].kind == FC_ROUTE_STORE;
        *message_at(engine, channel, out++, state->begun++) = (Message){
            (double)fc_step_bytes(step, step->outs[i].piece), engine->now_s + copy_s, is_store ? fence_s : 0};
        state->written += is_store;
    }
}

static void try_start(Engine *engine, int32_t index, int32_t worker_index)
{
    const Channel *channel = &engine->channels[index];
    const FcWorker *worker = &channel->program->workers[worker_index];
    const FcStep *step = engine->step;
    WorkerState *state = &channel->workers[worker_index];
    if (state->is_busy || state->undrained > 0 ||
        fc_progress_peek(channel->progress, worker_index, engine->step) != FC_TURN_READY)
        return;
    fc_progress_start(channel->progress, worker_index, step);
    const FcWorkCost *work = &channel->costs->works[worker_index];
    const double copy_s = fc_step_copy_s(&engine->factors, work, (double)fc_step_bytes(step, FC_ALL_PIECES));
    const double fence_s = step->piece_count > 0 ? fc_step_overhead_s(&engine->factors, work) : 0;
    const double end_s = engine->now_s + copy_s + fence_s;
    if (channel->progress->workers[worker_index].next == 0)
        engine->channels[index].last_start_s = engine->now_s;
    state->is_busy = true;
    state->copy_s += copy_s;

    note_messages(engine, channel, worker, copy_s, fence_s);
    transmit(engine, index, worker->first_out, worker->out_count);
    post(engine, end_s, STEP_ENDS, index, worker_index);
    const int32_t ins = fc_operands_use_peers(step->ins, step->in_count) ? worker->in_count : 0;
    for (int32_t i = 0; i < ins; i++) {
        const int32_t connection = channel->program->ins[worker->first_in + i];
        post(engine, end_s + channel->costs->hops[connection].latency_s, CREDIT_RETURNS, index, connection);
    }
}

static void end_step(Engine *engine, int32_t index, int32_t worker)
{
    const Channel *channel = &engine->channels[index];
    const FcProgram *program = channel->program;
    const FcWorker *self = &program->workers[worker];
    for (int32_t i = self->first_out; i < self->first_out + self->out_count; i++)
        channel->connections[i].written = channel->connections[i].begun;
    transmit(engine, index, self->first_out, self->out_count);
    channel->workers[worker].is_busy = false;
    fc_progress_finish(channel->progress, worker, engine->step);
    for (int32_t i = program->waiter_starts[worker]; i < program->waiter_starts[worker + 1]; i++)
        try_start(engine, index, program->waiters[i]);
    try_start(engine, index, worker);
    watch_draining(engine, index, worker);
}

static void begin_next_phase(Engine *engine, int32_t index, int32_t drained)
{
    const Channel *channel = &engine->channels[index];
    const FcProgram *program = channel->program;
    for (int32_t i = program->waiter_starts[drained]; i < program->waiter_starts[drained + 1]; i++) {
        const FcWorker *waiter = &program->workers[program->waiters[i]];
        if (waiter->lane->phase == program->workers[drained].lane->phase ||
            --channel->workers[program->waiters[i]].undrained > 0)
            continue;
        try_start(engine, index, program->waiters[i]);
        for (int32_t j = 0; j < waiter->in_count; j++)
            resume(engine, index, program->ins[waiter->first_in + j]);
    }
}

static void handle(Engine *engine, EventKind kind, int32_t index, int32_t subject)
{
    const Channel *channel = &engine->channels[index];
    switch (kind) {
    case STEP_ENDS:
        end_step(engine, index, subject);
        break;
    case LINKS_FREE:
        channel->connections[subject].awaits_links = false;
        resume(engine, index, subject);
        break;
    case MESSAGE_ARRIVES:
        if (channel->progress->fifos[subject].arrived++ == 0)
            try_start(engine, index, channel->program->connections[subject].to);
        break;
    case CREDIT_RETURNS:
        if (channel->progress->fifos[subject].credits++ == 0)
            try_start(engine, index, channel->program->connections[subject].from);
        break;
    case WORKER_DRAINS:
        begin_next_phase(engine, index, subject);
        break;
    }
}

/* Sets `end_s` to the time at which the last step ends. Fails only if it is cancelled. */
static bool run(Engine *engine, const FcSchedule *schedule, double *end_s, int64_t *events, GError **error)
{
    g_autoptr(FcMeter) meter =
        fc_meter_new("following steps", (int64_t)fc_schedule_step_count(schedule, 0) * schedule->channels);
    int64_t steps = 0;
    for (int32_t index = 0; index < engine->channel_count; index++)
        for (int32_t worker = 0; worker < engine->channels[index].program->worker_count; worker++)
            try_start(engine, index, worker);
    for (; engine->events.count > 0; ++*events) {
        const FcEvent event = fc_heap_pop(&engine->events);
        const EventKind kind = (EventKind)(event.kind / FC_MAX_CHANNELS);
        engine->now_s = event.time_s;
        *end_s = kind == STEP_ENDS ? event.time_s : *end_s;
        steps += kind == STEP_ENDS;
        if (!fc_meter_advance(meter, steps, error))
            return false;
        handle(engine, kind, event.kind % FC_MAX_CHANNELS, event.subject);
    }
    return true;
}

/* How long the first data takes to reach the last worker. The soonest channel shows it; the others
 * also queue behind that one. */
static double fill_s(const Engine *engine, const FcSchedule *schedule)
{
    double soonest_s = engine->channels[0].last_start_s;
    for (int32_t i = 1; i < schedule->channels; i++)
        soonest_s = MIN(soonest_s, engine->channels[i].last_start_s);
    return soonest_s;
}

static void consider_limit(FcPrediction *prediction, double time_s, FcLimit limit)
{
    if (time_s > prediction->transfer_s) {
        prediction->transfer_s = time_s;
        prediction->transfer_limit = limit;
    }
}

static bool explain(const Engine *engine, double end_s, FcPrediction *prediction, GError **error)
{
    for (int32_t link = 0; link < engine->job->cluster->link_count; link++) {
        fc_prediction_note_link(prediction, (FcBusyLink){link, 1, engine->links[link].busy_s});
        consider_limit(prediction, engine->links[link].busy_s, FC_LIMIT_LINK);
        prediction->crosses_leaves |=
            engine->links[link].busy_s > 0 &&
            fc_cluster_tier_of_link(engine->job->cluster, link) == FC_LINK_TIER_LEAF_UPLINKS;
    }
    for (int32_t index = 0; index < engine->channel_count; index++) {
        const Channel *channel = &engine->channels[index];
        for (int32_t i = 0; i < channel->program->connection_count; i++)
            consider_limit(prediction, channel->connections[i].queue.busy_s, FC_LIMIT_CONNECTION);
        for (int32_t i = 0; i < channel->program->worker_count; i++) {
            consider_limit(prediction, channel->workers[i].copy_s, FC_LIMIT_THREAD_BLOCK);
            if (channel->progress->workers[i].next < channel->progress->workers[i].steps) {
                fc_set_error(error, FC_ERROR_CHECK, FC_COMMAND_LINE,
                             "deadlock: rank %d has work left on channel %d, and nothing is under way",
                             channel->program->workers[i].rank, index);
                return false;
            }
        }
    }
    prediction->latency_s = MAX(end_s - prediction->transfer_s, 0);
    return true;
}

static bool check_size(const FcSchedule *schedule, GError **error)
{
    const double workers = fc_channel_worker_count(fc_layout_channel(schedule->layout, 0));
    const double steps = fc_schedule_step_count(schedule, 0) * schedule->channels;
    return (steps <= MAX_STEPS && workers * schedule->channels <= MAX_WORKERS) ||
           fc_fail(error,
                   "the step engine would follow %.2g steps of %.2g workers, past its limit of %.0e and %.0e; "
                   "use --engine flow, or fewer nodes or bytes",
                   steps, workers * schedule->channels, MAX_STEPS, MAX_WORKERS);
}

static bool set_up_channel(Engine *engine, const FcSchedule *schedule, int32_t index, GError **error)
{
    const FcChannel *lanes = fc_layout_channel(schedule->layout, index);
    Channel *channel = &engine->channels[index];
    channel->program = fc_program_new(lanes, 0, FC_LEN(lanes->lanes));
    channel->progress = fc_progress_new(channel->program, schedule, index);
    channel->workers = FC_NEW(WorkerState, channel->program->worker_count);
    channel->connections = FC_NEW(ConnectionState, channel->program->connection_count);
    channel->messages = FC_NEW(Message, (int64_t)channel->program->connection_count * engine->depth);
    for (int32_t i = 0; i < channel->program->worker_count; i++) {
        const FcWorker *worker = &channel->program->workers[i];
        for (int32_t j = 0; j < worker->wait_count; j++)
            channel->workers[i].undrained += !channel->program->waits[worker->first_wait + j].is_by_loop;
    }
    channel->costs = fc_costs_new(engine->job, channel->program, index, schedule->protocol, error);
    return channel->costs != NULL;
}

static void engine_clear(Engine *engine)
{
    for (int32_t i = 0; i < engine->channel_count; i++) {
        Channel *channel = &engine->channels[i];
        fc_progress_free(channel->progress);
        fc_program_free(channel->program);
        fc_costs_free(channel->costs);
        g_free(channel->workers);
        g_free(channel->connections);
        g_free(channel->messages);
    }
    g_free(engine->channels);
    g_free(engine->links);
    fc_step_free(engine->step);
    fc_heap_clear(&engine->events);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Engine, engine_clear)

static bool simulate(const FcEngineSetup *setup, const FcSchedule *schedule, FcPrediction *prediction,
                     GError **error)
{
    const FcJob *job = setup->job;
    g_auto(Engine) engine = {
        .job = job,
        .factors = fc_cost_factors_of(job, schedule),
        .depth = schedule->fifo_depth,
        .has_phases = fc_layout_channel(schedule->layout, 0)->phases->len > 1,
        .channel_count = schedule->channels,
        .channels = FC_NEW(Channel, schedule->channels),
        .links = FC_NEW(Queue, job->cluster->link_count),
        .step = fc_step_new(job->rank_count),
    };
    for (int32_t i = 0; i < schedule->channels; i++)
        if (!fc_check_not_cancelled(error) || !set_up_channel(&engine, schedule, i, error))
            return false;
    *prediction = (FcPrediction){0};
    double end_s = 0;
    if (!run(&engine, schedule, &end_s, &prediction->events, error))
        return false;
    const double hidden_s =
        fc_hidden_fill_share(job, schedule->layout, schedule->channels) * fill_s(&engine, schedule);
    if (!explain(&engine, end_s - hidden_s, prediction, error))
        return false;
    fc_prediction_finish(prediction, fc_launch_of(job, schedule->layout, schedule->channels),
                         setup->gpus_per_thread);
    return true;
}

bool fc_step_engine_predict(const FcEngineSetup *setup, FcOutcome *outcomes, int32_t count, GError **error)
{
    for (int32_t i = 0; i < count; i++)
        if (!check_size(&outcomes[i].schedule, error))
            return false;
    return fc_outcomes_simulate(simulate, setup, outcomes, count, error);
}
