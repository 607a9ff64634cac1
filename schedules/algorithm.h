/* Algorithms compose patterns into a layout. Each is one file in algorithms/ and one row in algorithm.c. */
#pragma once

#include "schedules/graphs.h"
#include "schedules/pattern.h"

/* The first seven are numbered as in NCCL. */
typedef enum {
    FC_TREE,
    FC_RING,
    FC_COLLNET_DIRECT,
    FC_COLLNET_CHAIN,
    FC_NVLS,
    FC_NVLS_TREE,
    FC_PAT,
    FC_DIRECT,
    FC_ALGORITHM_COUNT,
} FcAlgorithmId;

/* The order in which a layout visits the islands. */
typedef enum {
    FC_ORDER_PLACED, /* by rank, as NCCL does */
    FC_ORDER_PACKED, /* by their place in the fabric */
    FC_ORDER_COUNT,
} FcOrder;

extern const char *const fc_algorithm_names[];
extern const char *const fc_order_names[];

typedef struct {
    FcLayout *layout;
    const FcGraphs *graphs;
    const FcJob *job;
    const int32_t *islands; /* in visiting order */
} FcBlueprint;

typedef struct {
    const char *title;
    uint32_t collectives; /* a bit for each that it serves */
    uint32_t protocols;
    int32_t first_release;
    /* NULL if it can run here. May itself be NULL. */
    const char *(*why_not)(const FcGraphs *graphs, FcCollective collective);
    void (*build)(const FcBlueprint *blueprint);
} FcAlgorithm;

#define FC_BIT(index) (UINT32_C(1) << (index))
#define FC_ALL_PROTOCOLS (FC_BIT(FC_PROTOCOL_COUNT) - 1)

extern const FcAlgorithm *const fc_algorithms[FC_ALGORITHM_COUNT];

/* Fails, saying why, if the algorithm cannot run this collective on this job. */
bool fc_algorithm_check(FcAlgorithmId algorithm, const FcGraphs *graphs, FcCollective collective,
                        GError **error);
bool fc_algorithm_check_protocol(FcAlgorithmId algorithm, FcProtocol protocol, GError **error);

/* The algorithm must have passed its check. */
FcLayout *fc_algorithm_build(FcAlgorithmId algorithm, const FcGraphs *graphs, FcCollective collective,
                             int32_t root, FcOrder order);

/* Whether packing would change the order of the job's islands. */
bool fc_job_is_scattered(const FcJob *job);
