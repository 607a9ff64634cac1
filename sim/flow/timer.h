/* Times outcomes with the flow engine, in parallel. A timer keeps the routes that it has traced, so that a
 * search can come back with more sizes. */
#pragma once

#include "sim/outcome.h"

typedef struct FcTimer FcTimer;

/* The job, and the layout of every schedule that is timed, must outlive the timer. */
FcTimer *fc_timer_new(FcEngineSetup setup);
void fc_timer_free(FcTimer *timer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcTimer, fc_timer_free)

/* Arranges for the next run to trace this schedule. Tracing costs time in proportion to the workers traced, and
 * their number is taken from `budget`. If the budget is too small, nothing changes and the result is false. */
bool fc_timer_reserve(FcTimer *timer, const FcSchedule *schedule, double *budget);

typedef struct {
    FcOutcome *outcome; /* with its schedule */
    /* The best time so far, or NULL. An outcome that is clearly slower is left untimed, and a faster one lowers
     * it, unless its layout is only a sample. */
    double *to_beat_s;
} FcTimerRequest;

/* Returns false with the first error if some could not be timed; the others still are. No time, and no value
 * left in a `to_beat_s`, depends on the number of threads. */
bool fc_timer_run(FcTimer *timer, const FcTimerRequest *requests, int32_t count, GError **error);
