/* What the tests of the trace readers share. Everything lives until the test ends. */
#pragma once

#include "tests/support.h"
#include "traces/reader.h"

typedef struct {
    const FcWorkload *workload; /* NULL if it was refused */
    const char *said;           /* the warnings, or the error */
} Reading;

/* For a job of `ranks` ranks. One expects a workload, the other an input error. */
Reading read_workload(const char *path, int32_t ranks);
const char *workload_refusal(const char *path, int32_t ranks);

/* A rank's program in short: "compute 2000us; allreduce 64 tp s1 <0; send 8 pp +1; &recv 8 pp +3". "s" gives
 * the stream, "<" a cause, and "&" marks a call that joins the one before. */
const char *program_text(const FcWorkload *workload, int32_t rank);
/* A group set's groups: "0,1 2,3". */
const char *process_groups_text(const FcWorkload *workload, const char *name);
