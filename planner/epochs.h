/* A cluster through time, as faults with `at=` strike it. */
#pragma once

#include "sim/replay/replay.h"

typedef struct {
    GArray *epochs;    /* FcClusterEpoch */
    GArray *scenarios; /* FcScenario; this and the rest own what the later epochs point to */
    GPtrArray *jobs;
    GPtrArray *lists;
} FcClusterEpochs;

/* `jobs` are on one cluster, which lacks `late_faults` (FcXml). Unless it `replans`, schedules stay those of
 * the start. `epochs` is to be cleared even on failure. */
bool fc_epochs_build(FcClusterEpochs *epochs, const FcJob *const *jobs, int32_t job_count,
                     const GPtrArray *late_faults, bool replans, GError **error);
void fc_epochs_clear(FcClusterEpochs *epochs);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FcClusterEpochs, fc_epochs_clear)
