/* Slurm's trees and blocks, whichever syntax they came in. */
#pragma once

#include "topologies/inventory/sources.h"

/* `items` holds <switch name nodes switches> or <block name nodes>, with host lists for values. */
FcSource *fc_slurm_add_tree(FcInventory *inventory, const FcXml *items, GError **error);
FcSource *fc_slurm_add_blocks(FcInventory *inventory, const FcXml *items, const char *sizes, GError **error);
