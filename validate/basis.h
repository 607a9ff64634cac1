/* Whether the hardware that a trial ran on is what the cluster's model describes. */
#pragma once

#include "exec/peer_info.h"
#include "topologies/job.h"

/* NULL if it is; otherwise how it differs. */
char *fc_why_other_hardware(const FcJob *job, const FcPeerInfo *peers);
