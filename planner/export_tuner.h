/* A plan as a table for the NCCL tuner plugin. */
#pragma once

#include "planner/planner.h"

/* NCCL sets its channels up before it asks a tuner, which can then have no more than this. */
int32_t fc_tuner_most_channels(const FcPlanner *planner, FcAlgorithmId algorithm);

/* `entries` are FcPlanEntry. A tie gets no row, so that NCCL's choice stands there. Fails if any other is
 * beyond a tuner: by its channels, or by fc_tuner_obstacle. */
char *fc_export_tuner(const FcPlanner *planner, const GArray *entries, GError **error);
