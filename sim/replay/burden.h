/* What each call of a replay asks of the cluster. */
#pragma once

#include "sim/replay/cast.h"

typedef struct {
    double lead_s;     /* launch and latency, in which it loads no link */
    double transfer_s; /* when nothing else runs */
    /* The share of each link that it then takes, for those that other parties use too. Links that are used
     * alike are one, and numbered afresh. */
    FcLinkList uses;
} FcBurden;

typedef struct {
    int32_t count;
    FcBurden *calls; /* as in FcCast.calls */
    int32_t link_count;
    FcStepLoads *loads; /* by tenant */
} FcBurdens;

FcBurdens *fc_burdens_new(const FcCast *cast, const FcEra *era, GError **error);
void fc_burdens_free(FcBurdens *burdens);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcBurdens, fc_burdens_free)
