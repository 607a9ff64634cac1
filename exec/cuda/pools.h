/* Puts a rank's pools where a GPU can reach them. It uses peer access within a process, file descriptors
 * between the processes of a machine, fabric handles between the machines of an NVLink domain, and a multicast
 * object for NVLS. */
#pragma once

#include "exec/cuda/gpu.h"
#include "exec/rank_resources.h"

typedef struct FcCudaPools FcCudaPools;

/* Called by all ranks together. Fills in the `views` of the rank's resources, and sets `*pools` even if it
 * fails. */
bool fc_cuda_pools_open(FcRunner *runner, FcCudaPools **pools, GError **error);
void fc_cuda_pools_close(FcCudaPools *pools);

/* Whether the transport can register this GPU's memory. */
bool fc_cuda_has_gpu_direct(FcRunner *runner);
