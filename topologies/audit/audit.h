/* Finds what is wrong with a cluster as it was built, by comparing each part with its peers. */
#pragma once

#include "topologies/audit/defect.h"
#include "topologies/cluster.h"

/* Each FcDefect, the declared faults included. */
GPtrArray *fc_cluster_audit(const FcCluster *cluster, GError **error);
