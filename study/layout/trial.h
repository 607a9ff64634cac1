/* Puts the step of a layout among the tenants of a cluster, and times it there. */
#pragma once

#include "study/layout/space.h"
#include "study/timing/step_summary.h"

/* How the layouts of a question are timed. */
typedef struct {
    const FcCallPolicy *policy;
    int32_t threads;
    bool fills;          /* copies of the job take the other nodes */
    bool accepts_misfit; /* where no layout fits in GPU memory, a search gives one that does not */
    bool is_brief;       /* a search replays only its few likeliest layouts */
} FcLayoutTrials;

/* Adds the step as an original, whose job is the space's. */
bool fc_tenants_add_layout(FcTenants *tenants, FcLayoutSpace *space, const FcPlacedLayout *placed,
                           FcWarnings *warnings, GError **error);

typedef struct {
    FcPlacedLayout placed;
    FcStepSummary step;
    double exposed_s;
    double mfu;
    int64_t effort; /* in the units of fc_path_finder_effort */
} FcTimedLayout;

/* Maps each of a space's jobs to the calls that have been timed on it under one policy. */
GHashTable *fc_call_caches_new(void);

/* `caches` and `warnings` may be NULL. */
bool fc_time_layout(FcLayoutSpace *space, const FcPlacedLayout *placed, const FcLayoutTrials *trials,
                    GHashTable *caches, FcTimedLayout *timed, FcWarnings *warnings, GError **error);
