/* Which ranks of a replay are sure to do everything at the same moments, so that one can stand for all.
 *
 * Ranks start in a class for each program and GPU speed. A class is split wherever its ranks' process groups
 * differ in their times, their members' classes, or the groups that they share a contested link with, until
 * none splits. */
#pragma once

#include "sim/replay/call_times.h"

/* A class for each rank, numbered through all tenants; or NULL if those of one program keep in step. `graph`
 * has an actor for each program, and `times` (FcCallTimes) are filled in with it, by epoch. If the context is
 * cancelled, the result has no meaning.
 *
 * Where following all the classes would take over a second or so, ranks are only told apart by their
 * GPUs' speeds and their nodes' faults. */
int32_t *fc_rank_classes(const FcReplayGraph *graph, const GPtrArray *times);
