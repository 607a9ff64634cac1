/* A pattern whose steps are stored in lists, so that a test can drop, double or reorder them. */
#pragma once

#include "schedules/pattern.h"

/* Replaces the lane's pattern by its steps for one cut, until the test ends. The verifier takes lanes that look
 * alike for equal, so give each edited schedule a new verifier. */
void store_steps(FcLane *lane, const FcCut *cut);
/* A GPtrArray of FcStep for each worker of such a lane. */
const GPtrArray *stored_steps(const FcLane *lane);

FcStep *duplicate_step(const FcStep *step);
