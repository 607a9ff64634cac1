/* How a mixture of experts sends tokens among the ranks of a process group. A dispatch or combine of `bytes` is
 * of bytes / (2 × hidden) tokens a rank. */
#pragma once

#include "base/core.h"
#include "models/precision.h"

typedef enum {
    FC_EXCHANGE_THROUGHPUT, /* one copy of a token for each node, fanned out inside it */
    FC_EXCHANGE_LATENCY,    /* a copy for each expert, straight from the GPU to the NIC */
} FcExchangeKernel;

typedef struct {
    int32_t hidden;
    int32_t experts; /* over the whole group; 0 where there is no routing */
    int32_t active_experts;
    int32_t groups;        /* into which the experts are divided; 0 for one a node */
    int32_t active_groups; /* of those, how many a token may reach; 0 for all */
    FcPrecision precision; /* of a dispatch; a combine is bf16 */
    FcExchangeKernel kernel;
    double imbalance; /* the fullest rank's tokens over the mean; at least 1 */
} FcExpertRouting;
