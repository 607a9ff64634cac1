/* Defects in a listed network: cables that are missing, slow or on the wrong switch. */
#pragma once

#include "topologies/cluster.h"

/* Adds an FcDefect for each. The fabric must be imported, from a network that is not logical. Stops early if
 * the call is cancelled. */
void fc_audit_cables(const FcCluster *cluster, GPtrArray *defects);
