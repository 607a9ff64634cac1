/* The bytes that a schedule puts on each link, one by one. */
#pragma once

#include "sim/cost.h"

/* Fills an empty list, for a share of one byte in every channel. Fails if a connection has no route. */
bool fc_schedule_footprint(const FcJob *job, const FcSchedule *schedule, FcLinkList *links, GError **error);

/* Adds up the weights of each link, so that it appears once. */
void fc_link_list_merge(FcLinkList *list);
