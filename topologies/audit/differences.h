/* How a cluster as built differs from its design. */
#pragma once

#include "topologies/cluster.h"

typedef struct {
    const char *what; /* static */
    char *where;      /* empty for the whole cluster */
    char *built;
    char *design;
} FcDifference;

/* Each FcDifference. Nodes are matched by name if the two share any, and otherwise in order. The list is
 * cut short if the call is cancelled. */
GArray *fc_cluster_differences(const FcCluster *built, const FcCluster *design);
