/* Slurm's host lists: "gpu[001-004,009],login1". */
#pragma once

#include "base/error.h"

/* Appends each name to `names` (which owns strings). Fails before growing it past `max`. */
bool fc_hostlist_expand(const char *list, int32_t max, FcOrigin origin, GPtrArray *names, GError **error);
/* The list that expands to `names`, which end with NULL, in their order. */
char *fc_hostlist_fold(char *const *names);
char *fc_hostlist_fold_array(const GPtrArray *names);
