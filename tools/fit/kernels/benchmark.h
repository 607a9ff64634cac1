/* What a timing holds beside its kernel. These costs are the timed library's, so they are fitted with the
 * curves and kept out of the catalogue. */
#pragma once

#include "tools/fit/kernels/timings.h"

typedef enum {
    TENSOR_CAST_US, /* fp8 with one scale, which takes passes of its own to find */
    TENSOR_CAST_PASSES,
    BLOCK_CAST_US,
    FP8_CAST_PASSES,
    FP4_CAST_PASSES,
    ROTARY_PASSES,
    LATENT_CAST_PASSES,
    ROUTING_US,
    SHUFFLE_PASSES,
    ROUTER_PASSES,
    EXPERT_CAST_US,
    EXPERT_CAST_PASSES,
    OVERHEAD_COUNT,
} Overhead;

/* `overheads` is indexed by Overhead. */
double predict_s(const Timing *timing, const FcGpuModel *gpu, const double *overheads);
