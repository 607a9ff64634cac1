/* The figures of an acceptance contract, and results held against them. */
#pragma once

#include <jansson.h>

#include "validate/benchmark.h"
#include "validate/run.h"

typedef struct {
    char *level; /* nic, node, pair, domain, leaf-group or cluster */
    FcCollective collective;
    int32_t nodes;
    int32_t ranks;
    int64_t bytes;
    double expected_bytes_per_s; /* all three are bus bandwidths */
    double warning_bytes_per_s;
    double reject_bytes_per_s;
    char *command;
    char *hosts; /* those that it was predicted on */
} FcAcceptanceTest;

typedef enum {
    FC_GRADE_NOT_RUN,
    FC_GRADE_PASS,
    FC_GRADE_WARNING,
    FC_GRADE_REJECT,
} FcGrade;

extern const char *const fc_grade_names[];

/* An empty list of FcAcceptanceTest. */
GArray *fc_acceptance_tests_new(void);
/* The tests, from the smallest part to the whole job. `collective` may be FC_NONE for the usual ones,
 * and `bytes` 0 for the usual size. */
GArray *fc_acceptance_tests(const FcJob *job, int32_t collective, int64_t bytes, FcWarnings *warnings,
                            GError **error);

/* A contract is the JSON that `sim --acceptance` prints, in which this is "tests". */
json_t *fc_acceptance_to_json(const GArray *tests);
GArray *fc_acceptance_read(const char *path, GError **error);

/* FC_GRADE_NOT_RUN if the run is not of that test. Of several rows of its size, the slowest counts. */
FcGrade fc_acceptance_grade(const FcAcceptanceTest *test, const FcRun *run, FcCollective collective,
                            double *busbw_bytes_per_s);
