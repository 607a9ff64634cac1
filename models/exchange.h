/* The kernels that dispatch tokens to experts and combine their results. */
#pragma once

#include "models/field.h"

typedef struct {
    const char *name;
} FcExchangeModel;

extern const FcField fc_exchange_fields[];
