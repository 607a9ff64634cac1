#include "traces/formats/formats.h"

#include "traces/formats/kineto/profile.h"

static bool recognises(FcBytes head)
{
    /* Metadata may push the events out of the head. */
    return head.bytes[strspn(head.bytes, " \t\r\n")] == '{' &&
           (fc_bytes_contain(head, "\"traceEvents\"") || fc_bytes_contain(head, "\"distributedInfo\"") ||
            fc_bytes_contain(head, "\"deviceProperties\""));
}

static FcRankProfile *profile_at(const GPtrArray *profiles, int32_t index)
{
    return profiles->pdata[index];
}

static gint by_rank(gconstpointer a, gconstpointer b)
{
    return FC_COMPARE((*(FcRankProfile *const *)a)->rank, (*(FcRankProfile *const *)b)->rank);
}

/* Settles every profile's rank and world size, and sorts them by rank. */
static bool place_ranks(GPtrArray *profiles, int32_t job_ranks, FcWarnings *warnings, GError **error)
{
    int32_t world_size = profile_at(profiles, 0)->world_size;
    if (world_size == FC_UNKNOWN) {
        const bool has_calls = FC_LEN(profile_at(profiles, 0)->calls) > 0;
        world_size = MAX(has_calls ? job_ranks : 0, FC_LEN(profiles));
        if (has_calls)
            fc_warn_of_assumption(
                warnings, FC_COMMAND_LINE,
                "the trace has no \"world_size\" in \"distributedInfo\", so it is assumed to be %d",
                world_size);
    }
    for (int32_t i = 0; i < FC_LEN(profiles); i++) {
        FcRankProfile *profile = profile_at(profiles, i);
        const FcOrigin origin = fc_origin(profile->file, 0);
        if (profile->rank == FC_UNKNOWN && FC_LEN(profiles) > 1)
            return fc_fail_at(error, origin,
                              "the trace does not say which rank it is; add \"distributedInfo\": "
                              "{\"rank\": R, \"world_size\": N} to each file, or give one file alone");
        if (profile->world_size != FC_UNKNOWN && profile->world_size != world_size)
            return fc_fail_at(error, origin,
                              "its job has %d ranks, but that of %s has %d; keep one job a folder",
                              profile->world_size, profile_at(profiles, 0)->file, world_size);
        profile->rank = MAX(profile->rank, 0);
        profile->world_size = world_size;
        if (profile->rank >= world_size)
            return fc_fail_at(error, origin, "rank %d is not in a job of %d ranks; mend \"distributedInfo\"",
                              profile->rank, world_size);
    }
    g_ptr_array_sort(profiles, by_rank);
    for (int32_t i = 1; i < FC_LEN(profiles); i++)
        if (profile_at(profiles, i)->rank == profile_at(profiles, i - 1)->rank)
            return fc_fail_at(error, fc_origin(profile_at(profiles, i)->file, 0),
                              "rank %d is also in %s; keep one file a rank in the folder",
                              profile_at(profiles, i)->rank, profile_at(profiles, i - 1)->file);
    return true;
}

/* A rank without a trace follows the nearest traced rank below it, since neighbours share a pipeline stage. */
static FcWorkload *new_workload(const GPtrArray *profiles, FcWarnings *warnings)
{
    const FcRankProfile *first = profile_at(profiles, 0);
    g_autofree char *name = g_path_get_basename(first->file);
    FcWorkload *workload = fc_workload_new(name, first->world_size);
    workload->ranks_read = FC_LEN(profiles);
    workload->recorded_gpu = first->gpu;
    workload->has_recorded_kernels = true;
    for (int32_t i = 0; i < FC_LEN(profiles); i++) {
        const FcRankProfile *profile = profile_at(profiles, i);
        const int32_t end = i + 1 < FC_LEN(profiles) ? profile_at(profiles, i + 1)->rank : workload->rank_count;
        fc_workload_add_program(workload, profile->file);
        for (int32_t rank = i == 0 ? 0 : profile->rank; rank < end; rank++)
            workload->program_of[rank] = i;
        workload->collectives_read += FC_LEN(profile->calls);
        if (profile->gpu && first->gpu && profile->gpu != first->gpu)
            fc_warn(warnings, "the ranks ran on different GPUs; any scaling of compute takes all for \"%s\"",
                    first->gpu);
    }
    if (workload->ranks_read < workload->rank_count)
        fc_warn_of_assumption(
            warnings, FC_COMMAND_LINE,
            "the trace holds %d of %d ranks; each of the others is assumed to do just what %s does, "
            "so their own delays are not seen",
            workload->ranks_read, workload->rank_count,
            workload->ranks_read == 1 ? "that one" : "the nearest traced rank below it");
    return workload;
}

typedef struct {
    int64_t count;
    double time_s;
    FcOrigin first;
    const char *name;
} Tally;

static void count_in(Tally *tally, const FcRankProfile *profile, const FcActivity *activity)
{
    if (tally->count++ == 0)
        *tally = (Tally){1, 0, {profile->file, activity->line}, activity->name};
    tally->time_s += (double)(activity->end_ns - activity->start_ns) * FC_NS;
}

static void warn_of(const Tally *tally, const char *why, const FcWorkload *workload, FcWarnings *warnings)
{
    if (tally->count == 0)
        return;
    const char *name = tally->name + (g_str_has_prefix(tally->name, "void ") ? strlen("void ") : 0);
    const size_t length = name[0] == '(' ? strcspn(name, "<") : strcspn(name, "<(");
    fc_warn_at(warnings, tally->first,
               "%" PRId64
               " kernels such as %.*s (%.3f ms, %.1f%% of the traced time) keep their recorded time on "
               "any network: %s",
               tally->count, (int)MIN(length, 80), name, tally->time_s * 1e3,
               100 * tally->time_s / MAX(workload->recorded_span_s * workload->ranks_read, FC_NS), why);
}

static void warn_of_opaque(const GPtrArray *profiles, const FcWorkload *workload, FcWarnings *warnings)
{
    static const char *const whys[FC_LACK_COUNT] = {
        [FC_LACKS_SIZE] = "they have no size, being launched before the capture or in a batch, of an unknown "
                          "element type, or recorded without record_shapes=True",
        [FC_LACKS_MODEL] = "they are gathers, scatters or other calls that are not modelled",
        [FC_LACKS_GROUP] = "the trace does not say which ranks take part; record with a newer PyTorch",
        [FC_LACKS_RANKS] =
            "they are sends, or on groups that do not repeat over the job, so no rank can stand for "
            "another; give every rank's trace",
        [FC_LACKS_MATCH] = "the other ranks' traces lack the matching calls; capture the same steps on all "
                           "ranks, or give one rank's trace alone",
    };
    Tally bypassing = {0};
    Tally lacking[FC_LACK_COUNT] = {0};
    for (int32_t p = 0; p < FC_LEN(profiles); p++) {
        const FcRankProfile *profile = profile_at(profiles, p);
        for (int32_t i = 0; i < FC_LEN(profile->activities); i++) {
            const FcActivity *activity = fc_activity(profile, i);
            if (activity->kind == FC_ACTIVITY_BYPASS)
                count_in(&bypassing, profile, activity);
            else if (activity->kind == FC_ACTIVITY_NCCL)
                count_in(&lacking[fc_traced_call(profile, activity->call)->lack], profile, activity);
        }
    }
    warn_of(&bypassing, "they communicate without NCCL, so the trace has neither their sizes nor their groups",
            workload, warnings);
    for (FcOpaqueReason lack = FC_LACKS_SIZE; lack < FC_LACK_COUNT; lack++)
        warn_of(&lacking[lack], whys[lack], workload, warnings);
}

static void warn_of_capture(const FcRankProfile *profile, FcWarnings *warnings)
{
    bool has_waits = false;
    for (int32_t i = 0; i < FC_LEN(profile->host_calls); i++)
        has_waits |= fc_host_call(profile, i)->kind == FC_HOST_STREAM_WAIT;
    if (!has_waits && FC_LEN(profile->calls) > 0)
        fc_warn(warnings,
                "the trace holds no stream waits, so compute waits for a call only where it was seen to "
                "stand still; on a slower network the step may come out too short");
    if (profile->step_count > 1)
        fc_warn(warnings,
                "the trace spans %d profiler steps, and the times are for all of them; record one for the time "
                "of a step",
                profile->step_count);
}

static gpointer parse(FcTraceFiles *files, bool *needs_job_ranks, FcWarnings *warnings, GError **error)
{
    g_autoptr(GPtrArray) profiles = g_ptr_array_new_with_free_func((GDestroyNotify)fc_kineto_free);
    do {
        FcRankProfile *profile = fc_kineto_load(files->input, warnings, error);
        if (!profile)
            return NULL;
        fc_kineto_list_calls(profile);
        g_ptr_array_add(profiles, profile);
    } while (fc_trace_files_next(files));
    const FcRankProfile *first = profile_at(profiles, 0);
    *needs_job_ranks = first->world_size == FC_UNKNOWN && FC_LEN(first->calls) > 0;
    return g_steal_pointer(&profiles);
}

static FcWorkload *build(gpointer parsed, int32_t job_ranks, FcWarnings *warnings, GError **error)
{
    const GPtrArray *loaded = parsed;
    g_autoptr(GPtrArray) profiles = g_ptr_array_new_with_free_func((GDestroyNotify)fc_kineto_free);
    for (int32_t i = 0; i < FC_LEN(loaded); i++)
        g_ptr_array_add(profiles, fc_kineto_copy(profile_at(loaded, i)));
    if (!place_ranks(profiles, job_ranks, warnings, error))
        return NULL;

    g_autoptr(FcWorkload) workload = new_workload(profiles, warnings);
    if (!fc_kineto_find_group_sets(profiles, workload, warnings, error) ||
        !fc_kineto_match(profiles, workload, warnings, error))
        return NULL;

    for (int32_t i = 0; i < FC_LEN(profiles); i++) {
        const FcRankProfile *profile = profile_at(profiles, i);
        if (!fc_kineto_write_program(profile, fc_workload_program(workload, i), error))
            return NULL;
        workload->recorded_span_s =
            MAX(workload->recorded_span_s, (double)(profile->end_ns - profile->start_ns) * FC_NS);
        warn_of_capture(profile, warnings);
    }
    warn_of_opaque(profiles, workload, warnings);
    return g_steal_pointer(&workload);
}

const FcTraceFormat fc_format_kineto = {
    .name = "PyTorch profiler trace",
    .recognises = recognises,
    .parse = parse,
    .build = build,
    .free_parsed = (GDestroyNotify)g_ptr_array_unref,
};
