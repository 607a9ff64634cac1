/* How busy each tier of a cluster is kept. */
#pragma once

#include "sim/cost.h"

typedef struct {
    double busy_s[FC_LINK_TIER_COUNT]; /* of the busiest link */
} FcTierLoads;

void fc_tier_loads_note(FcTierLoads *loads, const FcCluster *cluster, int32_t link, double busy_s);

/* How long the schedule keeps the busiest link of each tier busy. */
bool fc_schedule_tier_loads(const FcJob *job, const FcSchedule *schedule, FcTierLoads *loads, GError **error);
