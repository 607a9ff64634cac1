/* The event loop. An event is the end of an operation, of a meeting's lead, or of its transfer. */
#include <math.h>

#include "base/heap.h"
#include "base/progress.h"
#include "sim/replay/account.h"
#include "sim/replay/classes.h"
#include "sim/replay/contention.h"
#include "sim/replay/order.h"

/* Of a short job beside a long one. */
#define MAX_REPEATED_OPS 5e7

typedef enum {
    OP_ENDS,
    LEAD_ENDS,
    TRANSFER_ENDS,
} EventKind;

typedef struct {
    int32_t awaited;
    int32_t open_meetings;
    double start_s;
    double end_s; /* negative until it is known */
} OpState;

typedef struct {
    int32_t missing; /* arrivals, and the end of the meeting before */
    double start_s;
    double end_s;   /* of its transfer at the present speed; negative when there is none */
    double whole_s; /* what all of the transfer takes at that speed */
} MeetingState;

typedef struct {
    int32_t first_op;
    int32_t end_op;
    int32_t open_ops;
    bool has_ended; /* once */
    FcBooks books;
} Tenant;

typedef struct {
    const FcReplay *replay;
    FcStepTime *results;
    FcCast *cast;
    FcOpOrder order;
    GPtrArray *times;          /* FcCallTimes, by era */
    GPtrArray *epochs_burdens; /* FcBurdens, of the eras so far */
    const FcBurdens *burdens;
    OpState *ops;
    MeetingState *meetings;
    Tenant *tenants;
    FcActivity *activities; /* by actor */
    double *slowdowns;      /* by actor */
    double *spent_s;        /* by call */
    int32_t *transfers;     /* by party: the meeting that last began its transfer */
    FcContention *contention;
    int32_t open_tenants;
    double repeated_ops;
    FcMeter *meter; /* of the operations of first steps */
    FcHeap events;
    double now_s;
} Engine;

static const FcActor *actor_of(const Engine *engine, int32_t op)
{
    return fc_cast_actor(engine->cast, engine->cast->actor_of[op]);
}

static FcParallelDimension dimension_of(const Engine *engine, int32_t op)
{
    const FcOp *it = fc_cast_op(engine->cast, op);
    return fc_op_is_call(it) ? fc_workload_process_groups(
                                   engine->replay->workloads[actor_of(engine, op)->tenant], it->process_groups)
                                   ->dimension
                             : FC_DIMENSION_OTHER;
}

static void account(const Engine *engine, int32_t op, int32_t doing, int32_t change)
{
    Tenant *tenant = &engine->tenants[actor_of(engine, op)->tenant];
    if (!tenant->has_ended)
        fc_account(&tenant->books, &engine->activities[engine->cast->actor_of[op]], engine->now_s, doing,
                   change);
}

/* `change` is 1 as the operation begins, and -1 as it ends. */
static void note_op(const Engine *engine, int32_t op, int32_t change)
{
    const FcOpKind kind = fc_cast_op(engine->cast, op)->kind;
    account(engine, op, kind == FC_OP_COMPUTE ? FC_DOING_COMPUTE : (int32_t)dimension_of(engine, op),
            kind == FC_OP_IDLE ? 0 : change);
    if (engine->replay->epoch_count == 0 && dimension_of(engine, op) == FC_DIMENSION_PIPELINE)
        account(engine, op, FC_DOING_PIPING, change);
}

static const FcSeating *seat_at(const Engine *engine, int32_t seat)
{
    return &FC_ITEMS(engine->cast->seats, FcSeating)[seat];
}

static void note_meeting(const Engine *engine, int32_t meeting, int32_t change)
{
    for (int32_t seat = fc_cast_meeting(engine->cast, meeting)->first_seat; seat != FC_NONE;
         seat = seat_at(engine, seat)->next)
        if (dimension_of(engine, seat_at(engine, seat)->op) == FC_DIMENSION_PIPELINE)
            account(engine, seat_at(engine, seat)->op, FC_DOING_PIPING, change);
}

static const FcBurden *burden_of(const Engine *engine, int32_t meeting)
{
    g_assert(engine->burdens); /* a replay of recorded times has none, and no meetings either */
    return &engine->burdens->calls[fc_cast_meeting(engine->cast, meeting)->call];
}

/* Drops the last 16 bits. Groups that are alike then stay exactly together, though their figures were summed in
 * different orders; on a shared link the least head start would grow from call to call. */
static double without_dust(double time_s)
{
    uint64_t bits = 0;
    memcpy(&bits, &time_s, sizeof bits);
    bits = (bits + 0x8000) & ~UINT64_C(0xffff);
    memcpy(&time_s, &bits, sizeof bits);
    return time_s;
}

static void arrive(Engine *engine, int32_t meeting)
{
    if (--engine->meetings[meeting].missing > 0)
        return;
    engine->meetings[meeting].start_s = engine->now_s;
    note_meeting(engine, meeting, 1);
    fc_heap_push(&engine->events, engine->now_s + without_dust(burden_of(engine, meeting)->lead_s), LEAD_ENDS,
                 meeting);
}

static void end_op_at(Engine *engine, int32_t op, double end_s)
{
    engine->ops[op].end_s = end_s;
    fc_heap_push(&engine->events, end_s, OP_ENDS, op);
}

static void start_batch(Engine *engine, int32_t batch)
{
    const FcCast *cast = engine->cast;
    for (int32_t op = batch; op != FC_NONE; op = engine->order.next_in_batch[op]) {
        const FcOp *it = fc_cast_op(cast, op);
        engine->ops[op].start_s = engine->now_s;
        note_op(engine, op, 1);
        if (engine->ops[op].open_meetings == 0)
            end_op_at(engine, op,
                      engine->now_s +
                          it->duration_s *
                              (it->kind == FC_OP_COMPUTE ? engine->slowdowns[cast->actor_of[op]] : 1));
        for (int32_t seat = cast->seat_starts[op]; seat < cast->seat_starts[op + 1]; seat++)
            arrive(engine, seat_at(engine, seat)->meeting);
    }
}

static void start_step(Engine *engine, Tenant *tenant)
{
    const FcCast *cast = engine->cast;
    tenant->open_ops = tenant->end_op - tenant->first_op;
    for (int32_t op = tenant->first_op; op < tenant->end_op; op++)
        engine->ops[op] =
            (OpState){engine->order.awaited[op], cast->seat_starts[op + 1] - cast->seat_starts[op], -1, -1};
    for (int32_t seat = cast->seat_starts[tenant->first_op]; seat < cast->seat_starts[tenant->end_op]; seat++) {
        const FcMeeting *meeting = fc_cast_meeting(cast, seat_at(engine, seat)->meeting);
        engine->meetings[seat_at(engine, seat)->meeting] =
            (MeetingState){fc_cast_party(cast, meeting->what.party)->needed + !meeting->is_first, 0, -1, 0};
    }
    for (int32_t op = tenant->first_op; op < tenant->end_op; op++)
        if (engine->order.awaited[op] == 0)
            start_batch(engine, op);
}

static FcTrack track_of(const Engine *engine, const FcActor *actor, FcStepTime *result)
{
    const int32_t count = FC_LEN(actor->program->ops);
    const FcTrack track = {actor->program, g_array_index(actor->ranks, int32_t, 0), FC_LEN(actor->ranks),
                           FC_NEW(double, count), FC_NEW(double, count)};
    for (int32_t i = 0; i < count; i++) {
        track.starts_s[i] = engine->ops[actor->first_op + i].start_s;
        track.ends_s[i] = engine->ops[actor->first_op + i].end_s;
        if (fc_program_op(actor->program, i)->kind == FC_OP_OPAQUE)
            result->opaque_s += fc_program_op(actor->program, i)->duration_s *
                                engine->activities[engine->cast->actor_of[actor->first_op]].share;
    }
    return track;
}

static void end_first_step(Engine *engine, int32_t tenant)
{
    FcStepTime *result = &engine->results[tenant];
    result->step_s = engine->now_s;
    result->costs = fc_call_costs(engine->cast, tenant, engine->spent_s);
    result->tracks = FC_ARRAY_OF(FcTrack);
    for (int32_t i = 0; i < FC_LEN(engine->cast->actors); i++) {
        const FcActor *actor = fc_cast_actor(engine->cast, i);
        if (actor->tenant != tenant)
            continue;
        fc_account_rest(&engine->tenants[tenant].books, &engine->activities[i], engine->now_s,
                        engine->replay->workloads[tenant]);
        if (actor->program)
            g_array_append_vals(result->tracks, (FcTrack[]){track_of(engine, actor, result)}, 1);
    }
    engine->tenants[tenant].has_ended = true;
    engine->open_tenants--;
}

static void end_op(Engine *engine, int32_t op)
{
    const int32_t index = actor_of(engine, op)->tenant;
    Tenant *tenant = &engine->tenants[index];
    note_op(engine, op, -1);
    engine->ops[op].open_meetings = FC_NONE;
    for (int32_t i = engine->order.follower_starts[op]; i < engine->order.follower_starts[op + 1]; i++)
        if (--engine->ops[engine->order.followers[i]].awaited == 0)
            start_batch(engine, engine->order.followers[i]);
    engine->repeated_ops += tenant->has_ended;
    fc_meter_add(engine->meter, !tenant->has_ended);
    if (--tenant->open_ops > 0)
        return;
    if (!tenant->has_ended)
        end_first_step(engine, index);
    /* Only a job that makes calls can be in another's way. */
    if (engine->open_tenants > 0 && engine->results[index].costs->len > 0)
        start_step(engine, tenant);
}

/* What is left of the transfer goes on at a speed at which all of it would take `whole_s`. */
static void set_speed(Engine *engine, int32_t meeting, double whole_s)
{
    MeetingState *state = &engine->meetings[meeting];
    whole_s = without_dust(whole_s);
    if (state->end_s >= 0 && state->whole_s == whole_s)
        return;
    const double left = state->end_s < 0     ? 1
                        : state->whole_s > 0 ? (state->end_s - engine->now_s) / state->whole_s
                                             : 0;
    state->whole_s = whole_s;
    state->end_s = engine->now_s + left * whole_s;
    fc_heap_push(&engine->events, state->end_s, TRANSFER_ENDS, meeting);
}

static void start_transfer(Engine *engine, int32_t meeting)
{
    set_speed(engine, meeting, burden_of(engine, meeting)->transfer_s);
    const int32_t party = fc_cast_meeting(engine->cast, meeting)->what.party;
    engine->transfers[party] = meeting;
    fc_contention_add(engine->contention, party, burden_of(engine, meeting));
}

static void end_meeting(Engine *engine, int32_t index)
{
    const FcMeeting *meeting = fc_cast_meeting(engine->cast, index);
    engine->meetings[index].end_s = -1;
    engine->spent_s[meeting->call] += engine->now_s - engine->meetings[index].start_s;
    fc_contention_remove(engine->contention, meeting->what.party);
    note_meeting(engine, index, -1);
    if (meeting->next != FC_NONE)
        arrive(engine, meeting->next);
    for (int32_t seat = meeting->first_seat; seat != FC_NONE; seat = seat_at(engine, seat)->next)
        if (--engine->ops[seat_at(engine, seat)->op].open_meetings == 0)
            end_op_at(engine, seat_at(engine, seat)->op, engine->now_s);
}

static void share_links(Engine *engine)
{
    const GArray *speeds = fc_contention_update(engine->contention);
    for (int32_t i = 0; i < FC_LEN(speeds); i++) {
        const FcTransferSpeed *it = &FC_ITEMS(speeds, FcTransferSpeed)[i];
        const int32_t meeting = engine->transfers[it->party];
        set_speed(engine, meeting, burden_of(engine, meeting)->transfer_s / it->speed);
    }
}

/* Ranks in step keep the pace of their slowest GPU. */
static void set_slowdown(Engine *engine, int32_t index, const FcJob *job)
{
    const FcActor *actor = fc_cast_actor(engine->cast, index);
    double slowdown = 1;
    for (int32_t i = 0; i < FC_LEN(actor->ranks); i++)
        slowdown = MAX(slowdown, fc_job_gpu(job, g_array_index(actor->ranks, int32_t, i))->slowdown);
    for (int32_t op = actor->first_op; actor->program && op < actor->first_op + FC_LEN(actor->program->ops);
         op++)
        if (engine->ops[op].end_s > engine->now_s && slowdown != engine->slowdowns[index] &&
            fc_cast_op(engine->cast, op)->kind == FC_OP_COMPUTE)
            end_op_at(engine, op,
                      engine->now_s +
                          (engine->ops[op].end_s - engine->now_s) * slowdown / engine->slowdowns[index]);
    engine->slowdowns[index] = slowdown;
}

/* What is under way goes on from where it is. */
static bool enter_epoch(Engine *engine, const FcClusterEpoch *epoch, GError **error)
{
    engine->now_s = epoch->at_s;
    FcBurdens *burdens =
        fc_burdens_new(engine->cast, epoch, engine->times->pdata[epoch - engine->replay->epochs], error);
    if (!burdens)
        return false;
    g_ptr_array_add(engine->epochs_burdens, burdens);
    engine->burdens = burdens;
    for (int32_t actor = 0; actor < FC_LEN(engine->cast->actors); actor++)
        set_slowdown(engine, actor, epoch->jobs[fc_cast_actor(engine->cast, actor)->tenant]);
    fc_contention_free(engine->contention);
    engine->contention = fc_contention_new(FC_LEN(engine->cast->parties), engine->burdens->link_count);
    for (int32_t meeting = 0; epoch > engine->replay->epochs && meeting < FC_LEN(engine->cast->meetings);
         meeting++)
        if (engine->meetings[meeting].end_s >= 0)
            start_transfer(engine, meeting);
    return true;
}

/* An end that has since been moved is passed over. */
static void handle(Engine *engine, FcEvent event)
{
    engine->now_s = event.time_s;
    if (event.kind == LEAD_ENDS)
        start_transfer(engine, event.subject);
    else if (event.kind == TRANSFER_ENDS && engine->meetings[event.subject].end_s == event.time_s)
        end_meeting(engine, event.subject);
    else if (event.kind == OP_ENDS && engine->ops[event.subject].end_s == event.time_s &&
             engine->ops[event.subject].open_meetings == 0)
        end_op(engine, event.subject);
}

static bool name_deadlock(const Engine *engine, GError **error)
{
    enum {
        MAX_NAMED = 6
    };
    g_autoptr(GString) text = g_string_new(NULL);
    int32_t stuck = 0;
    for (int32_t op = 0; op < engine->cast->op_count; op++) {
        if (engine->ops[op].start_s < 0 || engine->ops[op].open_meetings <= 0 ||
            engine->tenants[actor_of(engine, op)->tenant].has_ended || ++stuck > MAX_NAMED)
            continue;
        g_autofree char *call = fc_cast_describe(engine->cast, op);
        g_string_append_printf(text, "%s; ", call);
    }
    if (stuck > MAX_NAMED)
        g_string_append_printf(text, "%d more calls wait; ", stuck - MAX_NAMED);
    return fc_fail(error, "deadlock: %s%s", text->str,
                   stuck > 0 ? "give every call its partners, in the same order, and group sends with the "
                               "receives that they cross"
                             : "grouped operations wait for one that waits for them; part them");
}

static bool run(Engine *engine, GError **error)
{
    const FcReplay *replay = engine->replay;
    if (replay->epoch_count > 0 && !enter_epoch(engine, replay->epochs, error))
        return false;
    for (int32_t tenant = 0; tenant < replay->tenant_count; tenant++) {
        start_step(engine, &engine->tenants[tenant]);
        if (engine->tenants[tenant].open_ops == 0)
            end_first_step(engine, tenant);
    }
    for (int32_t epoch = 1; engine->open_tenants > 0;) {
        const double next_s = engine->events.count > 0 ? fc_heap_first(&engine->events)->time_s : INFINITY;
        if (next_s > engine->now_s && engine->contention && fc_contention_is_stale(engine->contention))
            share_links(engine);
        else if (isinf(next_s))
            return name_deadlock(engine, error);
        else if (engine->repeated_ops > MAX_REPEATED_OPS)
            return fc_fail(
                error, "one job's step is too short to repeat beside another's; give it more to do in a step");
        else if (epoch >= replay->epoch_count || next_s <= replay->epochs[epoch].at_s)
            handle(engine, fc_heap_pop(&engine->events));
        else if (!enter_epoch(engine, &replay->epochs[epoch++], error))
            return false;
    }
    return true;
}

/* An actor for each class of ranks. An era in which a call cannot run only matters if the step reaches it. */
static FcCast *cast_classes(const FcReplay *replay, const GPtrArray *times, GError **error)
{
    g_autoptr(FcCast) by_program = fc_cast_new(replay, NULL, error);
    if (!by_program || replay->has_every_rank)
        return g_steal_pointer(&by_program);
    g_autoptr(GPtrArray) filled = g_ptr_array_new();
    while (filled->len < times->len && fc_call_times_fill(times->pdata[filled->len], by_program, NULL))
        g_ptr_array_add(filled, times->pdata[filled->len]);
    g_autofree int32_t *classes = filled->len > 0 ? fc_rank_classes(by_program, filled) : NULL;
    return classes ? fc_cast_new(replay, classes, error) : g_steal_pointer(&by_program);
}

bool fc_replay(const FcReplay *replay, FcStepTime *results, GError **error)
{
    memset(results, 0, (size_t)replay->tenant_count * sizeof *results);
    g_autoptr(GPtrArray) times = g_ptr_array_new_with_free_func((GDestroyNotify)fc_call_times_free);
    for (int32_t epoch = 0; epoch < replay->epoch_count; epoch++)
        g_ptr_array_add(times, fc_call_times_new(replay, &replay->epochs[epoch]));
    g_autoptr(FcCast) cast = cast_classes(replay, times, error);
    if (!cast)
        return false;
    Engine engine = {replay, results, cast, fc_op_order_of(cast), times, .open_tenants = replay->tenant_count};
    g_autoptr(GPtrArray) burdens = engine.epochs_burdens =
        g_ptr_array_new_with_free_func((GDestroyNotify)fc_burdens_free);
    g_autofree OpState *ops = engine.ops = FC_NEW(OpState, cast->op_count);
    g_autofree MeetingState *meetings = engine.meetings = FC_NEW(MeetingState, cast->meetings->len);
    g_autofree Tenant *tenants = engine.tenants = FC_NEW(Tenant, replay->tenant_count);
    g_autofree FcActivity *activities = engine.activities = FC_NEW(FcActivity, cast->actors->len);
    g_autofree double *slowdowns = engine.slowdowns = FC_NEW(double, cast->actors->len);
    g_autofree double *spent_s = engine.spent_s = FC_NEW(double, cast->calls->count);
    g_autofree int32_t *transfers = engine.transfers = FC_NEW(int32_t, cast->parties->len);
    for (int32_t i = FC_LEN(cast->actors) - 1; i >= 0; i--) {
        slowdowns[i] = 1;
        activities[i].share = (double)fc_cast_actor(cast, i)->ranks->len /
                              replay->workloads[fc_cast_actor(cast, i)->tenant]->rank_count;
        tenants[fc_cast_actor(cast, i)->tenant].first_op = fc_cast_actor(cast, i)->first_op;
    }
    for (int32_t i = 0; i < replay->tenant_count; i++) {
        tenants[i].end_op = i + 1 < replay->tenant_count ? tenants[i + 1].first_op : cast->op_count;
        tenants[i].books.result = &results[i];
    }
    g_autoptr(FcMeter) meter = engine.meter = fc_meter_new("replaying", cast->op_count);
    const bool ok = run(&engine, error);
    if (ok && replay->epoch_count > 0)
        fc_burdens_report(burdens->pdata[0], replay->epochs[0].jobs[0]->cluster, results);
    fc_contention_free(engine.contention);
    fc_op_order_clear(&engine.order);
    fc_heap_clear(&engine.events);
    return ok;
}
