/* The commonest of some numbers. */
#pragma once

#include "base/core.h"

/* Sorts `values` (double). Of equally common ones the largest wins; 0 if there are none. */
double fc_commonest(GArray *values);

static inline void fc_add_number(GArray *values, double value)
{
    g_array_append_val(values, value);
}
