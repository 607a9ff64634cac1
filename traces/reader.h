/* Reads a trace of any known format, which is found from its content. */
#pragma once

#include "base/input.h"
#include "traces/workload.h"

typedef struct {
    int32_t ranks; /* the job's, for formats that do not say; or 0 */
} FcTraceOptions;

typedef struct {
    const char *name; /* as messages call it */
    /* `head` is what fc_input_peek gives for a file just opened. */
    bool (*recognises)(FcBytes head);
    /* `paths` are one file or more that it recognised, sorted, and end with NULL. */
    FcWorkload *(*read)(const char *const *paths, const FcTraceOptions *options, FcWarnings *warnings,
                        GError **error);
} FcTraceFormat;

/* `path` is a file, or a folder with one file a rank. */
FcWorkload *fc_trace_read(const char *path, const FcTraceOptions *options, FcWarnings *warnings,
                          GError **error);
