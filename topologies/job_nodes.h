/* Which nodes a job gets, and in which order. */
#pragma once

#include "topologies/cluster.h"

/* The nodes (int32_t) that the description leaves free for the job, which takes the first of them. */
GArray *fc_job_offered_nodes(const FcCluster *cluster, GError **error);
/* The offered nodes, followed by all others that are not excluded. Other jobs may run on those. */
GArray *fc_job_usable_nodes(const FcCluster *cluster, GError **error);
/* By node, whether the description keeps jobs off it. */
bool *fc_job_excluded_nodes(const FcCluster *cluster, GError **error);
/* Lowers `gpus_per_node` from the most that a node has to what the description asks for. */
bool fc_job_read_gpus_per_node(const FcCluster *cluster, int32_t *gpus_per_node, GError **error);
/* Where the cluster's `settings` list hosts with counts of ranks and give no "gpus-per-node", sets
 * that from the counts. */
bool fc_job_take_host_counts(const FcCluster *cluster, FcSettings *settings, GError **error);
/* The nodes of a host list. Any counts of ranks in it must agree with the description's. */
GArray *fc_job_named_nodes(const FcCluster *cluster, const FcSetting *hosts, GError **error);
bool fc_placement_is_random(const FcCluster *cluster);
/* Shuffles them as a random placement does, by the cluster's seed. */
void fc_shuffle_nodes(const FcCluster *cluster, GArray *nodes);
