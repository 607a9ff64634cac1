/* The cluster and the job that an invocation describes. */
#pragma once

#include "cli/command.h"
#include "topologies/job.h"

typedef struct {
    FcSpec *spec;
    FcCluster *cluster;
    FcJob *job;
    GPtrArray *late_faults; /* if set before opening, it takes the FcXml that strike in mid-run */
    bool is_filled;         /* set before opening where copies of the job take the other nodes */
} FcScenario;

/* The description that the operands give, as fc_spec_open reads it. */
FcSpec *fc_scenario_read(const FcInvocation *invocation, FcSettings *options, GError **error);
/* Starts from `*stored`, which it takes over, unless that is NULL or the invocation names a cluster or node. */
bool fc_scenario_open(FcScenario *scenario, FcInvocation *invocation, FcSpec **stored, GError **error);
/* The cluster exactly as `spec` says. Takes `spec` over. */
bool fc_scenario_build(FcScenario *scenario, FcSpec *spec, FcWarnings *warnings, GError **error);
void fc_scenario_clear(FcScenario *scenario);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FcScenario, fc_scenario_clear)

/* "4096 ranks on 512 nodes of superpod-4096 (h100, ib, adaptive routing, SHARP)" */
char *fc_scenario_describe(const FcScenario *scenario);
