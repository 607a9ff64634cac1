/* Makes the calls of recorded ranks fit together, and accounts for those that cannot be timed. */
#pragma once

#include "traces/workload.h"

/* Calls that became opaque, counted by reason. */
typedef GArray FcGaps;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcGaps, g_array_unref)

FcGaps *fc_gaps_new(void);
/* Makes `op` opaque. `reason` follows "N calls ", gives the cause and the remedy, and must outlive `gaps`. */
void fc_gaps_add(FcGaps *gaps, FcOp *op, const char *file, const char *reason);
/* Warns once for each reason. Fails if they leave nothing in the workload to time. */
bool fc_gaps_report(const FcGaps *gaps, const FcWorkload *workload, FcWarnings *warnings, GError **error);

/* Either each rank has a program of its own and each family one group, or all ranks have one program.
 * Calls that a peer never makes become gaps; calls on which peers disagree are an error. Ranks that do the
 * same thing then share one program. */
bool fc_match_calls(FcWorkload *workload, FcGaps *gaps, FcWarnings *warnings, GError **error);
