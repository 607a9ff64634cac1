/* A scenario is a description, the cluster that is built from it, and the job that is placed on that cluster.
 * None of them changes once it is built. To ask "what if", derive a new scenario. */
#pragma once

#include "topologies/job.h"

typedef struct {
    FcSpec *spec;
    FcCluster *cluster;
    FcJob *job;
    /* The caller may set these two before fc_scenario_build. */
    GPtrArray
        *late_faults; /* receives the faults (FcXml) that strike in mid-run, which the cluster then lacks */
    bool is_filled;   /* copies of the job take the other nodes */
} FcScenario;

/* Builds the cluster and the job exactly as `spec` says, and takes `spec` over. `scenario` must be cleared even
 * on failure. */
bool fc_scenario_build(FcScenario *scenario, FcSpec *spec, FcWarnings *warnings, GError **error);
void fc_scenario_clear(FcScenario *scenario);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FcScenario, fc_scenario_clear)

/* How one scenario differs from another. Every field may be zero, and they apply in this order. */
typedef struct {
    bool drops_faults;
    const GPtrArray *faults;      /* FcXml to add */
    const char *const *unset;     /* names of options and NCCL variables to remove, ending with NULL */
    const FcSettings *options;    /* of the fabric and the job */
    const FcSettings *variables;  /* NCCL_* */
    const FcSettings *parameters; /* of the catalogue */
    /* Makes any other change to the new description, which is a copy as fc_spec_copy makes it. */
    bool (*edit)(FcSpec *spec, const void *argument, GError **error);
    const void *argument;
    FcShortcuts shortcuts;
    bool omits_job; /* only the cluster is wanted */
} FcChange;

/* Builds the scenario that `base` describes, with `change` made. `base` is only read, so threads may share it,
 * and it need not outlive `derived`. `warnings` is NULL where they would only repeat those of the base.
 * `derived` must be cleared even on failure; if it then has a cluster, the job did not fit on it. */
bool fc_scenario_derive(FcScenario *derived, const FcSpec *base, const FcChange *change, FcWarnings *warnings,
                        GError **error);

/* "4096 ranks on 512 nodes of superpod-4096 (h100, ib, adaptive routing, SHARP)" */
char *fc_scenario_describe(const FcScenario *scenario);
