/* A cluster in other programs' formats. */
#pragma once

#include "topologies/cluster.h"

/* Slurm's topology.conf: a tree in which each node is under the leaf of its first NIC, or a block for each
 * scale-up domain. */
char *fc_export_slurm_tree(const FcCluster *cluster);
char *fc_export_slurm_blocks(const FcCluster *cluster);

/* A net file for ibsim, in the syntax of ibnetdiscover. */
char *fc_export_ibsim(const FcCluster *cluster, GError **error);
