/* A placement in the forms that launchers take. `nodes` are int32_t, in rank order. */
#pragma once

#include "topologies/job.h"

/* A line for each rank: the one form that srun, mpirun and --placement all read. */
char *fc_export_hostfile(const FcCluster *cluster, const GArray *nodes, FcWarnings *warnings, GError **error);

/* A Slurm host list that keeps the order: "gpu[001-004,009]". */
char *fc_hostlist_of(const FcCluster *cluster, const GArray *nodes);
