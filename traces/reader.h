/* Reads a trace of any known format, which is found from its content. */
#pragma once

#include "traces/workload.h"

typedef struct {
    int32_t ranks; /* the job's, for traces that do not say; or 0 */
} FcTraceOptions;

/* `path` is a file, or a folder with one file a rank. The files are read once in a context, whatever the
 * options. Every caller gets the same warnings, and a workload of its own (see fc_workload_share). */
FcWorkload *fc_trace_read(const char *path, const FcTraceOptions *options, FcWarnings *warnings,
                          GError **error);
