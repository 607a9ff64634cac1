/* One attempt of NCCL's channel search: as many channels of one speed as the island's budgets hold. */
#pragma once

#include "planner/nccl/island.h"

typedef struct {
    bool is_ring;
    int32_t min_channels;
    int32_t max_channels;
    FcGraphSummary rules; /* the speeds, the worst path types allowed, and the shape */
} FcAttempt;

/* Replaces `best` if the attempt finds more bandwidth. The search is bounded, so it may miss the optimum, as
 * NCCL's does. Budgets are left as they were. Once the context is cancelled, it finds nothing. */
void fc_pack_channels(FcIsland *island, const FcAttempt *attempt, FcIslandGraph *best);
