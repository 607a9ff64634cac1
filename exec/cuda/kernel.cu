/* The kernel as nvcc builds it. */
#include "exec/cuda/primitives.h"

#include "exec/cuda/kernel.h"
