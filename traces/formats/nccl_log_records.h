/* The communicators and calls that NCCL's debug output shows, GPU by GPU. */
#pragma once

#include "traces/formats/formats.h"

typedef struct {
    char *name; /* "host:pid [device]" */
    char *host;
    int64_t device;
    const char *file; /* interned */
    GArray *calls;    /* FcLogCall */
    int32_t rank;     /* in the job; -1 until it is worked out */
} FcLogGpu;

/* One GPU's handle on a communicator. */
typedef struct {
    FcLogGpu *gpu;
    int32_t serial;   /* in the order of the log, from 1 */
    char *id;         /* the same for every member; NULL without an Init line */
    int32_t rank;     /* -1 without an Init line */
    int32_t size;     /* 0 where it is not known */
    bool is_starting; /* between Init START and Init COMPLETE */
    bool is_used;
    int32_t process_groups; /* -1 until it is worked out */
} FcLogComm;

typedef struct {
    FcLogComm *comm;
    uint64_t stream;
    int64_t bytes; /* count times the size of an element; -1 for an unknown type */
    int32_t root;
    int32_t line;
    FcOpKind kind; /* opaque for an operation that is not simulated */
    FcCollective collective;
} FcLogCall;

typedef struct {
    GPtrArray *gpus;  /* FcLogGpu */
    GPtrArray *comms; /* FcLogComm */
    int64_t call_count;
    int64_t damaged_count; /* records that are cut off, or that a launcher folded into one */
    FcOrigin first_damaged;
    const char *first_file; /* interned */
} FcLog;

/* Reads the file that is open and those after it. */
FcLog *fc_log_read(FcTraceFiles *files, GError **error);
void fc_log_free(FcLog *log);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcLog, fc_log_free)

/* Who wrote a record. `process` is "host:pid", or empty where the prefix is lost. */
typedef struct {
    char process[128];
    int64_t device;
} FcLogWriter;

/* Reads "host:pid:tid [device] ", which ends at `end` and may have anything glued in front. `processes` is the
 * set of those seen so far. */
FcLogWriter fc_log_writer(GHashTable *processes, const char *start, const char *end);
