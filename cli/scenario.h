/* The cluster and the job that an invocation describes. */
#pragma once

#include "cli/command.h"
#include "topologies/scenario.h"

/* The description that the operands give, as fc_spec_open reads it. */
FcSpec *fc_scenario_read(const FcInvocation *invocation, FcSettings *options, GError **error);
/* Starts from `*stored`, which it takes over, unless that is NULL or the invocation names a cluster or node. */
bool fc_scenario_open(FcScenario *scenario, FcInvocation *invocation, FcSpec **stored, GError **error);
