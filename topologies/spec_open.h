/* Reads the description of a cluster from whatever the user names. */
#pragma once

#include "topologies/spec.h"

/* Opens a ready cluster by name, a file of any kind that describes a cluster or a node, or several inventories
 * of one cluster. `paths` ends with NULL. Where inventories take the option "node" in, it is removed from
 * `options`. The input is read once in a context, and each caller gets a copy of its own (fc_spec_copy). */
FcSpec *fc_spec_open(const char *const *paths, FcSettings *options, GError **error);
GStrv fc_spec_ready_names(void);
