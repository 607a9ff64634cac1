/* A placement in the forms that launchers take. `nodes` are int32_t, in rank order. */
#pragma once

#include "topologies/job.h"

/* A line for each of the job's ranks: the one form that srun, mpirun and --placement all read. */
char *fc_export_hostfile(const FcJob *job, const GArray *nodes, FcWarnings *warnings);

/* A Slurm host list that keeps the order: "gpu[001-004,009]". */
char *fc_hostlist_of(const FcCluster *cluster, const GArray *nodes);
