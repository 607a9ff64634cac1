/* Keeps the few kinds of event that replay needs, so that memory follows them and not the file. */
#include "base/names.h"
#include "topologies/node.h"
#include "traces/formats/kineto/profile.h"

#define DAY_NS INT64_C(86400000000000)

enum {
    MAX_DEVICES = 256
};

typedef struct {
    FcRankProfile *profile;
    const char *device_names[MAX_DEVICES];
    int64_t activities_on[MAX_DEVICES];
} Loader;

static FcActivityKind kind_of_activity(const char *name)
{
    /* DeepEP, NVSHMEM, PyTorch's symmetric memory, vLLM, TensorRT-LLM, Transformer Engine, MSCCL, peer copies
     */
    static const char *const bypasses[] = {
        "::internode",      "::intranode",         "nvshmem",          "multimem_",
        "_shot_all_reduce", "cross_device_reduce", "allreduce_fusion", "AllReduceKernel",
        "userbuffers",      "mscclKernel",         "Memcpy PtoP",
    };
    name += g_str_has_prefix(name, "void ") ? strlen("void ") : 0;
    if (g_str_has_prefix(name, "nccl") || g_str_has_prefix(name, "rccl"))
        return FC_ACTIVITY_NCCL;
    for (int32_t i = 0; i < FC_COUNT(bypasses); i++)
        if (strstr(name, bypasses[i]))
            return FC_ACTIVITY_BYPASS;
    return FC_ACTIVITY_COMPUTE;
}

static bool add_activity(Loader *loader, const FcRecord *record, GError **error)
{
    FcHostSpan span;
    int64_t order = 0;
    int64_t device = 0;
    int64_t stream = 0;
    if (!fc_record_span(record, &span, error) ||
        !fc_record_integer(record, FC_KEY_CORRELATION, INT64_MAX, &order, error) ||
        !fc_record_integer(record, FC_KEY_DEVICE, MAX_DEVICES - 1, &device, error) ||
        !fc_record_integer(record, FC_KEY_STREAM, INT32_MAX, &stream, error))
        return false;
    if (stream == FC_UNKNOWN)
        return fc_fail_at(
            error, record->origin,
            "this GPU event has no \"stream\" in its \"args\"; give the trace as the profiler wrote it");
    const char *name = fc_intern_string(fc_record_text(record, FC_KEY_NAME));
    FcActivity activity = {span.start_ns,
                           span.end_ns,
                           order,
                           name,
                           kind_of_activity(name),
                           (int32_t)MAX(device, 0),
                           (int32_t)stream,
                           record->origin.line,
                           FC_UNKNOWN,
                           FC_UNKNOWN,
                           FC_UNKNOWN,
                           0};
    /* NCCL's grids have one dimension. */
    const char *grid = fc_record_text(record, FC_KEY_GRID);
    int64_t thread_blocks = 0;
    if (activity.kind == FC_ACTIVITY_NCCL && fc_list_next(&grid, &thread_blocks))
        activity.thread_blocks = (int16_t)MIN(thread_blocks, INT16_MAX);
    if (activity.kind == FC_ACTIVITY_NCCL && *fc_record_text(record, FC_KEY_COLLECTIVE)) {
        FcCallInfo note;
        if (!fc_record_arguments(record, &note, error))
            return false;
        activity.note = FC_LEN(g_array_append_val(loader->profile->notes, note)) - 1;
    }
    loader->activities_on[activity.device]++;
    g_array_append_val(loader->profile->activities, activity);
    return true;
}

/* Takes the calls of CUDA's runtime and driver and of HIP, and the profiler's own records of synchronisation.
 */
static bool find_host_kind(const char *name, FcHostKind *kind)
{
    static const struct {
        const char *part;
        FcHostKind kind;
    } kinds[] = {
        {"Launch", FC_HOST_LAUNCH},
        {"Memset", FC_HOST_LAUNCH},
        {"Memcpy", FC_HOST_BLOCKING_COPY},
        {"INVALID", FC_HOST_LAUNCH}, /* a call newer than the profiler */
        {"StreamWaitEvent", FC_HOST_STREAM_WAIT},
        {"Stream Wait Event", FC_HOST_STREAM_WAIT},
        {"StreamSynchronize", FC_HOST_STREAM_SYNC},
        {"Stream Sync", FC_HOST_STREAM_SYNC},
        {"EventSynchronize", FC_HOST_EVENT_SYNC},
        {"Event Sync", FC_HOST_EVENT_SYNC},
        {"DeviceSynchronize", FC_HOST_DEVICE_SYNC},
        {"CtxSynchronize", FC_HOST_DEVICE_SYNC},
    };
    for (int32_t i = 0; i < FC_COUNT(kinds); i++) {
        if (strstr(name, kinds[i].part)) {
            *kind = strstr(name, "Async") ? FC_HOST_LAUNCH : kinds[i].kind;
            return true;
        }
    }
    return false;
}

static bool add_host_call(FcRankProfile *profile, const FcRecord *record, bool names_streams, GError **error)
{
    FcHostCall call = {.stream = FC_UNKNOWN, .awaited_stream = FC_UNKNOWN};
    if (!find_host_kind(fc_record_text(record, FC_KEY_NAME), &call.kind))
        return true;
    if (!fc_record_span(record, &call.span, error) ||
        !fc_record_integer(record, FC_KEY_CORRELATION, INT64_MAX, &call.order, error))
        return false;
    if (names_streams) {
        const bool on_event = call.kind != FC_HOST_STREAM_SYNC;
        int64_t stream = 0;
        int64_t awaited = 0;
        if (!fc_record_integer(record, FC_KEY_STREAM, UINT32_MAX, &stream, error) ||
            !fc_record_integer(record, on_event ? FC_KEY_AWAITED_STREAM : FC_KEY_STREAM, UINT32_MAX, &awaited,
                               error) ||
            !fc_record_integer(record, on_event ? FC_KEY_AWAITED_RECORD : FC_KEY_CORRELATION, INT64_MAX,
                               &call.awaited_order, error))
            return false;
        /* Some releases write -1, for an event that they did not see recorded, as an unsigned number. */
        if (awaited == FC_UNKNOWN || awaited > INT32_MAX || call.awaited_order == FC_UNKNOWN)
            return true;
        call.stream = stream > INT32_MAX ? FC_UNKNOWN : (int32_t)stream;
        call.awaited_stream = (int32_t)awaited;
    }
    g_array_append_val(profile->host_calls, call);
    return true;
}

static bool add_host_op(FcRankProfile *profile, const FcRecord *record, GError **error)
{
    const char *name = fc_record_text(record, FC_KEY_NAME);
    FcCallInfo note;
    if (g_str_has_prefix(name, "nccl:")) {
        if (!fc_record_annotation(record, &note, error))
            return false;
        g_array_append_val(profile->annotations, note);
    } else if (strcmp(name, "record_param_comms") == 0 && *fc_record_text(record, FC_KEY_COLLECTIVE)) {
        if (!fc_record_arguments(record, &note, error))
            return false;
        g_array_append_val(profile->parameters, note);
    }
    profile->gloo_calls += g_str_has_prefix(name, "gloo:") ? 1 : 0;
    profile->step_count += g_str_has_prefix(name, "ProfilerStep#") ? 1 : 0;
    return true;
}

static bool add_event(Loader *loader, const FcRecord *record, GError **error)
{
    /* Each list ends with the names of traces before 2023. */
    static const char *const on_host[] = {"cpu_op", "user_annotation", "operator", NULL};
    static const char *const in_runtime[] = {"cuda_runtime", "cuda_driver", "runtime", NULL};
    static const char *const on_gpu[] = {"kernel", "gpu_memcpy", "gpu_memset", "memcpy", "memset", NULL};
    const char *category = fc_record_text(record, FC_KEY_CATEGORY);
    if (strcmp(fc_record_text(record, FC_KEY_PHASE), "X") != 0)
        return true;
    if (fc_names_find(on_host, category) >= 0)
        return add_host_op(loader->profile, record, error);
    if (fc_names_find(on_gpu, category) >= 0)
        return add_activity(loader, record, error);
    const bool names_streams = strcmp(category, "cuda_sync") == 0;
    if (names_streams || fc_names_find(in_runtime, category) >= 0)
        return add_host_call(loader->profile, record, names_streams, error);
    return true;
}

static bool set_job(FcRankProfile *profile, const FcRecord *record, GError **error)
{
    int64_t rank = 0;
    int64_t world_size = 0;
    if (!fc_record_integer(record, FC_KEY_RANK, FC_MAX_GPUS - 1, &rank, error) ||
        !fc_record_integer(record, FC_KEY_WORLD_SIZE, FC_MAX_GPUS, &world_size, error))
        return false;
    profile->rank = (int32_t)rank;
    profile->world_size = (int32_t)world_size;
    return true;
}

static bool add_group(FcRankProfile *profile, const FcRecord *record, GError **error)
{
    FcGroupInfo group = {fc_intern_string(fc_record_text(record, FC_KEY_CONFIG_NAME)),
                         fc_intern_string(fc_record_text(record, FC_KEY_CONFIG_DESCRIPTION)),
                         fc_intern_string(fc_record_text(record, FC_KEY_CONFIG_RANKS)),
                         FC_UNKNOWN,
                         FC_UNKNOWN,
                         FC_UNKNOWN};
    if (!fc_record_integer(record, FC_KEY_CONFIG_SIZE, FC_MAX_GPUS, &group.size, error))
        return false;
    g_array_append_val(profile->groups, group);
    return true;
}

static bool add_device(Loader *loader, const FcRecord *record, GError **error)
{
    int64_t id = 0;
    if (!fc_record_integer(record, FC_KEY_DEVICE_ID, MAX_DEVICES - 1, &id, error))
        return false;
    const char *name = fc_record_text(record, FC_KEY_DEVICE_NAME);
    if (*name)
        loader->device_names[MAX(id, 0)] = fc_intern_string(name);
    return true;
}

static bool add_record(const FcRecord *record, void *context, GError **error)
{
    Loader *loader = context;
    switch (record->kind) {
    case FC_RECORD_EVENT:
        return add_event(loader, record, error);
    case FC_RECORD_JOB:
        return set_job(loader->profile, record, error);
    case FC_RECORD_GROUP:
        return add_group(loader->profile, record, error);
    default:
        return add_device(loader, record, error);
    }
}

/* A rank is one GPU, though a process may touch others. */
static void keep_busiest_device(const Loader *loader, FcWarnings *warnings)
{
    FcRankProfile *profile = loader->profile;
    int32_t busiest = 0;
    for (int32_t device = 1; device < MAX_DEVICES; device++)
        if (loader->activities_on[device] > loader->activities_on[busiest])
            busiest = device;
    profile->gpu = loader->device_names[busiest];
    int32_t kept = 0;
    for (int32_t i = 0; i < FC_LEN(profile->activities); i++)
        if (fc_activity(profile, i)->device == busiest)
            *fc_activity(profile, kept++) = *fc_activity(profile, i);
    if (kept < FC_LEN(profile->activities))
        fc_warn_at(
            warnings, fc_origin(profile->file, 0),
            "a file is one rank, so only GPU %d is replayed; %d kernels and copies on other GPUs are left out",
            busiest, FC_LEN(profile->activities) - kept);
    g_array_set_size(profile->activities, (guint)kept);
}

static gint by_start(gconstpointer left, gconstpointer right)
{
    const FcActivity *a = left;
    const FcActivity *b = right;
    return a->start_ns != b->start_ns ? FC_COMPARE(a->start_ns, b->start_ns) : FC_COMPARE(a->order, b->order);
}

static gint by_order(gconstpointer a, gconstpointer b)
{
    return FC_COMPARE(((const FcHostCall *)a)->order, ((const FcHostCall *)b)->order);
}

static gint by_thread_and_start(gconstpointer left, gconstpointer right)
{
    const FcHostSpan *a = &((const FcCallInfo *)left)->span;
    const FcHostSpan *b = &((const FcCallInfo *)right)->span;
    return a->thread != b->thread ? FC_COMPARE(a->thread, b->thread) : FC_COMPARE(a->start_ns, b->start_ns);
}

/* A wait or synchronisation whose streams were recorded appears twice: that record replaces the plain one. */
static void merge_host_calls(FcRankProfile *profile)
{
    int32_t kept = 0;
    for (int32_t i = 0; i < FC_LEN(profile->host_calls); i++) {
        const FcHostCall call = *fc_host_call(profile, i);
        FcHostCall *last = kept > 0 ? fc_host_call(profile, kept - 1) : NULL;
        if (!last || last->order != call.order || last->kind != call.kind)
            *fc_host_call(profile, kept++) = call;
        else if (call.awaited_stream != FC_UNKNOWN)
            *last = call;
    }
    g_array_set_size(profile->host_calls, (guint)kept);
}

static void put_in_order(FcRankProfile *profile)
{
    g_array_sort(profile->activities, by_start);
    g_array_sort(profile->host_calls, by_order);
    g_array_sort(profile->parameters, by_thread_and_start);
    g_array_sort(profile->annotations, by_thread_and_start);
    merge_host_calls(profile);
    profile->start_ns = fc_activity(profile, 0)->start_ns;
    for (int32_t i = 0; i < FC_LEN(profile->activities); i++) {
        FcActivity *activity = fc_activity(profile, i);
        const FcHostCall wanted = {.order = activity->order};
        guint launch = 0;
        if (activity->order != FC_UNKNOWN &&
            g_array_binary_search(profile->host_calls, &wanted, by_order, &launch))
            activity->launch = (int32_t)launch;
        profile->end_ns = MAX(profile->end_ns, activity->end_ns);
    }
}

static void fail_without_gpu(const FcRankProfile *profile, GError **error)
{
    const FcOrigin origin = fc_origin(profile->file, 0);
    if (profile->gloo_calls > 0)
        fc_fail_at(error, origin,
                   "the trace has no GPU kernels, and its %" PRId64
                   " Gloo calls name no process group, so they "
                   "cannot be matched between ranks; record the job on GPUs with the NCCL backend",
                   profile->gloo_calls);
    else
        fc_fail_at(error, origin, "the trace has no GPU kernels; record it with ProfilerActivity.CUDA");
}

FcRankProfile *fc_kineto_load(FcInput *input, FcWarnings *warnings, GError **error)
{
    const char *path = fc_input_origin(input).file;
    g_autoptr(FcRankProfile) profile = g_new(FcRankProfile, 1);
    *profile = (FcRankProfile){path,
                               FC_UNKNOWN,
                               FC_UNKNOWN,
                               .activities = FC_ARRAY_OF(FcActivity),
                               .host_calls = FC_ARRAY_OF(FcHostCall),
                               .notes = FC_ARRAY_OF(FcCallInfo),
                               .parameters = FC_ARRAY_OF(FcCallInfo),
                               .annotations = FC_ARRAY_OF(FcCallInfo),
                               .groups = FC_ARRAY_OF(FcGroupInfo),
                               .calls = FC_ARRAY_OF(FcTracedCall)};
    Loader loader = {.profile = profile};
    if (!fc_kineto_stream(input, add_record, &loader, error))
        return NULL;
    if (FC_LEN(profile->activities) == 0) {
        fail_without_gpu(profile, error);
        return NULL;
    }
    keep_busiest_device(&loader, warnings);
    put_in_order(profile);
    /* A profiler that lost an event's time writes 0. */
    if (profile->end_ns - profile->start_ns > DAY_NS) {
        fc_fail_at(
            error, fc_origin(path, fc_activity(profile, 0)->line),
            "this GPU event starts over a day before the last one ends; remove whichever has a false time");
        return NULL;
    }
    return g_steal_pointer(&profile);
}

FcRankProfile *fc_kineto_copy(const FcRankProfile *profile)
{
    GArray *shared[] = {profile->activities, profile->host_calls,  profile->notes,
                        profile->parameters, profile->annotations, profile->groups};
    for (int32_t i = 0; i < FC_COUNT(shared); i++)
        g_array_ref(shared[i]);
    FcRankProfile *copy = FC_COPY(FcRankProfile, profile, 1);
    copy->calls = g_array_copy(profile->calls);
    return copy;
}

void fc_kineto_free(FcRankProfile *profile)
{
    GArray *arrays[] = {profile->activities,  profile->host_calls, profile->notes, profile->parameters,
                        profile->annotations, profile->groups,     profile->calls};
    for (int32_t i = 0; i < FC_COUNT(arrays); i++)
        g_array_unref(arrays[i]);
    g_free(profile);
}
