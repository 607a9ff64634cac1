/* Accounts for the calls of a trace that cannot be timed. */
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
