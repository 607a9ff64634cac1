/* Times outcomes with the flow engine, on all cores. It keeps what it has traced, so that a search can come
 * back with more sizes. */
#pragma once

#include "planner/planner.h"

typedef struct FcTimer FcTimer;

/* The planner must keep its job while the timer lives. */
FcTimer *fc_timer_new(FcPlanner *planner);
void fc_timer_free(FcTimer *timer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcTimer, fc_timer_free)

/* Plans for the next run to trace this schedule, and takes the workers that this adds from `budget`. If they
 * are more than that, it plans nothing and returns false. */
bool fc_timer_reserve(FcTimer *timer, const FcSchedule *schedule, double *budget);

typedef struct {
    FcOutcome *outcome; /* with its schedule */
    /* Or NULL. The outcome is left untimed if it is clearly slower than this, and lowers it if faster. A
     * sample's time does not lower it. */
    double *to_beat_s;
} FcEntrant;

/* Returns false with the first error if some could not be timed; the others still are. No time, and no value
 * left in a `to_beat_s`, depends on the number of threads. */
bool fc_timer_run(FcTimer *timer, const FcEntrant *entrants, int32_t count, GError **error);
