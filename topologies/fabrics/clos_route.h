/* Routing in a generated Clos. Adaptive routing splits a flow over its paths by what each can carry; ECMP and
 * static routing pin each queue pair to one path. */
#pragma once

#include "topologies/fabric.h"

int32_t fc_clos_route(const FcFabric *fabric, const FcFabricQuery *query, FcLinkList *links);
void fc_clos_next_hops(const FcFabric *fabric, int32_t at, int32_t leaf, GArray *hops);
