/* Joins the hosts that were described, the network and the blocks into one cluster. */
#pragma once

#include "topologies/inventory/sources.h"

/* The options that fc_inventory_combine reads. Ends with NULL. */
extern const char *const fc_combining_options[];

/* The cluster that the sources describe together. Takes "node" out of `options` if it uses it. It changes no
 * source, so several threads may combine one inventory. */
FcSpec *fc_inventory_combine(const FcInventory *inventory, FcSettings *options, GError **error);
