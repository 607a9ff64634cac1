#include "sim/tier_loads.h"

#include "sim/footprint.h"

void fc_tier_loads_note(FcTierLoads *loads, const FcCluster *cluster, int32_t link, double busy_s)
{
    double *max_s = &loads->busy_s[busy_s > 0 ? fc_cluster_tier_of_link(cluster, link) : 0];
    *max_s = MAX(*max_s, busy_s);
}

bool fc_schedule_tier_loads(const FcJob *job, const FcSchedule *schedule, FcTierLoads *loads, GError **error)
{
    g_auto(FcLinkList) links = {0};
    *loads = (FcTierLoads){0};
    if (!fc_schedule_footprint(job, schedule, &links, error))
        return false;
    for (int32_t i = 0; i < links.count; i++)
        fc_tier_loads_note(loads, job->cluster, links.items[i].link,
                           links.items[i].weight * fc_schedule_wire_share_bytes(job, schedule) /
                               job->cluster->link_bytes_per_s[links.items[i].link]);
    return true;
}
