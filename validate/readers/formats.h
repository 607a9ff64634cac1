/* What a format of benchmark results provides. Each format is a row of the table in readers.c. A file in none
 * of them is read as a job's printed output (text.h). */
#pragma once

#include "validate/readers/lines.h"
#include "validate/run.h"

typedef struct {
    /* Whether a file of this format can start with the line. */
    bool (*recognises)(const char *line);
    bool may_follow_text; /* such as a title, or remarks */
    /* Starts at the current line, reads to the end, and appends to `runs`. */
    bool (*read)(FcLines *lines, GPtrArray *runs, FcWarnings *warnings, GError **error);
} FcResultFormat;

/* What the -J option of nccl-tests writes, and `fabricast run --json`. */
extern const FcResultFormat fc_results_json;
/* Sizes and times under a heading that gives their units. */
extern const FcResultFormat fc_results_csv;

/* Fails once a file has more runs than can be predicted in reasonable time. */
static inline bool fc_runs_check_count(const GPtrArray *runs, FcOrigin origin, GError **error)
{
    return FC_LEN(runs) <= 10000 ||
           fc_fail_at(error, origin, "the file is past the limit of 10,000 runs; split it");
}
