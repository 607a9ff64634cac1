/* What the calls of a replay take on one era's cluster, each alone in one process group. Groups that are alike
 * are timed once. */
#pragma once

#include "sim/replay/cast.h"

typedef struct FcCallTimes FcCallTimes;

FcCallTimes *fc_call_times_new(const FcReplay *replay, const FcClusterEpoch *epoch);
void fc_call_times_free(FcCallTimes *times);

/* Times those of the cast's calls that are not known yet. Fails if any cannot run. */
bool fc_call_times_fill(FcCallTimes *times, const FcCast *cast, GError **error);

typedef struct {
    double lead_s; /* launch and latency, in which it loads no link */
    double transfer_s;
    double bytes; /* a send's; or else those on its busiest NIC, or without a network on its busiest link */
} FcCallTime;

/* One group's or pair's part in a call of a cast that has been filled in. Appends to `links` the seconds for
 * which it keeps each link busy, one entry a link. */
FcCallTime fc_call_time(FcCallTimes *times, const FcCast *cast, int32_t call, int32_t group, FcLinkList *links);

/* Folds in a figure. Sums of the same terms in another order count as equal. */
uint64_t fc_mix_rounded(uint64_t hash, double figure);
