/* What the host hands to the kernel. */
#pragma once

#include "exec/device_program.h"

enum {
    FC_MAX_BLOCK_THREADS = 512,
    FC_LINE_LANES = FC_LINE_BYTES / FC_VECTOR_BYTES,
    FC_FLAG_LANE = FC_LINE_LANES - 1,
};

typedef struct __attribute__((aligned(16))) {
    uint32_t words[4];
} FcVector;

typedef struct {
    FcDeviceProgram program;
    const uint32_t *abort; /* the host sets it to end the kernel after a failure */
    int32_t calls;
} FcLaunchParameters;

/* The kernels by framing, from FC_FRAMING_SIMPLE on. Each takes one FcLaunchParameters, and is launched with a
 * block for each FcThreadBlock. */
#define FC_KERNEL_NAMES                                                                                        \
    {                                                                                                          \
        "fc_kernel_simple", "fc_kernel_ll", "fc_kernel_ll128"                                                  \
    }
