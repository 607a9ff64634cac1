/* A placement in the form that launchers take. `nodes` are int32_t, in rank order. */
#pragma once

#include "topologies/job.h"

/* A line for each rank: the one form that srun, mpirun and --placement all read. */
char *fc_export_hostfile(const FcCluster *cluster, const GArray *nodes, FcWarnings *warnings, GError **error);
