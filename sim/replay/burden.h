/* What each call of a replay asks of the cluster. */
#pragma once

#include "sim/replay/call_times.h"

typedef struct {
    double lead_s;     /* launch and latency, in which it loads no link */
    double transfer_s; /* when nothing else runs */
    double bytes;      /* by which it is given its share of a link; as in FcCallTime */
    /* The share of each link that it then takes, for those that other parties use too. Links that are used
     * alike are one, and numbered afresh. */
    FcLinkList uses;
} FcBurden;

typedef struct {
    int32_t count;
    FcBurden *calls; /* as in FcCast.calls */
    int32_t link_count;
    int32_t tenant_count;
    FcLinkList *busy; /* by tenant: the seconds for which a step keeps each link busy */
} FcBurdens;

FcBurdens *fc_burdens_new(const FcCast *cast, const FcClusterEpoch *epoch, FcCallTimes *times, GError **error);
/* Fills in the `loads` of each tenant's result, which has its step's time. */
void fc_burdens_report(const FcBurdens *burdens, const FcCluster *cluster, FcStepTime *results);
void fc_burdens_free(FcBurdens *burdens);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcBurdens, fc_burdens_free)
