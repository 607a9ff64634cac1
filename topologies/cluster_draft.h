/* A cluster while it is built. Private to cluster.c and cluster_network.c. */
#pragma once

#include "topologies/cluster.h"
#include "topologies/group.h"

typedef struct {
    FcCluster *cluster;
    FcWarnings *warnings;
    GPtrArray *groups;      /* FcGroup */
    GPtrArray *hosts;       /* each node's healthy FcNode, borrowed from its group */
    GPtrArray *kinds;       /* the distinct ones */
    GArray *faults;         /* FcFault */
    GArray *trunk_rates;    /* double */
    double nic_bytes_per_s; /* the fastest */
    int32_t rails;
} FcClusterDraft;

/* What a listed network says of the nodes' NICs. */
FcPlugging fc_cluster_plugging(const FcSpec *spec);
/* Reads the network's options, fits the NICs to it, and builds the fabric if one is needed. */
bool fc_cluster_build_fabric(FcClusterDraft *draft, FcShortcuts shortcuts, GError **error);
