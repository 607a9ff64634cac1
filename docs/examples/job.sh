#!/bin/sh
#SBATCH --nodes 4 --ntasks-per-node 8
export NCCL_NET_GDR_LEVEL=0
export NCCL_NVSWITCH_ENABLE=1
srun all_reduce_perf -b 8K -e 8G -f 4
