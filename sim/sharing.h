/* Max-min fair sharing of links among flows, for calls that run at once in a replay or under --split. */
#pragma once

#include "topologies/link_list.h"

typedef struct {
    double start_s;
    double work;
    double max_work_per_s;   /* its own limit; may be INFINITY */
    const FcLinkShare *uses; /* bytes on each link for one unit of work */
    int32_t use_count;
    double end_s; /* the result */
} FcFlow;

/* Simulates the flows from each start or end to the next, sets each one's end, and returns the number of those
 * events. It stops early if the context is cancelled, so the caller must check for that. */
int64_t fc_share_links(FcFlow *flows, int32_t flow_count, const double *link_bytes_per_s, int32_t link_count);

/* The rate of each flow while all of them run. */
void fc_fair_rates(FcFlow *flows, int32_t flow_count, const double *link_bytes_per_s, int32_t link_count,
                   double *rates);
