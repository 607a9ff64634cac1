/* The reference engine: every step of every worker is an event, and messages queue on links.
 *
 * A message joins the first-in first-out queue of each link on its route at once, as in a lossless cut-through
 * fabric, and has arrived when the slowest has served it. A connection has one message on the links at a time,
 * so busy connections take turns. */
#pragma once

#include "sim/outcome.h"

/* Fails if a connection has no route. If any schedule has too many steps to follow in reasonable time and
 * memory, it fails at once and times none. */
bool fc_step_engine_predict(const FcEngineSetup *setup, FcOutcome *outcomes, int32_t count, GError **error);
