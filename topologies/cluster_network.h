/* Chooses a cluster's network, and builds its fabric. */
#pragma once

#include "topologies/cluster_draft.h"

/* What a listed network says of the nodes' NICs. */
FcListedNics fc_spec_listed_nics(const FcSpec *spec);
/* Reads the network's options, fits the NICs to it, and builds the fabric if one is needed. */
bool fc_cluster_build_fabric(FcClusterDraft *draft, bool keeps_cables_apart, GError **error);
