/* A planned schedule as a file that MSCCL loads and uses. */
#pragma once

#include "planner/planner.h"

/* Whether MSCCL would run the outcome's file for a call of that size on floats, and not pass over it. */
bool fc_msccl_would_use(const FcPlanner *planner, const FcOutcome *outcome);

/* Fails for a collective that no file can serve safely. */
bool fc_msccl_check_collective(FcCollective collective, GError **error);

/* The file serves the sizes from `min_bytes` up to the outcome's. */
char *fc_export_msccl(const FcPlanner *planner, const FcOutcome *outcome, int64_t min_bytes,
                      bool is_out_of_place, GError **error);
