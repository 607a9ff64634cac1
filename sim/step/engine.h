/* The reference engine: every step of every worker is an event, and messages queue on links.
 *
 * A message joins the first-in first-out queue of each link on its route at once, as in a lossless cut-through
 * fabric, and has arrived when the slowest has served it. A connection has one message on the links at a time,
 * so busy connections take turns. */
#pragma once

#include "sim/prediction.h"

/* Fails if the schedule has too many steps to follow in reasonable time and memory. */
bool fc_step_engine_check_size(const FcSchedule *schedule, GError **error);

/* Fails for that reason too, or if a connection has no route. */
bool fc_step_engine_predict(const FcJob *job, const FcSchedule *schedule, int32_t gpus_a_thread,
                            FcPrediction *prediction, GError **error);
