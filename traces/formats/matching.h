/* Makes the calls of recorded ranks fit together. */
#pragma once

#include "traces/formats/gaps.h"

/* Either each rank has a program of its own and each family one group, or all ranks have one program.
 * Calls that a peer never makes become gaps; calls on which peers disagree are an error. Ranks that do the
 * same thing then share one program. */
bool fc_match_calls(FcWorkload *workload, FcGaps *gaps, FcWarnings *warnings, GError **error);
