/* The bytes that a schedule puts on each link, one by one. */
#pragma once

#include "sim/cost.h"

/* Fills an empty list, for a share of one byte in every channel. Fails if a connection has no route. */
bool fc_schedule_footprint(const FcJob *job, const FcSchedule *schedule, FcLinkList *links, GError **error);

/* A channel's share as it goes on the wire, which such a footprint is to be multiplied by. */
double fc_schedule_wire_share_bytes(const FcJob *job, const FcSchedule *schedule);

/* Adds up the weights of each link, so that it appears once. */
void fc_link_list_merge(FcLinkList *list);
