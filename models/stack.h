/* The software that runs a training step. */
#pragma once

#include "models/field.h"

typedef struct {
    const char *name;
} FcStack;

extern const FcField fc_stack_fields[];
