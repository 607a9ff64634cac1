#include "traces/reader.h"

#include "base/cache.h"
#include "traces/formats/formats.h"

/* In the order in which they are tried. */
static const FcTraceFormat *const formats[] = {
    &fc_format_kineto,
    &fc_format_text,
    &fc_format_nccl_log, /* before SimAI's, whose first word a log may share */
    &fc_format_simai,
    &fc_format_aicb_csv,
    &fc_format_chakra, /* last, since it has no mark of its own */
    NULL,
};

/* What a context keeps of a trace: its workload if it says how many ranks it has, or else its parsed files. */
typedef struct {
    const FcTraceFormat *format;
    FcWorkload *workload;
    gpointer parsed;
    char *folder_name; /* NULL unless it is a folder of several files */
    GPtrArray *others; /* the paths of the files that are not traces */
} Trace;

static void trace_free(gpointer data)
{
    Trace *trace = data;
    fc_workload_free(trace->workload);
    g_clear_pointer(&trace->parsed, trace->format->free_parsed);
    g_free(trace->folder_name);
    g_ptr_array_unref(trace->others);
    g_free(trace);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Trace, trace_free)

static void fail_unknown(const char *path, GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (const FcTraceFormat *const *row = formats; *row; row++)
        g_string_append_printf(names, "%s%s", row == formats ? "" : ", ", (*row)->name);
    const bool is_folder = g_file_test(path, G_FILE_TEST_IS_DIR);
    fc_fail_at(error, fc_origin(path, 0), "%s; give one of: %s",
               is_folder ? "no file in this folder is a trace" : "this is not a trace of a known format",
               names->str);
}

static bool is_warned_of(const FcWarnings *warnings, const char *path)
{
    for (int32_t i = 0; i < FC_LEN(warnings); i++)
        if (g_strcmp0(fc_warning_at(warnings, i)->origin.file, path) == 0 &&
            fc_warning_at(warnings, i)->origin.line == 0)
            return true;
    return false;
}

/* A format that uses a file beside its traces has said so in a warning about that file. */
static void warn_of_others(const Trace *trace, FcWarnings *warnings)
{
    for (int32_t i = 0; i < FC_LEN(trace->others); i++)
        if (!is_warned_of(warnings, trace->others->pdata[i]))
            fc_warn_at(warnings, fc_origin(trace->others->pdata[i], 0),
                       "not a trace of a known format, so it is left out");
}

typedef struct {
    const Trace *trace;
    int32_t job_ranks;
} Job;

static gpointer build_workload(const void *argument, FcWarnings *warnings, GError **error)
{
    const Job *job = argument;
    FcWorkload *workload = job->trace->format->build(job->trace->parsed, job->job_ranks, warnings, error);
    if (workload && job->trace->folder_name) {
        g_free(workload->name);
        workload->name = g_strdup(job->trace->folder_name);
    }
    return workload;
}

static gpointer load_trace(const void *path, FcWarnings *warnings, GError **error)
{
    g_autoptr(FcTraceFiles) files = fc_trace_files_new(path, formats, error);
    if (!files)
        return NULL;
    if (!fc_trace_files_next(files)) {
        if (fc_trace_files_finish(files, error))
            fail_unknown(path, error);
        return NULL;
    }
    g_autoptr(Trace) trace = g_new(Trace, 1);
    *trace = (Trace){files->format, .folder_name = FC_LEN(files->paths) > 1 ? g_path_get_basename(path) : NULL,
                     .others = g_ptr_array_ref(files->others)};
    g_autoptr(FcWarnings) parser_warnings = fc_warnings_new();
    g_autoptr(GError) failure = NULL;
    bool needs_job_ranks = false;
    trace->parsed = trace->format->parse(files, &needs_job_ranks, parser_warnings, &failure);

    /* What is wrong with the folder is told before anything about one of its files. */
    if (!fc_trace_files_finish(files, error))
        return NULL;
    if (trace->format->is_one_file && FC_LEN(files->traces) > 1) {
        g_clear_error(&failure);
        fc_fail_at(&failure, fc_origin(files->traces->pdata[1], 0),
                   "this and %s are each a whole workload; give one of them, not the folder",
                   (const char *)files->traces->pdata[0]);
    }
    fc_warnings_append(warnings, parser_warnings);
    if (!failure && !needs_job_ranks) {
        trace->workload = build_workload(&(Job){trace, 0}, warnings, &failure);
        g_clear_pointer(&trace->parsed, trace->format->free_parsed);
    }
    if (!failure)
        return g_steal_pointer(&trace);
    warn_of_others(trace, warnings);
    g_propagate_error(error, g_steal_pointer(&failure));
    return NULL;
}

FcWorkload *fc_trace_read(const char *path, const FcTraceOptions *options, FcWarnings *warnings, GError **error)
{
    static const FcLoader by_path = {load_trace, trace_free};
    static const FcLoader by_job = {build_workload, (GDestroyNotify)fc_workload_free};
    const Trace *trace = fc_cache_load(&by_path, path, path, warnings, error);
    if (!trace)
        return NULL;
    g_autofree char *key = g_strdup_printf("%d %s", options->ranks, path);
    const FcWorkload *workload =
        trace->workload ? trace->workload
                        : fc_cache_load(&by_job, key, &(Job){trace, options->ranks}, warnings, error);
    warn_of_others(trace, warnings);
    return workload ? fc_workload_share(workload) : NULL;
}
