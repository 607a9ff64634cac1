/* A graph file's device numbers, and the GPUs and NICs of a job that they stand for. */
#pragma once

#include "topologies/job_ranks.h"

/* The `dev` of each member of the island. */
uint64_t *fc_island_gpu_devs(const FcJob *job, int32_t island);
/* The `dev` of a NIC on the host of the GPU `gpu_dev`, which is of that type. */
uint64_t fc_nic_dev(const FcNodeType *type, uint64_t gpu_dev, int32_t nic);

/* Fills `order` with members of the island (for NVLS, with the head alone), and `nics` with the entry and
 * exit NIC of their nodes, or FC_NONE where the job has no network. `devs` are the island's. */
bool fc_graph_fit_channel(const FcJob *job, int32_t island, const uint64_t *devs, const FcGivenGraph *graph,
                          int32_t channel, int32_t *order, int8_t nics[2], GError **error);

/* Fails unless every channel of the cluster's graph file fits every island. */
bool fc_graph_fit_check(const FcJob *job, GError **error);
/* Says what the file gives that this job cannot use, and what it lacks. */
void fc_graph_fit_warn(const FcJob *job, FcWarnings *warnings);
