#include "traces/formats/matching.h"

#include "base/intern.h"
#include "base/random.h"
#include "base/units.h"

/* One program's calls that are matched in order: its collectives on a group set, or its transfers one way with
 * one peer. */
typedef struct {
    int32_t program;
    int32_t process_groups;
    int32_t kind;
    int32_t peer;
} CallQueue;

typedef struct {
    FcWorkload *workload;
    FcUntimedCalls *untimed;
    FcIntern *queues;
    GPtrArray *calls; /* by queue: a GPtrArray of FcOp */
    int64_t uneven_count;
} Matcher;

typedef struct {
    FcOp **ops;
    int32_t count;
    const FcRankProgram *program;
    int32_t rank;
} Calls;

static void index_calls(Matcher *matcher)
{
    for (int32_t p = 0; p < FC_LEN(matcher->workload->programs); p++) {
        const FcRankProgram *program = fc_workload_program(matcher->workload, p);
        for (int32_t i = 0; i < FC_LEN(program->ops); i++) {
            FcOp *op = fc_program_op(program, i);
            if (!fc_op_is_call(op))
                continue;
            const int32_t queue =
                fc_intern(matcher->queues, &(CallQueue){p, op->process_groups, (int32_t)op->kind, op->peer});
            if (queue == FC_LEN(matcher->calls))
                g_ptr_array_add(matcher->calls, g_ptr_array_new());
            g_ptr_array_add(matcher->calls->pdata[queue], op);
        }
    }
}

static Calls calls_of(const Matcher *matcher, int32_t rank, int32_t process_groups, FcOpKind kind, int32_t peer)
{
    const int32_t program = matcher->workload->program_of[rank];
    const int32_t queue =
        fc_intern_find(matcher->queues, &(CallQueue){program, process_groups, (int32_t)kind, peer});
    const GPtrArray *ops = queue < 0 ? NULL : matcher->calls->pdata[queue];
    return (Calls){ops ? (FcOp **)ops->pdata : NULL, ops ? FC_LEN(ops) : 0,
                   fc_workload_program(matcher->workload, program), rank};
}

static void trim(Matcher *matcher, Calls calls, int32_t kept, const char *reason)
{
    for (int32_t i = kept; i < calls.count; i++)
        if (calls.ops[i]->kind != FC_OP_OPAQUE)
            fc_untimed_add(matcher->untimed, calls.ops[i], calls.program->file, reason);
}

static bool fail_to_agree(const Matcher *matcher, Calls one, Calls other, int32_t index, GError **error)
{
    const FcOp *a = one.ops[index];
    const FcOp *b = other.ops[index];
    return fc_fail_at(
        error, fc_origin(other.program->file, b->line),
        "call %d on group \"%s\" is %s of %s on rank %d, but %s of %s on rank %d; give traces that "
        "start at the same call of one run, or one rank's alone",
        index + 1, fc_workload_process_groups(matcher->workload, a->process_groups)->name,
        fc_collective_names[a->collective], fc_format_bytes(a->bytes).text, one.rank,
        fc_collective_names[b->collective], fc_format_bytes(b->bytes).text, other.rank);
}

static bool match_collectives(Matcher *matcher, int32_t number, GError **error)
{
    const FcProcessGroups *process_groups = fc_workload_process_groups(matcher->workload, number);
    g_autofree Calls *members = FC_NEW(Calls, process_groups->size);
    int32_t common = INT32_MAX;
    for (int32_t m = 0; m < process_groups->size; m++) {
        members[m] = calls_of(matcher, process_groups->ranks[m], number, FC_OP_COLLECTIVE, 0);
        common = MIN(common, members[m].count);
    }
    for (int32_t i = 0; process_groups->size > 0 && i < common; i++) {
        const FcOp *first = members[0].ops[i];
        int64_t max_bytes = first->bytes;
        bool is_uneven = false;
        for (int32_t m = 1; m < process_groups->size; m++) {
            const FcOp *op = members[m].ops[i];
            if (op->collective != first->collective ||
                (op->bytes != first->bytes && op->collective != FC_ALLTOALL))
                return fail_to_agree(matcher, members[0], members[m], i, error);
            is_uneven |= op->bytes != first->bytes;
            max_bytes = MAX(max_bytes, op->bytes);
        }
        for (int32_t m = 0; m < process_groups->size; m++)
            members[m].ops[i]->bytes = max_bytes;
        matcher->uneven_count += is_uneven;
    }
    for (int32_t m = 0; m < process_groups->size; m++)
        trim(matcher, members[m], common,
             "are never made by another rank of their group, as when a trace is cut off");
    return true;
}

/* Where one program plays both ends, a send that can only start after its own receive would never start. */
static bool may_wait_for(const FcRankProgram *program, const FcOp *send, const FcOp *receive)
{
    for (int32_t i = 0; i < send->cause_count; i++)
        if (fc_program_op(program, FC_ITEMS(program->causes, int32_t)[send->first_cause + i]) >= receive)
            return true;
    return false;
}

static bool match_transfers(Matcher *matcher, const CallQueue *queue, GError **error)
{
    const FcProcessGroups *process_groups =
        fc_workload_process_groups(matcher->workload, queue->process_groups);
    int32_t member = 0;
    while (matcher->workload->program_of[process_groups->ranks[member]] != queue->program)
        member++;
    const bool sends = queue->kind == FC_OP_SEND;
    const Calls own = calls_of(matcher, process_groups->ranks[member], queue->process_groups,
                               (FcOpKind)queue->kind, queue->peer);
    const Calls other = calls_of(matcher, process_groups->ranks[(member + queue->peer) % process_groups->size],
                                 queue->process_groups, sends ? FC_OP_RECEIVE : FC_OP_SEND,
                                 (process_groups->size - queue->peer) % process_groups->size);
    int32_t kept = 0;
    for (; kept < MIN(own.count, other.count); kept++) {
        const bool is_same_size = own.ops[kept]->bytes == other.ops[kept]->bytes;
        if (own.program == other.program &&
            (!is_same_size ||
             may_wait_for(own.program, (sends ? own : other).ops[kept], (sends ? other : own).ops[kept])))
            break;
        if (!is_same_size)
            return fail_to_agree(matcher, own, other, kept, error);
    }
    trim(matcher, own, kept,
         "are sends or receives whose other end is not in the trace; give every rank's whole trace");
    return true;
}

static guint hash_program(gconstpointer data)
{
    const FcRankProgram *program = data;
    uint64_t hash = 0;
    for (int32_t i = 0; i < FC_LEN(program->ops); i++) {
        const FcOp *op = fc_program_op(program, i);
        hash = fc_mix(fc_mix(hash, (uint64_t)op->bytes + (uint64_t)op->process_groups),
                      g_double_hash(&op->duration_s));
    }
    return (guint)hash;
}

/* Ranks with transfers stay apart: the middle stages of a pipeline do the same thing, but not at one time. */
static gboolean can_share(gconstpointer one, gconstpointer other)
{
    const FcRankProgram *a = one;
    const FcRankProgram *b = other;
    if (a->ops->len != b->ops->len || a->causes->len != b->causes->len ||
        (a->causes->len && memcmp(a->causes->data, b->causes->data, a->causes->len * sizeof(int32_t)) != 0))
        return false;
    for (int32_t i = 0; i < FC_LEN(a->ops); i++) {
        const FcOp *x = fc_program_op(a, i);
        const FcOp *y = fc_program_op(b, i);
        if (x->kind == FC_OP_SEND || x->kind == FC_OP_RECEIVE || x->kind != y->kind || x->stream != y->stream ||
            x->duration_s != y->duration_s || x->bytes != y->bytes || x->collective != y->collective ||
            x->process_groups != y->process_groups || x->cause_count != y->cause_count)
            return false;
    }
    return true;
}

static void share_programs(FcWorkload *workload)
{
    g_autoptr(GHashTable) distinct = g_hash_table_new(hash_program, can_share);
    g_autofree int32_t *renumbered = FC_NEW(int32_t, FC_LEN(workload->programs));
    gpointer *programs = workload->programs->pdata;
    int32_t count = 0;
    for (int32_t p = 0; p < FC_LEN(workload->programs); p++) {
        gpointer program = programs[p];
        gpointer twin = NULL;
        if (g_hash_table_lookup_extended(distinct, program, NULL, &twin)) {
            renumbered[p] = GPOINTER_TO_INT(twin);
            continue;
        }
        g_hash_table_insert(distinct, program, GINT_TO_POINTER(count));
        programs[p] = programs[count];
        programs[count] = program;
        renumbered[p] = count++;
    }
    g_ptr_array_set_size(workload->programs, count);
    for (int32_t rank = 0; rank < workload->rank_count; rank++)
        workload->program_of[rank] = renumbered[workload->program_of[rank]];
}

bool fc_match_calls(FcWorkload *workload, FcUntimedCalls *untimed, FcWarnings *warnings, GError **error)
{
    g_autoptr(FcIntern) queues = fc_intern_new(sizeof(CallQueue));
    g_autoptr(GPtrArray) calls = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    Matcher matcher = {workload, untimed, queues, calls, 0};
    index_calls(&matcher);
    for (int32_t process_groups = 0; process_groups < FC_LEN(workload->group_sets); process_groups++)
        if (!fc_check_not_cancelled(error) || !match_collectives(&matcher, process_groups, error))
            return false;
    for (int32_t i = 0; i < queues->count; i++) {
        const CallQueue *queue = &FC_INTERNED(queues, CallQueue)[i];
        if (queue->kind != FC_OP_COLLECTIVE && !match_transfers(&matcher, queue, error))
            return false;
    }
    if (matcher.uneven_count > 0)
        fc_warn(warnings, "%" PRId64 " all-to-alls differ in size between ranks; each is timed at its largest",
                matcher.uneven_count);
    share_programs(workload);
    return true;
}
