/* A scenario's cluster in the file format of another tool, or in ours. */
#pragma once

#include "study/scenario/open.h"

/* The last three hold only the fabric and the names of the nodes. */
typedef enum {
    FC_AS_CLUSTER,
    FC_AS_NCCL,
    FC_AS_SLURM,
    FC_AS_SLURM_BLOCKS,
    FC_AS_IBSIM,
} FcClusterFormat;

/* The format that --as names, or else the one that the name of --output suggests. */
bool fc_cluster_format_read(const FcOptions *options, FcClusterFormat *format, GError **error);

/* The file's text, or NULL. It warns of what the format cannot hold. */
char *fc_cluster_convert(const FcScenario *scenario, FcClusterFormat format, FcWarnings *warnings,
                         GError **error);
