/* One rank's PyTorch profiler trace, and the stages that turn several into a workload. Times are on the rank's
 * own clock. An `order` is the profiler's correlation id, which grows with each call to the GPU's runtime. */
#pragma once

#include "traces/formats/kineto/json.h"
#include "traces/workload.h"

#define FC_NS 1e-9

enum {
    FC_UNKNOWN = -1
};

typedef enum {
    FC_ACTIVITY_COMPUTE,
    FC_ACTIVITY_NCCL,
    FC_ACTIVITY_BYPASS, /* communication without NCCL */
} FcActivityKind;

/* A kernel, copy or fill on the GPU. */
typedef struct {
    int64_t start_ns;
    int64_t end_ns;
    int64_t order;
    const char *name; /* interned */
    FcActivityKind kind;
    int32_t device;
    int32_t stream;
    int32_t line;
    int32_t note;          /* its own arguments, or FC_UNKNOWN */
    int32_t launch;        /* in host_calls, or FC_UNKNOWN */
    int32_t call;          /* in calls, or FC_UNKNOWN */
    int16_t thread_blocks; /* of an NCCL kernel; 0 if they are not known */
} FcActivity;

typedef enum {
    FC_HOST_LAUNCH,
    FC_HOST_BLOCKING_COPY,
    FC_HOST_STREAM_WAIT, /* a stream is to wait; in the rest the host does */
    FC_HOST_STREAM_SYNC,
    FC_HOST_EVENT_SYNC,
    FC_HOST_DEVICE_SYNC,
} FcHostKind;

typedef struct {
    int64_t start_ns;
    int64_t end_ns;
    intptr_t thread; /* the address of its interned id */
} FcHostSpan;

typedef struct {
    FcHostSpan span;
    int64_t order;
    FcHostKind kind;
    /* Only where the profiler recorded synchronisation: `stream` waits for what `awaited_stream` had been
     * given by `awaited_order`. Otherwise `awaited_stream` is FC_UNKNOWN. */
    int32_t stream;
    int32_t awaited_stream;
    int64_t awaited_order;
} FcHostCall;

/* What a trace says of a process group. Texts are interned and may be empty; numbers may be FC_UNKNOWN. */
typedef struct {
    const char *name;
    const char *description;
    const char *ranks;
    int64_t size;
    int64_t first_rank;
    int64_t stride;
} FcGroupInfo;

/* What a kernel's arguments, or a host annotation, say of a call. Numbers may be FC_UNKNOWN. */
typedef struct {
    FcHostSpan span;
    const char *name; /* interned */
    int64_t bytes;    /* of its input; of its output for a receive */
    int64_t sequence;
    int64_t peer;
    bool is_uneven;
    FcGroupInfo group;
} FcCallInfo;

/* Why a call can only keep its recorded time. */
typedef enum {
    FC_LACKS_NOTHING,
    FC_LACKS_SIZE,
    FC_LACKS_MODEL,
    FC_LACKS_GROUP,
    FC_LACKS_RANKS,
    FC_LACKS_MATCH,
    FC_LACK_COUNT,
} FcOpaqueReason;

/* An NCCL kernel. */
typedef struct {
    int32_t activity;
    FcOpaqueReason lack;
    const FcCallInfo *note; /* may be NULL */
    FcOpKind kind;
    FcCollective collective;
    int64_t bytes;
    int32_t process_groups;
} FcTracedCall;

typedef struct {
    const char *file; /* interned */
    int32_t rank;     /* this and world_size may be FC_UNKNOWN */
    int32_t world_size;
    const char *gpu; /* interned; or NULL */
    int32_t step_count;
    int64_t gloo_calls;
    GArray *activities;  /* FcActivity, by start */
    GArray *host_calls;  /* FcHostCall, by order */
    GArray *notes;       /* FcCallInfo of kernels */
    GArray *parameters;  /* FcCallInfo of record_param_comms, by thread and start */
    GArray *annotations; /* FcCallInfo of nccl:*, by thread and start */
    GArray *groups;      /* FcGroupInfo of pg_config */
    GArray *calls;       /* FcTracedCall, by start */
    int64_t start_ns;    /* of the step; at or before its first activity */
    int64_t end_ns;      /* of its last activity */
} FcRankProfile;

static inline FcActivity *fc_activity(const FcRankProfile *profile, int32_t index)
{
    return &FC_ITEMS(profile->activities, FcActivity)[index];
}

static inline FcHostCall *fc_host_call(const FcRankProfile *profile, int32_t index)
{
    return &FC_ITEMS(profile->host_calls, FcHostCall)[index];
}

static inline FcTracedCall *fc_traced_call(const FcRankProfile *profile, int32_t index)
{
    return &FC_ITEMS(profile->calls, FcTracedCall)[index];
}

/* events.c: fails where the trace has no GPU work. */
FcRankProfile *fc_kineto_load(FcInput *input, FcWarnings *warnings, GError **error);
/* A copy whose own fields and calls may be changed. It shares the other arrays. */
FcRankProfile *fc_kineto_copy(const FcRankProfile *profile);
void fc_kineto_free(FcRankProfile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcRankProfile, fc_kineto_free)

/* fields.c. An absent number is FC_UNKNOWN. */
bool fc_record_integer(const FcRecord *record, FcKey key, int64_t max, int64_t *value, GError **error);
bool fc_record_span(const FcRecord *record, FcHostSpan *span, GError **error);
bool fc_record_arguments(const FcRecord *record, FcCallInfo *note, GError **error);
bool fc_record_annotation(const FcRecord *record, FcCallInfo *note, GError **error);
/* Moves `text` past the next whole number in a list, if there is one. */
bool fc_list_next(const char **text, int64_t *value);

/* calls.c: lists the profile's calls, each with its kind and the bytes of its input. */
void fc_kineto_list_calls(FcRankProfile *profile);
/* The note, of those sorted by thread and start, within which a host call began; or NULL. */
const FcCallInfo *fc_kineto_enclosing(const GArray *notes, const FcHostSpan *span);

/* Below, `profiles` holds one FcRankProfile for each program of the workload. */

/* groups.c: gives each call its group set, and the size that nccl-tests would. */
bool fc_kineto_find_group_sets(GPtrArray *profiles, FcWorkload *workload, FcWarnings *warnings, GError **error);
/* match.c: marks the calls that not all members make, and moves each `start_ns` to one common moment. */
bool fc_kineto_match(GPtrArray *profiles, const FcWorkload *workload, FcWarnings *warnings, GError **error);
/* program.c: writes the operations, and what each waits for. */
bool fc_kineto_write_program(const FcRankProfile *profile, FcRankProgram *program, GError **error);
