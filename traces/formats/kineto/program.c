/* Rebuilds what waited for what. The host is stream 0, a chain of idle operations that release the launches and
 * that stop where it synchronised. Time that no dependency explains stays as an idle gap, so with the recorded
 * times every activity starts when it did. docs/traces.md states the rules. */
#include "base/intern.h"
#include "traces/formats/kineto/profile.h"

enum {
    HOST_STREAM = 0,
    /* From the end of a launch, or of what a kernel waits for, to its start on an idle stream, at most */
    START_LATENCY_NS = 10000,
    /* CUDA blocks a launch once about a thousand are outstanding. */
    FULL_QUEUE_ACTIVITIES = 512,
    MAX_WAITS_FOLLOWED = 64,
};

typedef struct {
    int64_t ready_ns; /* when the host had launched it */
    int32_t release;  /* the host's operation that ends then, or FC_UNKNOWN */
    int32_t op;
    int32_t wait_count; /* unexplained stream waits that its thread made just before */
    int32_t awaited_by; /* the stream that last waited for it */
} Progress;

typedef struct {
    GArray *written; /* int32_t: its activities so far */
    GArray *waits;   /* FcHostCall: those known to be this stream's, by order */
    int64_t end_ns;
} Stream;

/* The host releases an activity, or ends a call in which it may have waited. */
typedef struct {
    int64_t time_ns;
    int32_t activity; /* to release; else the one that the call is expected to wait for, or FC_UNKNOWN */
    int32_t call;     /* FC_UNKNOWN for a release */
} HostPoint;

typedef struct {
    const FcRankProfile *profile;
    FcRankProgram *program;
    Progress *progress; /* by activity */
    FcIntern *stream_ids;
    GArray *streams; /* Stream; the program's stream is its number plus one */
    GArray *points;  /* HostPoint, by time */
    bool has_recorded_waits;
    int64_t host_ns;
    int32_t host_op;
    /* Of the operation being written */
    GArray *causes;
    int64_t caused_ns;
} Writer;

static Stream *stream_at(const Writer *writer, int32_t number)
{
    return &FC_ITEMS(writer->streams, Stream)[number];
}

static int32_t stream_number(Writer *writer, int64_t id)
{
    const int32_t number = fc_intern(writer->stream_ids, &id);
    if (number == FC_LEN(writer->streams))
        g_array_append_vals(writer->streams,
                            &(Stream){FC_ARRAY_OF(int32_t), FC_ARRAY_OF(FcHostCall), writer->profile->start_ns},
                            1);
    return number;
}

static void stream_clear(gpointer stream)
{
    g_array_unref(((Stream *)stream)->written);
    g_array_unref(((Stream *)stream)->waits);
}

/* The stream's last activity that was launched by `order` and had ended by `time_ns`, or FC_UNKNOWN. */
static int32_t last_ended(const Writer *writer, int32_t stream, int64_t order, int64_t time_ns)
{
    const GArray *written = stream_at(writer, stream)->written;
    int32_t found = FC_UNKNOWN;
    for (int32_t low = 0, high = FC_LEN(written); low < high;) {
        const int32_t middle = low + (high - low) / 2;
        const FcActivity *activity = fc_activity(writer->profile, FC_ITEMS(written, int32_t)[middle]);
        if (activity->order <= order && activity->end_ns <= time_ns) {
            found = FC_ITEMS(written, int32_t)[middle];
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return found;
}

static void wait_for(Writer *writer, int32_t activity)
{
    if (activity == FC_UNKNOWN)
        return;
    g_array_append_val(writer->causes, writer->progress[activity].op);
    writer->caused_ns = MAX(writer->caused_ns, fc_activity(writer->profile, activity)->end_ns);
}

/* Something stood still until `time_ns`: it waited for what ended last meanwhile. */
static int32_t last_to_end(const Writer *writer, int64_t order, int64_t time_ns)
{
    int32_t found = FC_UNKNOWN;
    int64_t latest_ns = writer->caused_ns;
    for (int32_t stream = 0; stream < FC_LEN(writer->streams); stream++) {
        const int32_t last = last_ended(writer, stream, order, time_ns);
        if (last != FC_UNKNOWN && fc_activity(writer->profile, last)->end_ns > latest_ns) {
            found = last;
            latest_ns = fc_activity(writer->profile, last)->end_ns;
        }
    }
    return found;
}

/* Appends the recorded waits that a stream was given after its activity `last` and before `order`. */
static void list_waits(const Writer *writer, int32_t stream, int32_t last, int64_t order, GPtrArray *list)
{
    const FcHostCall *waits = FC_ITEMS(stream_at(writer, stream)->waits, FcHostCall);
    int32_t end = 0;
    for (int32_t high = FC_LEN(stream_at(writer, stream)->waits); end < high;) {
        const int32_t middle = end + (high - end) / 2;
        if (waits[middle].order < order)
            end = middle + 1;
        else
            high = middle;
    }
    const int64_t since = last == FC_UNKNOWN ? FC_UNKNOWN : fc_activity(writer->profile, last)->order;
    for (; end > 0 && waits[end - 1].order > since && FC_LEN(list) < MAX_WAITS_FOLLOWED; end--)
        g_ptr_array_add(list, (gpointer)&waits[end - 1]);
}

/* Waits for all that a stream had been given by `order`, through other streams too. */
static void wait_for_stream(Writer *writer, int32_t stream, int64_t order, int64_t time_ns)
{
    g_autoptr(GPtrArray) waits = g_ptr_array_new();
    for (int32_t next = 0;; next++) {
        const int32_t last = last_ended(writer, stream, order, time_ns);
        wait_for(writer, last);
        list_waits(writer, stream, last, order, waits);
        if (next == FC_LEN(waits))
            return;
        const FcHostCall *wait = waits->pdata[next];
        stream = stream_number(writer, wait->awaited_stream);
        order = wait->awaited_order;
    }
}

/* A wait that does not say for what is for the most recently launched work that had ended on another stream,
 * and that this stream has not waited for yet. Returns false if there is none. */
static bool guess_wait(Writer *writer, const FcActivity *activity, int32_t own_stream, bool only_compute)
{
    int32_t found = FC_UNKNOWN;
    for (int32_t stream = 0; stream < FC_LEN(writer->streams); stream++) {
        const int32_t last = last_ended(writer, stream, activity->order, activity->start_ns);
        if (stream == own_stream || last == FC_UNKNOWN || writer->progress[last].awaited_by == own_stream)
            continue;
        const FcActivity *other = fc_activity(writer->profile, last);
        if ((!only_compute || other->kind == FC_ACTIVITY_COMPUTE) &&
            (found == FC_UNKNOWN || other->order > fc_activity(writer->profile, found)->order))
            found = last;
    }
    wait_for(writer, found);
    if (found != FC_UNKNOWN)
        writer->progress[found].awaited_by = own_stream;
    return found != FC_UNKNOWN;
}

/* Adds an operation that waits for the causes gathered. */
static int32_t add(Writer *writer, FcOp op)
{
    const int32_t number =
        fc_program_add(writer->program, op, FC_ITEMS(writer->causes, int32_t), FC_LEN(writer->causes));
    g_array_set_size(writer->causes, 0);
    return number;
}

static int32_t add_idle(Writer *writer, int32_t stream, const char *name, int64_t duration_ns)
{
    return add(writer,
               (FcOp){FC_OP_IDLE, stream, fc_intern_string(name), .duration_s = (double)duration_ns * FC_NS});
}

static void advance_host(Writer *writer, int64_t time_ns)
{
    if (time_ns <= writer->host_ns)
        return;
    const FcOp op = {FC_OP_IDLE, HOST_STREAM, fc_intern_string("host"),
                     .duration_s = (double)(time_ns - writer->host_ns) * FC_NS};
    writer->host_op = fc_program_add(writer->program, op, NULL, 0);
    writer->host_ns = time_ns;
}

static void write_synchronisation(Writer *writer, const HostPoint *point)
{
    const FcHostCall *call = fc_host_call(writer->profile, point->call);
    const int64_t end_ns = call->span.end_ns;
    writer->caused_ns = MAX(writer->host_ns, call->span.start_ns);
    if (call->awaited_stream != FC_UNKNOWN) {
        wait_for_stream(writer, stream_number(writer, call->awaited_stream), call->awaited_order, end_ns);
    } else if (call->kind == FC_HOST_DEVICE_SYNC) {
        for (int32_t stream = 0; stream < FC_LEN(writer->streams); stream++)
            wait_for(writer, last_ended(writer, stream, call->order, end_ns));
    } else if (point->activity != FC_UNKNOWN && writer->progress[point->activity].op != FC_UNKNOWN &&
               fc_activity(writer->profile, point->activity)->end_ns <= end_ns) {
        wait_for(writer, point->activity);
    }
    if (end_ns - writer->caused_ns > START_LATENCY_NS)
        wait_for(writer, last_to_end(writer, call->order, end_ns));
    if (FC_LEN(writer->causes) == 0)
        return;
    advance_host(writer, call->span.start_ns);
    writer->host_op = add_idle(writer, HOST_STREAM, "synchronise", MAX(end_ns - writer->caused_ns, 0));
    writer->host_ns = MAX(writer->host_ns, end_ns);
}

static FcOp op_of(const FcRankProfile *profile, const FcActivity *activity)
{
    FcOp op = {activity->kind == FC_ACTIVITY_COMPUTE ? FC_OP_COMPUTE : FC_OP_OPAQUE, .name = activity->name,
               .line = activity->line};
    const FcTracedCall *call = activity->call == FC_UNKNOWN ? NULL : fc_traced_call(profile, activity->call);
    if (call && !call->lack) {
        op.kind = call->kind;
        op.name = call->note->name;
        op.bytes = call->bytes;
        op.recorded_blocks = activity->thread_blocks;
        op.collective = call->collective;
        op.process_groups = call->process_groups;
        op.peer = call->kind == FC_OP_COLLECTIVE ? 0 : 1;
    }
    return op;
}

static void write_activity(Writer *writer, int32_t index)
{
    const FcActivity *activity = fc_activity(writer->profile, index);
    Progress *progress = &writer->progress[index];
    const int32_t number = stream_number(writer, activity->stream);
    const int64_t free_ns = stream_at(writer, number)->end_ns;
    writer->caused_ns = free_ns;
    if (progress->release != FC_UNKNOWN) {
        g_array_append_val(writer->causes, progress->release);
        writer->caused_ns = MAX(free_ns, progress->ready_ns);
    }

    if (writer->has_recorded_waits)
        wait_for_stream(writer, number, activity->order, MAX(activity->start_ns, free_ns));
    /* PyTorch makes a collective wait for the stream that called it, whether or not the trace shows that. */
    int32_t guesses = progress->wait_count;
    if (activity->kind == FC_ACTIVITY_NCCL && !writer->has_recorded_waits) {
        guess_wait(writer, activity, number, true);
        guesses--;
    }
    while (guesses > 0 && guess_wait(writer, activity, number, false))
        guesses--;
    if (activity->start_ns - writer->caused_ns > START_LATENCY_NS) {
        const int32_t last = last_to_end(writer, activity->order, activity->start_ns);
        wait_for(writer, last);
        if (last != FC_UNKNOWN)
            writer->progress[last].awaited_by = number;
    }

    if (activity->start_ns > writer->caused_ns)
        add_idle(writer, number + 1, "gap", activity->start_ns - writer->caused_ns);
    FcOp op = op_of(writer->profile, activity);
    op.stream = number + 1;
    /* With programmatic launch a kernel starts before the last one on its stream has ended. */
    op.duration_s = (double)MAX(activity->end_ns - MAX(activity->start_ns, free_ns), 0) * FC_NS;
    progress->op = add(writer, op);
    stream_at(writer, number)->end_ns = MAX(free_ns, activity->end_ns);
    g_array_append_val(stream_at(writer, number)->written, index);
}

static void add_point(Writer *writer, int64_t time_ns, int32_t activity, int32_t call)
{
    g_array_append_vals(writer->points, &(HostPoint){time_ns, activity, call}, 1);
}

static void list_launch(Writer *writer, int32_t index)
{
    const FcRankProfile *profile = writer->profile;
    const FcActivity *activity = fc_activity(profile, index);
    const FcHostCall *launch = fc_host_call(profile, activity->launch);
    const FcHostSpan *span = &launch->span;
    const bool blocks = (launch->kind == FC_HOST_BLOCKING_COPY || strstr(activity->name, "Pageable")) &&
                        activity->end_ns <= span->end_ns;
    const bool found_queue_full = index >= FULL_QUEUE_ACTIVITIES &&
                                  span->end_ns - span->start_ns > START_LATENCY_NS &&
                                  fc_activity(profile, index - FULL_QUEUE_ACTIVITIES)->start_ns > span->end_ns;
    if (blocks || found_queue_full)
        add_point(writer, span->end_ns, blocks ? index : FC_UNKNOWN, activity->launch);
    writer->progress[index].ready_ns =
        MIN(activity->start_ns, (blocks ? span->start_ns : span->end_ns) + START_LATENCY_NS);
    add_point(writer, writer->progress[index].ready_ns, index, FC_UNKNOWN);
}

/* Gives each wait to its stream, or else to the next launch of its thread, and lists the synchronisations. */
static void list_host_calls(Writer *writer, const int32_t *first_launched)
{
    typedef struct {
        int32_t last_launched; /* plus one */
        int32_t wait_count;
    } Thread;
    const FcRankProfile *profile = writer->profile;
    g_autoptr(FcIntern) thread_ids = fc_intern_new(sizeof(int64_t));
    g_autoptr(GArray) threads = FC_ARRAY_OF(Thread);
    for (int32_t i = 0; i < FC_LEN(profile->host_calls); i++) {
        const FcHostCall *call = fc_host_call(profile, i);
        const int32_t number = fc_intern(thread_ids, &(int64_t){call->span.thread});
        Thread *thread = &FC_ITEMS(g_array_set_size(threads, (guint)thread_ids->count), Thread)[number];
        if (first_launched[i]) {
            writer->progress[first_launched[i] - 1].wait_count = thread->wait_count;
            *thread = (Thread){first_launched[i], 0};
        } else if (call->kind > FC_HOST_STREAM_WAIT) {
            add_point(writer, call->span.end_ns,
                      call->kind == FC_HOST_STREAM_SYNC ? thread->last_launched - 1 : FC_UNKNOWN, i);
        } else if (call->kind == FC_HOST_STREAM_WAIT && call->awaited_stream != FC_UNKNOWN) {
            const int32_t stream = stream_number(writer, call->stream);
            g_array_append_vals(stream_at(writer, stream)->waits, call, 1);
            writer->has_recorded_waits = true;
        } else if (call->kind == FC_HOST_STREAM_WAIT &&
                   !fc_kineto_enclosing(profile->annotations, &call->span)) {
            /* Those within an annotation are NCCL's own, between its streams. */
            thread->wait_count++;
        }
    }
}

static gint by_time(gconstpointer a, gconstpointer b)
{
    return FC_COMPARE(((const HostPoint *)a)->time_ns, ((const HostPoint *)b)->time_ns);
}

static void list_points(Writer *writer)
{
    const FcRankProfile *profile = writer->profile;
    g_autofree int32_t *first_launched = FC_NEW(int32_t, FC_LEN(profile->host_calls)); /* activity plus one */
    for (int32_t i = 0; i < FC_LEN(profile->activities); i++) {
        const int32_t launch = fc_activity(profile, i)->launch;
        writer->progress[i] = (Progress){0, FC_UNKNOWN, FC_UNKNOWN, 0, FC_UNKNOWN};
        if (launch == FC_UNKNOWN)
            continue;
        list_launch(writer, i);
        first_launched[launch] = first_launched[launch] ? first_launched[launch] : i + 1;
    }
    list_host_calls(writer, first_launched);
    g_array_sort(writer->points, by_time);
}

bool fc_kineto_write_program(const FcRankProfile *profile, FcRankProgram *program, GError **error)
{
    g_autofree Progress *progress = FC_NEW(Progress, FC_LEN(profile->activities));
    g_autoptr(FcIntern) stream_ids = fc_intern_new(sizeof(int64_t));
    g_autoptr(GArray) streams = FC_ARRAY_OF(Stream);
    g_autoptr(GArray) points = FC_ARRAY_OF(HostPoint);
    g_autoptr(GArray) causes = FC_ARRAY_OF(int32_t);
    g_array_set_clear_func(streams, stream_clear);
    Writer writer = {profile,
                     program,
                     progress,
                     stream_ids,
                     streams,
                     points,
                     .host_ns = profile->start_ns,
                     .host_op = FC_UNKNOWN,
                     .causes = causes};
    list_points(&writer);

    int32_t next = 0;
    for (int32_t i = 0; i < FC_LEN(profile->activities); i++) {
        for (; next < FC_LEN(points); next++) {
            const HostPoint *point = &FC_ITEMS(points, HostPoint)[next];
            if (point->time_ns > fc_activity(profile, i)->start_ns)
                break;
            if (point->call != FC_UNKNOWN) {
                write_synchronisation(&writer, point);
            } else {
                advance_host(&writer, point->time_ns);
                progress[point->activity].release = writer.host_op;
            }
        }
        write_activity(&writer, i);
        if (!fc_check_not_cancelled(error))
            return false;
    }
    return true;
}
