/* What limits a recorded kernel, as far as its name tells. */
#pragma once

#include "base/core.h"

typedef enum {
    FC_BOUND_BY_ARITHMETIC,
    FC_BOUND_BY_MEMORY,
    FC_BOUND_BY_HOST, /* a copy to or from the host */
    FC_BOUND_COUNT,
} FcKernelBound;

/* An empty table of the names looked up so far. A long trace repeats a few hundred. */
GHashTable *fc_kernel_bounds_new(void);
/* `name` is interned, or NULL. */
FcKernelBound fc_kernel_bound(GHashTable *known, const char *name);
