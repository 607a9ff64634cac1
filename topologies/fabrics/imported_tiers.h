/* What a listing does not state: which tier a switch is in, and which cables a logical tree stands for. */
#pragma once

#include "topologies/fabric_design.h"
#include "topologies/network.h"

/* Sets the listed switches' tiers from their distance to the adapters. */
void fc_network_find_tiers(const FcNetwork *network, FcTier *tiers);
/* The cables that a logical network stands for. */
FcNetwork *fc_network_expand(const FcNetwork *logical, const FcFabricDesign *design, GError **error);
