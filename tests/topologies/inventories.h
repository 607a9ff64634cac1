/* Inventories as their commands print them, made up for tests. */
#pragma once

#include "tests/support.h"

/* `nvidia-smi -q` of `gpus` GPUs, each with a x16 link. */
const char *smi_query(const char *gpu_name, int32_t gpus, const char *cluster_uuid, int32_t clique);
/* `nvidia-smi nvlink -s` of eight H100s, where one has `down` links inactive. */
const char *smi_nvlinks(int32_t gpu, int32_t down);
/* ibstat of eight 400 Gb/s adapters, of which one has another rate, or is down at 0. */
const char *ibstat_of(int32_t nic, int32_t gbps);
/* `nvidia-smi topo -m` of the node that the options describe. */
const char *matrix_of(const char *options);
/* The text with `prefix` before each line. */
const char *with_prefix(const char *text, const char *prefix);

/* The only item of trouble that `topo` finds, which must have that cause. */
json_t *only_trouble(const char *cause, const char *arguments);
