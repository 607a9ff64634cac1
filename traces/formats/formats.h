/* What a trace format provides, and the files that it is given. Each format is a row of the table in
 * traces/reader.c. */
#pragma once

#include "base/input.h"
#include "traces/workload.h"

enum {
    /* For formats in which a few lines can ask for any number of operations. */
    FC_MAX_UNROLLED_OPS = 4000000,
    /* NCCL has no barrier, so PyTorch all-reduces one number. */
    FC_BARRIER_BYTES = 4,
};

#define FC_LONGEST_OP_S 1e6

typedef struct FcTraceFiles FcTraceFiles;

/* Parsing and building are apart, so that one reading of the files serves jobs of several sizes. */
typedef struct {
    const char *name; /* as messages call it */
    bool is_one_file; /* one file holds every rank */
    /* `head` is what fc_input_peek gives for a file just opened. */
    bool (*recognises)(FcBytes head);
    /* Starts at the file that is open. Sets `needs_job_ranks` if the trace does not say how many ranks it has.
     * Returns NULL on failure. */
    gpointer (*parse)(FcTraceFiles *files, bool *needs_job_ranks, FcWarnings *warnings, GError **error);
    /* With `needs_job_ranks` it may run on several threads at once, and must leave `parsed` as it is. Otherwise
     * it runs once, and `job_ranks` is 0. */
    FcWorkload *(*build)(gpointer parsed, int32_t job_ranks, FcWarnings *warnings, GError **error);
    GDestroyNotify free_parsed;
} FcTraceFormat;

extern const FcTraceFormat fc_format_kineto;
extern const FcTraceFormat fc_format_text;
extern const FcTraceFormat fc_format_simai;
extern const FcTraceFormat fc_format_aicb_csv;
extern const FcTraceFormat fc_format_nccl_log;
extern const FcTraceFormat fc_format_chakra;

/* A file, or the entries of a folder in the order of their names, opened one at a time. */
struct FcTraceFiles {
    const FcTraceFormat *const *formats; /* ends with NULL */
    GPtrArray *paths;
    int32_t visited;             /* of `paths` */
    FcInput *input;              /* the trace that is open, or NULL */
    const FcTraceFormat *format; /* of the first trace */
    GPtrArray *traces;           /* the paths visited that have that format */
    GPtrArray *others;           /* those of no known format */
    GError *failure;
};

FcTraceFiles *fc_trace_files_new(const char *path, const FcTraceFormat *const *formats, GError **error);
void fc_trace_files_free(FcTraceFiles *files);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcTraceFiles, fc_trace_files_free)

/* Opens the next trace. Returns false after the last, and on a failure, which fc_trace_files_finish reports. */
bool fc_trace_files_next(FcTraceFiles *files);
/* Visits the remaining files. Fails if any file was empty or unreadable, or a trace of another format. */
bool fc_trace_files_finish(FcTraceFiles *files, GError **error);
