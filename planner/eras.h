/* A cluster through time, as faults with `at=` strike it. */
#pragma once

#include "sim/replay/replay.h"

typedef struct {
    GArray *eras;     /* FcEra */
    GPtrArray *specs; /* these own what the later eras point to */
    GPtrArray *clusters;
    GPtrArray *jobs;
    GPtrArray *lists;
} FcEras;

/* `jobs` are on one cluster, which lacks `late_faults` (FcXml). Unless it `replans`, schedules stay those of
 * the start. `eras` is to be cleared even on failure. */
bool fc_eras_build(FcEras *eras, const FcJob *const *jobs, int32_t job_count, const GPtrArray *late_faults,
                   bool replans, GError **error);
void fc_eras_clear(FcEras *eras);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FcEras, fc_eras_clear)
