/* Defects inside nodes. Each description of a node is checked once, for all the nodes that have it. */
#pragma once

#include "topologies/cluster.h"

/* Adds an FcDefect for each. Stops early if the call is cancelled. */
void fc_audit_nodes(const FcCluster *cluster, GPtrArray *defects);
