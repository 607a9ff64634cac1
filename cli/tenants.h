/* The workloads that an invocation names, each with the job that runs it. */
#pragma once

#include "cli/scenario.h"
#include "study/tenants.h"

#define FC_JOB_OPTION                                                                                          \
    {                                                                                                          \
        "job", 0, "'OPTIONS'",                                                                                 \
            "A step or a collective with its --hosts or --use-nodes, beside others; repeatable"                \
    }

/* Adds one for each --job, or else the one of --trace or --model; and with --fill, their copies. The site's job
 * may be NULL for a trace that is replayed as recorded. */
bool fc_tenants_open(FcTenants *tenants, const FcScenario *scenario, FcInvocation *invocation, GError **error);

/* Answers as sim does, for a job whose copies fill the cluster's other nodes. */
extern const FcCommand fc_command_sim_among_copies;
