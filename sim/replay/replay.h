/* Replays workloads on a cluster. Each call is timed as the engines time it alone, and calls that run at once
 * then share links max-min fairly. docs/replay.md has the rules. */
#pragma once

#include "schedules/algorithm.h"
#include "sim/prediction.h"
#include "sim/tier_loads.h"
#include "traces/workload.h"

/* Some sizes of one collective on one process group. */
typedef struct {
    const FcJob *group;
    const FcJob *planned_on; /* the group as it was when its schedules were chosen; may be `group` */
    FcCollective collective;
    const int64_t *sizes;
    int32_t count;
    FcSchedule *schedules; /* these two are the answer */
    FcPrediction *predictions;
    FcSends sends; /* if it has ranks, only these of the group's sends are timed */
    bool is_alone; /* no other group needs the fabric */
} FcCallQuery;

typedef struct {
    /* Called on any thread. Returns what keeps the schedules alive, or NULL with an error. */
    gpointer (*choose)(const void *context, const FcCallQuery *query, GError **error);
    GDestroyNotify release;
    const void *context;
} FcScheduler;

/* The cluster from a moment on. Both arrays are by tenant; a job has at least its workload's ranks. */
typedef struct {
    double at_s;
    const FcJob *const *jobs;
    const FcJob *const *planned_on;
} FcClusterEpoch;

typedef struct {
    const FcWorkload *const
        *workloads; /* of the tenants, which all start at 0 and repeat until each has ended once */
    int32_t tenant_count;
    const FcClusterEpoch *epochs; /* by rising time, the first from 0 */
    int32_t epoch_count;          /* 0: calls take their recorded times, and meet nobody */
    FcScheduler scheduler;
    bool has_every_rank; /* follows each rank by itself, where otherwise one stands for those like it */
    int32_t threads;
} FcReplay;

/* Calls of one size, in the process groups where they took longest. */
typedef struct {
    int32_t process_groups;
    FcCollective collective; /* FC_SENDRECV for sends */
    int64_t bytes;
    int32_t calls;
    double time_s; /* of all of them, from when everyone had arrived */
} FcCallCost;

/* Ranks that keep in step, and when they did each operation of their program. */
typedef struct {
    const FcRankProgram *program;
    int32_t first_rank;
    int32_t ranks;
    double *starts_s;
    double *ends_s;
} FcTrack;

/* How long a step keeps links busy. */
typedef struct {
    FcPrediction links; /* only its busiest links */
    FcTierLoads tiers;
    FcTierLoads with_others; /* in each second in which all tenants run; the same for every tenant */
} FcStepLoads;

/* A tenant's first step. The parts are means over its ranks, and add up to `step_s`. */
typedef struct {
    double step_s;
    double compute_s;
    double exposed_s[FC_DIMENSION_COUNT]; /* communication that no compute hides */
    double bubble_s;                      /* waiting for another pipeline stage */
    double idle_s;
    double opaque_s;   /* not a part: the time of operations that kept their recorded length */
    GArray *costs;     /* FcCallCost, the costliest first */
    FcStepLoads loads; /* on the first era's cluster */
    GArray *tracks;    /* FcTrack */
} FcStepTime;

/* Fills a result for each tenant, to be cleared even on failure. A deadlock is an input error. */
bool fc_replay(const FcReplay *replay, FcStepTime *results, GError **error);
void fc_step_time_clear(FcStepTime *result);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FcStepTime, fc_step_time_clear)

double fc_step_exposed_s(const FcStepTime *result);
