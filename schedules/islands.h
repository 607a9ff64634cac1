/* Facts about a job's islands that decide its layouts. */
#pragma once

#include "schedules/recipe.h"
#include "topologies/job.h"

int32_t fc_island_first_node(const FcJob *job, int32_t island);
/* The ranks in the largest island. */
int32_t fc_largest_island(const FcJob *job);

/* The islands in the order in which a layout visits them. The caller frees the array. */
int32_t *fc_islands_in_order(const FcJob *job, FcOrder order);
/* Whether the islands' rank order differs from their order in the fabric. */
bool fc_job_is_scattered(const FcJob *job);

/* How many channels it takes for every rank to have used each of its own NICs. */
int32_t fc_nic_turns(const FcJob *job);
