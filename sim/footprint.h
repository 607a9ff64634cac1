/* The bytes that a schedule puts on each link, one by one. */
#pragma once

#include "sim/cost.h"

typedef struct {
    double busy_s[FC_TIER_COUNT]; /* of the busiest link */
} FcTierLoads;

void fc_tier_loads_note(FcTierLoads *loads, const FcCluster *cluster, int32_t link, double busy_s);

/* Fills an empty list, for a share of one byte in every channel. Fails if a connection has no route. */
bool fc_schedule_footprint(const FcJob *job, const FcSchedule *schedule, FcLinkList *links, GError **error);

/* A channel's share as it goes on the wire, which such a footprint is to be multiplied by. */
double fc_schedule_wire_share_bytes(const FcJob *job, const FcSchedule *schedule);

/* How long the schedule keeps the busiest link of each tier busy. */
bool fc_schedule_tier_loads(const FcJob *job, const FcSchedule *schedule, FcTierLoads *loads, GError **error);

/* Adds up the weights of each link, so that it appears once. */
void fc_link_list_merge(FcLinkList *list);
