/* What the fits share: MINPACK's least squares, and a loss under which a stray point hardly pulls. */
#pragma once

#include <cminpack.h>
#include <math.h>

#include "base/core.h"

/* Moves `inputs` to where the squares of what `function` gives have their least sum. */
static inline void minimise(cminpack_func_mn function, void *context, int32_t residual_count, double *inputs,
                            int32_t input_count, double tolerance)
{
    const int room = residual_count * input_count + 5 * input_count + residual_count;
    g_autofree double *residuals = FC_NEW(double, residual_count);
    g_autofree double *work = FC_NEW(double, room);
    g_autofree int *pivots = FC_NEW(int, input_count);
    lmdif1(function, context, residual_count, input_count, inputs, residuals, tolerance, pivots, work, room);
}

/* Its square is the weighted Cauchy loss of an error, which is given as a multiple of the usual one. */
static inline double cauchy_residual(double error, double weight)
{
    return copysign(sqrt(weight * log1p(error * error)), error);
}
