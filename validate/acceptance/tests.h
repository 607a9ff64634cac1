/* The figures of an acceptance contract. */
#pragma once

#include "validate/benchmark.h"

typedef struct {
    int64_t bytes;
    double reject_share; /* of the test's reject figure, so that an edit of that moves this too */
} FcSmallerSize;

typedef struct {
    char *level; /* nic, node, pair, domain, leaf-group or cluster */
    FcCollective collective;
    int32_t nodes;
    int32_t ranks; /* of one group */
    int64_t bytes;
    double expected_bytes_per_s; /* all three are bus bandwidths */
    double warning_bytes_per_s;
    double reject_bytes_per_s;
    char *command;
    char *hosts;           /* those that it was predicted on */
    int32_t groups;        /* that run at once, one on each rail; the figures are those of the slowest */
    int32_t nics;          /* of a node, in a test of the NICs, that it cannot pass without; else 0 */
    int32_t spare_nics;    /* and those that it can, since their GPUs have others */
    int32_t cover_nodes;   /* how many different nodes must take part in its runs */
    GArray *smaller_sizes; /* FcSmallerSize, the largest first: the limits for the rest of a sweep */
} FcAcceptanceTest;

static inline bool fc_is_nic_test(const FcAcceptanceTest *test)
{
    return test->nics + test->spare_nics > 0;
}

/* Whether its command switches NVLink between nodes off. */
bool fc_is_network_test(const FcAcceptanceTest *test);

/* The test of a large all-reduce over all rails of `nodes` nodes, from that of the rails. It owns nothing,
 * and its `smaller_sizes` is NULL. */
FcAcceptanceTest fc_acceptance_network_test(const FcAcceptanceTest *nic_test, int32_t nodes);

/* An empty list of FcAcceptanceTest. */
GArray *fc_acceptance_tests_new(void);
/* The tests, from the smallest part to the whole job. `collective` may be FC_NONE for the usual ones,
 * and `bytes` 0 for the usual size. */
GArray *fc_acceptance_tests(const FcJob *job, int32_t collective, int64_t bytes, FcWarnings *warnings,
                            GError **error);
