/* What a call costs the kernels that run beside it. */
#pragma once

#include "models/field.h"

typedef struct {
    const char *name;
} FcOverlapModel;

extern const FcField fc_overlap_fields[];
