/* Accounts for the calls of a trace that cannot be timed. */
#pragma once

#include "traces/workload.h"

/* Calls that became opaque, counted by reason. */
typedef GArray FcUntimedCalls;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcUntimedCalls, g_array_unref)

FcUntimedCalls *fc_untimed_new(void);
/* Makes `op` opaque. `reason` follows "N calls ", gives the cause and the remedy, and must outlive `untimed`.
 */
void fc_untimed_add(FcUntimedCalls *untimed, FcOp *op, const char *file, const char *reason);
/* Warns once for each reason. Fails if they leave nothing in the workload to time. */
bool fc_untimed_report(const FcUntimedCalls *untimed, const FcWorkload *workload, FcWarnings *warnings,
                       GError **error);
