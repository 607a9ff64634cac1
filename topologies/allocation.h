/* Chooses and orders the GPUs that a job was given, so that groups of consecutive ranks stay inside scale-up
 * domains. A span is such a group; it is whole if it lies in one domain. */
#pragma once

#include "topologies/job.h"

typedef struct {
    const FcJob *job;          /* all the GPUs that it was given, in the order of the placement */
    const GArray *spare_nodes; /* int32_t: free nodes that may stand in for some of its own; or NULL */
    bool keeps_order;          /* the user listed the nodes, so GPUs may be left out but not moved */
} FcAllocation;

/* The most GPUs that it can have in one domain. */
int32_t fc_allocation_largest_domain(const FcAllocation *allocation);

/* How many ranks it can hold in whole spans. */
int32_t fc_allocation_capacity(const FcAllocation *allocation, int32_t span);

/* A job of `rank_count` ranks in whole spans, which must be within that capacity. */
FcJob *fc_allocation_place(const FcAllocation *allocation, int32_t span, int32_t rank_count, GError **error);

/* The nodes (int32_t) that no other job can have: those of `placed`, and stranded ones up to the number that
 * it was given. */
GArray *fc_allocation_held_nodes(const FcAllocation *allocation, const FcJob *placed);
