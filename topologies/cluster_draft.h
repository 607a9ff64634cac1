/* A cluster while it is built. Private to cluster.c and cluster_network.c. */
#pragma once

#include "topologies/cluster_graph.h"
#include "topologies/group.h"

typedef struct {
    FcCluster *cluster;
    FcWarnings *warnings;
    GPtrArray *groups;       /* FcGroup */
    GPtrArray *hosts;        /* each node's healthy FcNode, borrowed from its group */
    GPtrArray *kinds;        /* the distinct ones */
    GArray *faults;          /* FcFault */
    GArray *l1_uplink_rates; /* double */
    double nic_bytes_per_s;  /* the fastest */
    int32_t rails;
} FcClusterDraft;
