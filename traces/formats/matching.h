/* Makes the calls of recorded ranks fit together. */
#pragma once

#include "traces/formats/untimed.h"

/* Either each rank has a program of its own and each group set one group, or all ranks have one program.
 * Calls that a peer never makes become opaque; calls on which peers disagree are an error. Ranks that do the
 * same thing then share one program. */
bool fc_match_calls(FcWorkload *workload, FcUntimedCalls *untimed, FcWarnings *warnings, GError **error);
