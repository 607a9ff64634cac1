/* NCCL_ALGO and NCCL_PROTO lists that cannot break a job.
 *
 * Ring is the only algorithm that serves every collective, type, reduction and communicator, and NCCL ends a
 * job when a list leaves a call nothing. Any protocol list that admits LL128, even as "^LL", switches off
 * NCCL's check that the links deliver it intact. So algorithm lists keep ring, and protocol lists leave LL128
 * out. */
#pragma once

#include "planner/planner.h"

/* Both take a bit for each choice that the planner's collective is to keep, and lay the list over the
 * cluster's. */
void fc_set_algorithm_list(const FcPlanner *planner, uint32_t algorithms, FcSettings *variables);
void fc_set_protocol_list(const FcPlanner *planner, uint32_t protocols, FcSettings *variables);

/* Fails if a list in the cluster's description breaks those rules, or its release of NCCL cannot read it. */
bool fc_check_described_lists(const FcNcclEnv *env, GError **error);
