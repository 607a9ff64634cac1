/* Builds a cluster from its description. */
#pragma once

#include "topologies/cluster_graph.h"

typedef enum {
    FC_SHORTCUTS_ON,
    FC_SHORTCUTS_OFF, /* the long way, for tests to compare with */
} FcShortcuts;

/* `spec` must outlive the cluster. */
FcCluster *fc_cluster_new(const FcSpec *spec, FcShortcuts shortcuts, FcWarnings *warnings, GError **error);
void fc_cluster_free(FcCluster *cluster);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcCluster, fc_cluster_free)
