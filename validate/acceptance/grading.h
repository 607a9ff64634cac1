/* Runs held against the tests of an acceptance contract. */
#pragma once

#include "validate/acceptance/tests.h"
#include "validate/bands.h"

typedef enum {
    FC_GRADE_NOT_RUN,
    FC_GRADE_PASS,
    FC_GRADE_WARNING,
    FC_GRADE_REJECT,
} FcGrade;

extern const char *const fc_grade_names[];

/* Why a run of a test's shape does not show that its nodes are sound. */
typedef enum {
    FC_GAP_NONE,
    FC_GAP_SHORT,      /* it stops below the test's size */
    FC_GAP_NVLINK,     /* it did not cross the network */
    FC_GAP_LONE_RAIL,  /* which may borrow a neighbour's NIC unseen */
    FC_GAP_NO_SLOWEST, /* its time is not that of the slowest rail */
} FcGap;

typedef struct {
    FcGrade grade;            /* FC_GRADE_NOT_RUN if the run is not of that test */
    double busbw_bytes_per_s; /* of its slowest row of the test's size or more; else of its largest */
    FcBand slow_band;         /* smaller sizes that reject it; else it has no rows */
    FcGap gap;
} FcGrading;

/* `tests` are all those of the contract. */
FcGrading fc_acceptance_grade(const GArray *tests, const FcAcceptanceTest *test, const FcRun *run,
                              FcCollective collective);

/* An all-reduce that shows NVLink between nodes switched off measures the NICs, on however many nodes. Returns
 * whether the run is one that none of `tests` is meant for, and then sets the test that it is held to. */
bool fc_acceptance_find_network_test(const GArray *tests, const FcRun *run, FcCollective collective,
                                     FcAcceptanceTest *test);

typedef struct {
    int32_t nodes; /* of the test's `cover_nodes` */
    int32_t missing_runs;
    int32_t nics; /* those that a test of the NICs has covered, and all of its nodes have; else 0 */
    int32_t all_nics;
} FcCoverage;

/* `runs` (FcRun) are those that were graded for the test without a gap. */
FcCoverage fc_acceptance_coverage(const FcAcceptanceTest *test, const GPtrArray *runs);
