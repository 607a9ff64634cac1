/* What each kind of call in a replay asks of the cluster's links. */
#pragma once

#include "sim/replay/call_times.h"
#include "sim/replay/step_time.h"

typedef struct {
    double lead_s;     /* launch and latency, in which it loads no link */
    double transfer_s; /* when nothing else runs */
    double bytes;      /* as in FcCallTime; links are shared fairly by these bytes a second */
    int32_t thread_blocks;
    /* The share of each link that its transfer takes at full speed. Only links that several communicators can
     * overload are listed. Links with identical users count as one, and are numbered from 0. */
    FcLinkList uses;
} FcCallDemand;

typedef struct {
    int32_t count;
    FcCallDemand *calls; /* as in FcReplayGraph.calls */
    int32_t link_count;
    int32_t tenant_count;
    FcLinkList *busy; /* by tenant: the seconds for which a step keeps each link busy */
} FcCallDemands;

FcCallDemands *fc_call_demands_new(const FcReplayGraph *graph, const FcClusterEpoch *epoch, FcCallTimes *times,
                                   GError **error);
/* Fills in the `loads` of each tenant's result, which has its step's time. */
void fc_call_demands_report(const FcCallDemands *demands, const FcCluster *cluster, FcStepTime *results);
void fc_call_demands_free(FcCallDemands *demands);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcCallDemands, fc_call_demands_free)
