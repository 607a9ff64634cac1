/* Every cable of a cluster's fabric, as it was designed or built: faults remove none. */
#pragma once

#include "topologies/cluster.h"

/* Calls `visit` for each cable, from the nodes upwards. */
void fc_cluster_visit_cables(const FcCluster *cluster, FcCableVisitor visit, void *data);
/* The same as a list (FcCable). */
GArray *fc_cluster_cables(const FcCluster *cluster);

int32_t fc_cluster_tier_size(const FcCluster *cluster, FcTier tier);
/* A node's or an imported switch's own name, or else one like "leaf 3". */
char *fc_cluster_owner_name(const FcCluster *cluster, FcTier tier, int32_t owner);
