#include "sim/replay/cast.h"

#include "base/units.h"

enum {
    MAX_OPS = 1 << 27
};

/* One tenant's part of the work. Tables are keyed by small tuples, and give a place in the array after them. */
typedef struct {
    FcCast *cast;
    int32_t tenant;
    const FcWorkload *workload;
    const int32_t *classes; /* by rank; or NULL */
    int32_t *actor_of_rank;
    FcIntern *members;     /* family, rank */
    GArray *places;        /* int32_t: in the family's ranks */
    FcIntern *party_keys;  /* family, offset or FC_NONE, two actors */
    GArray *party_of;      /* int32_t */
    FcIntern *habits;      /* actor, family, kind, peer */
    GPtrArray *parties_of; /* GArray of int32_t */
    FcIntern *turn_keys;   /* party, actor, kind */
    GArray *turns;         /* int32_t: the meetings joined so far */
} Casting;

static int32_t *slot_of(FcIntern *keys, GArray *values, const int32_t *key)
{
    const int32_t index = fc_intern(keys, key);
    return &FC_ITEMS(g_array_set_size(values, (guint)keys->count), int32_t)[index];
}

static bool add_actors(Casting *casting, GError **error)
{
    FcCast *cast = casting->cast;
    const FcWorkload *workload = casting->workload;
    const int32_t first_actor = FC_LEN(cast->actors);
    g_autoptr(FcIntern) keys = fc_intern_new(2 * sizeof(int32_t));
    for (int32_t rank = 0; rank < workload->rank_count; rank++) {
        const int32_t program = workload->program_of[rank];
        const int32_t class = cast->replay->has_every_rank ? rank
                              : casting->classes           ? casting->classes[rank]
                                                           : 0;
        casting->actor_of_rank[rank] = first_actor + fc_intern(keys, (int32_t[]){program, class});
        if (casting->actor_of_rank[rank] == FC_LEN(cast->actors)) {
            const FcActor actor = {casting->tenant,
                                   program == FC_NO_PROGRAM ? NULL : fc_workload_program(workload, program),
                                   FC_ARRAY_OF(int32_t), cast->op_count};
            g_array_append_val(cast->actors, actor);
            cast->op_count += actor.program ? FC_LEN(actor.program->ops) : 0;
        }
        if (cast->op_count > MAX_OPS)
            return fc_fail(
                error, "there are over %d operations to follow; replay fewer ranks, or leave out --every-rank",
                MAX_OPS);
        g_array_append_val(fc_cast_actor(cast, casting->actor_of_rank[rank])->ranks, rank);
    }
    return true;
}

/* Sets `is_new` if the party was only now added. */
static int32_t find_party(const Casting *casting, const int32_t key[4], bool *is_new)
{
    int32_t *plus_one = slot_of(casting->party_keys, casting->party_of, key);
    const bool is_line = key[1] != FC_NONE;
    *is_new = *plus_one == 0;
    if (*is_new) {
        const FcParty party = {casting->tenant,
                               key[0],
                               key[1],
                               is_line ? 2 : 0,
                               fc_workload_process_groups(casting->workload, key[0])->size,
                               FC_ARRAY_OF(int32_t),
                               FC_ARRAY_OF(int32_t)};
        *plus_one = FC_LEN(g_array_append_val(casting->cast->parties, party));
    }
    return *plus_one - 1;
}

static int32_t place_of(const Casting *casting, int32_t process_groups, int32_t rank)
{
    const int32_t index = fc_intern_find(casting->members, (int32_t[]){process_groups, rank});
    return index < 0 ? FC_NONE : g_array_index(casting->places, int32_t, index);
}

/* Spreads from one actor to all that share groups with it, and makes them a party. */
static int32_t gather_party(const Casting *casting, int32_t process_groups_index, int32_t first_actor)
{
    bool is_new = false;
    const int32_t index =
        find_party(casting, (int32_t[]){process_groups_index, FC_NONE, first_actor, 0}, &is_new);
    const FcProcessGroups *process_groups = fc_workload_process_groups(casting->workload, process_groups_index);
    FcParty *party = fc_cast_party(casting->cast, index);
    g_autoptr(GArray) actors = g_array_append_vals(FC_ARRAY_OF(int32_t), &first_actor, is_new);
    g_autoptr(FcIntern) groups = fc_intern_new(sizeof(int64_t));
    for (int32_t next = 0; next < FC_LEN(actors); next++) {
        const GArray *ranks = fc_cast_actor(casting->cast, g_array_index(actors, int32_t, next))->ranks;
        party->needed++;
        for (int32_t i = 0; i < FC_LEN(ranks); i++) {
            const int32_t place = place_of(casting, process_groups_index, g_array_index(ranks, int32_t, i));
            const int32_t before = groups->count;
            if (place == FC_NONE || fc_intern(groups, &(int64_t){place / process_groups->size}) < before)
                continue;
            const int32_t *members = process_groups->ranks + (place - place % process_groups->size);
            g_array_append_vals(party->places, &(int32_t){place - place % process_groups->size}, 1);
            for (const int32_t *member = members; member < members + process_groups->size; member++) {
                int32_t *plus_one =
                    slot_of(casting->party_keys, casting->party_of,
                            (int32_t[]){process_groups_index, FC_NONE, casting->actor_of_rank[*member], 0});
                if (*plus_one == 0)
                    g_array_append_val(actors, casting->actor_of_rank[*member]);
                *plus_one = index + 1;
            }
        }
    }
    return index;
}

static void add_line(const Casting *casting, const FcOp *op, int32_t rank, GArray *parties)
{
    const FcProcessGroups *process_groups = fc_workload_process_groups(casting->workload, op->process_groups);
    const bool sends = op->kind == FC_OP_SEND;
    const int32_t place = place_of(casting, op->process_groups, rank);
    const int32_t peer = fc_process_groups_peer(process_groups, place, op->peer);
    const int32_t pair[] = {sends ? rank : peer, sends ? peer : rank};
    const int32_t key[] = {op->process_groups,
                           sends ? op->peer : (process_groups->size - op->peer) % process_groups->size,
                           casting->actor_of_rank[pair[0]], casting->actor_of_rank[pair[1]]};
    bool is_new = false;
    const int32_t line = find_party(casting, key, &is_new);
    if (sends)
        g_array_append_val(fc_cast_party(casting->cast, line)->places, place);
    for (int32_t i = 0; i < FC_LEN(parties); i++)
        if (g_array_index(parties, int32_t, i) == line)
            return;
    g_array_append_val(parties, line);
}

/* The parties (int32_t) that an actor joins with such an operation, or NULL. */
static const GArray *parties_for(const Casting *casting, int32_t actor_index, const FcOp *op, GError **error)
{
    const int32_t habit =
        fc_intern(casting->habits, (int32_t[]){actor_index, op->process_groups, (int32_t)op->kind,
                                               op->kind == FC_OP_COLLECTIVE ? 0 : op->peer});
    if (habit < FC_LEN(casting->parties_of))
        return casting->parties_of->pdata[habit];
    const FcActor *actor = fc_cast_actor(casting->cast, actor_index);
    GArray *parties = FC_ARRAY_OF(int32_t);
    g_ptr_array_add(casting->parties_of, parties);
    for (int32_t i = 0; i < FC_LEN(actor->ranks); i++) {
        const int32_t rank = g_array_index(actor->ranks, int32_t, i);
        if (place_of(casting, op->process_groups, rank) == FC_NONE) {
            fc_fail_at(error, ((FcOrigin){actor->program->file, op->line}),
                       "rank %d makes a call on %s, and is in none of its groups; give it a program of its own",
                       rank, fc_workload_process_groups(casting->workload, op->process_groups)->name);
            return NULL;
        }
        if (op->kind != FC_OP_COLLECTIVE)
            add_line(casting, op, rank, parties);
    }
    return op->kind != FC_OP_COLLECTIVE
               ? parties
               : g_array_append_vals(parties,
                                     &(int32_t){gather_party(casting, op->process_groups, actor_index)}, 1);
}

/* Whether the operation before or after a send is a receive from the other side that starts with it. */
static bool is_ring_turn(const Casting *casting, int32_t op_index)
{
    const FcActor *actor = fc_cast_actor(casting->cast, casting->cast->actor_of[op_index]);
    const int32_t own = op_index - actor->first_op;
    const FcOp *send = fc_program_op(actor->program, own);
    const int32_t size = fc_workload_process_groups(casting->workload, send->process_groups)->size;
    for (int32_t other = MAX(own - 1, 0); other <= own + 1 && other < FC_LEN(actor->program->ops); other++) {
        const FcOp *receive = fc_program_op(actor->program, other);
        if (receive->kind == FC_OP_RECEIVE && receive->stream == send->stream &&
            (other < own ? send : receive)->joins_previous && receive->process_groups == send->process_groups &&
            receive->bytes == send->bytes && (receive->peer + send->peer) % size == 0)
            return true;
    }
    return false;
}

/* Ranks may disagree on the size of an uneven exchange; the largest part decides its time. */
static bool take_seat(const Casting *casting, int32_t party_index, int32_t op_index, GError **error)
{
    FcCast *cast = casting->cast;
    const FcOp *op = fc_cast_op(cast, op_index);
    const FcCall what = {party_index, (int16_t)(op->kind == FC_OP_COLLECTIVE ? op->collective : FC_SENDRECV),
                         (int16_t)(op->kind == FC_OP_SEND && is_ring_turn(casting, op_index)), op->bytes};
    GArray *meetings = fc_cast_party(cast, party_index)->meetings;
    const int32_t turn = (*slot_of(casting->turn_keys, casting->turns,
                                   (int32_t[]){party_index, cast->actor_of[op_index], (int32_t)op->kind, 0}))++;
    if (turn == FC_LEN(meetings)) {
        if (turn > 0)
            fc_cast_meeting(cast, g_array_index(meetings, int32_t, turn - 1))->next = FC_LEN(cast->meetings);
        g_array_append_vals(meetings, &(int32_t){FC_LEN(cast->meetings)}, 1);
        g_array_append_vals(cast->meetings, (&(FcMeeting){what, 0, FC_NONE, FC_NONE, turn == 0}), 1);
    }
    const int32_t index = g_array_index(meetings, int32_t, turn);
    FcMeeting *meeting = fc_cast_meeting(cast, index);
    if (meeting->what.collective != what.collective) {
        g_autofree char *one =
            fc_cast_describe(cast, g_array_index(cast->seats, FcSeating, meeting->first_seat).op);
        g_autofree char *other = fc_cast_describe(cast, op_index);
        return fc_fail(error, "deadlock: %s; %s; make the members of a group call in the same order", one,
                       other);
    }
    meeting->what.is_ring_turn = MAX(meeting->what.is_ring_turn, what.is_ring_turn);
    meeting->what.bytes = MAX(meeting->what.bytes, what.bytes);
    g_array_append_vals(cast->seats, (&(FcSeating){op_index, index, meeting->first_seat}), 1);
    meeting->first_seat = FC_LEN(cast->seats) - 1;
    return true;
}

static bool seat_actor(const Casting *casting, int32_t index, GError **error)
{
    FcCast *cast = casting->cast;
    const FcActor *actor = fc_cast_actor(cast, index);
    for (int32_t op = actor->first_op; actor->program && op < actor->first_op + FC_LEN(actor->program->ops);
         op++) {
        cast->actor_of[op] = index;
        cast->seat_starts[op] = FC_LEN(cast->seats);
        const FcOp *it = fc_cast_op(cast, op);
        if (fc_op_is_call(it) && cast->replay->epoch_count == 0 && it->duration_s < 0)
            return fc_fail_at(error, ((FcOrigin){actor->program->file, it->line}),
                              "a call has no recorded time; leave out --recorded, and give a cluster");
        if (!fc_op_is_call(it) || cast->replay->epoch_count == 0)
            continue;
        const GArray *parties = parties_for(casting, index, it, error);
        if (!parties)
            return false;
        for (int32_t i = 0; i < FC_LEN(parties); i++)
            if (!take_seat(casting, g_array_index(parties, int32_t, i), op, error))
                return false;
    }
    return true;
}

static bool cast_tenant(FcCast *cast, int32_t tenant, const int32_t *classes, GError **error)
{
    const FcWorkload *workload = cast->replay->workloads[tenant];
    Casting casting = {cast, tenant, workload, .classes = classes};
    g_autofree int32_t *actor_of_rank = casting.actor_of_rank = FC_NEW(int32_t, workload->rank_count);
    g_autoptr(FcIntern) members = casting.members = fc_intern_new(2 * sizeof(int32_t));
    g_autoptr(GArray) places = casting.places = FC_ARRAY_OF(int32_t);
    g_autoptr(FcIntern) party_keys = casting.party_keys = fc_intern_new(4 * sizeof(int32_t));
    g_autoptr(GArray) party_of = casting.party_of = FC_ARRAY_OF(int32_t);
    g_autoptr(FcIntern) habits = casting.habits = fc_intern_new(4 * sizeof(int32_t));
    g_autoptr(GPtrArray) parties_of = casting.parties_of =
        g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    g_autoptr(FcIntern) turn_keys = casting.turn_keys = fc_intern_new(4 * sizeof(int32_t));
    g_autoptr(GArray) turns = casting.turns = FC_ARRAY_OF(int32_t);
    for (int32_t index = 0; index < FC_LEN(workload->group_sets); index++) {
        const FcProcessGroups *process_groups = fc_workload_process_groups(workload, index);
        for (int32_t place = 0; place < process_groups->group_count * process_groups->size; place++)
            *slot_of(members, places, (int32_t[]){index, process_groups->ranks[place]}) = place;
    }
    const int32_t first_actor = FC_LEN(cast->actors);
    if (!add_actors(&casting, error))
        return false;
    cast->actor_of = g_realloc_n(cast->actor_of, (gsize)cast->op_count + 1, sizeof(int32_t));
    cast->seat_starts = g_realloc_n(cast->seat_starts, (gsize)cast->op_count + 1, sizeof(int32_t));
    for (int32_t actor = first_actor; actor < FC_LEN(cast->actors); actor++)
        if (!seat_actor(&casting, actor, error))
            return false;
    cast->seat_starts[cast->op_count] = FC_LEN(cast->seats);
    return true;
}

FcCast *fc_cast_new(const FcReplay *replay, const int32_t *classes, GError **error)
{
    g_autoptr(FcCast) cast = g_new(FcCast, 1);
    *cast = (FcCast){replay,
                     FC_ARRAY_OF(FcActor),
                     FC_ARRAY_OF(FcParty),
                     FC_ARRAY_OF(FcMeeting),
                     FC_ARRAY_OF(FcSeating),
                     .calls = fc_intern_new(sizeof(FcCall))};
    for (int32_t tenant = 0, first = 0; tenant < replay->tenant_count;
         first += replay->workloads[tenant++]->rank_count)
        if (!cast_tenant(cast, tenant, classes ? classes + first : NULL, error))
            return NULL;
    for (int32_t i = 0; i < FC_LEN(cast->meetings); i++)
        fc_cast_meeting(cast, i)->call = fc_intern(cast->calls, &fc_cast_meeting(cast, i)->what);
    return g_steal_pointer(&cast);
}

void fc_cast_free(FcCast *cast)
{
    if (!cast)
        return;
    for (int32_t i = 0; i < FC_LEN(cast->actors); i++)
        g_array_unref(fc_cast_actor(cast, i)->ranks);
    for (int32_t i = 0; i < FC_LEN(cast->parties); i++) {
        g_array_unref(fc_cast_party(cast, i)->places);
        g_array_unref(fc_cast_party(cast, i)->meetings);
    }
    g_array_unref(cast->actors);
    g_array_unref(cast->parties);
    g_array_unref(cast->meetings);
    g_array_unref(cast->seats);
    fc_intern_free(cast->calls);
    g_free(cast->actor_of);
    g_free(cast->seat_starts);
    g_free(cast);
}

char *fc_cast_describe(const FcCast *cast, int32_t op_index)
{
    const FcActor *actor = fc_cast_actor(cast, cast->actor_of[op_index]);
    const FcOp *op = fc_cast_op(cast, op_index);
    const FcProcessGroups *process_groups =
        fc_workload_process_groups(cast->replay->workloads[actor->tenant], op->process_groups);
    const int32_t rank = g_array_index(actor->ranks, int32_t, 0);
    GString *text = g_string_new(NULL);
    g_string_printf(text, "rank %d", rank);
    if (actor->ranks->len > 1)
        g_string_append_printf(text, ", like %d more,", FC_LEN(actor->ranks) - 1);
    g_string_append_printf(text, " is at %s of %s",
                           op->kind == FC_OP_COLLECTIVE ? fc_collective_names[op->collective]
                           : op->kind == FC_OP_SEND     ? "send"
                                                        : "recv",
                           fc_format_bytes(op->bytes).text);
    for (int32_t place = 0;
         op->kind != FC_OP_COLLECTIVE && place < process_groups->group_count * process_groups->size; place++)
        if (process_groups->ranks[place] == rank)
            g_string_append_printf(text, " %s rank %d", op->kind == FC_OP_SEND ? "to" : "from",
                                   fc_process_groups_peer(process_groups, place, op->peer));
    g_string_append_printf(text, " on %s", process_groups->name);
    if (actor->program->file && op->line > 0)
        g_string_append_printf(text, " (%s:%d)", actor->program->file, op->line);
    return g_string_free(text, FALSE);
}
