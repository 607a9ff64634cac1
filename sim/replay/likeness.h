/* Which process groups' calls take the same time on corresponding links, so that one is timed for all. */
#pragma once

#include "base/random.h"
#include "sim/replay/input.h"

/* Folds a figure into a hash at single precision, so that sums of the same terms in another order are equal. */
static inline uint64_t fc_mix_rounded(uint64_t hash, double figure)
{
    const float rounded = (float)figure;
    uint32_t bits = 0;
    memcpy(&bits, &rounded, sizeof bits);
    return fc_mix(hash, bits);
}

/* Folds in which GPU of which type of node a rank has. */
uint64_t fc_mix_gpu(uint64_t hash, const FcClusterEpoch *epoch, int32_t tenant, const FcRank *rank);

/* The same for groups of the very same GPUs, and for those of the same GPUs of one node of a type, which use no
 * link outside it. */
uint64_t fc_group_signature(const FcClusterEpoch *epoch, int32_t tenant, const int32_t *ranks, int32_t size);

/* The same for groups of like nodes that are each in one scale-up domain, or under one leaf switch on every
 * rail; 0 for any other group. Such groups are alike in the calls that use only their nodes' own links. */
uint64_t fc_group_local_shape(const FcClusterEpoch *epoch, int32_t tenant, const int32_t *ranks, int32_t size);

bool fc_uses_only_node_links(const FcCluster *cluster, const FcLinkList *links);

/* A group's ranks in their job. */
typedef struct {
    const FcJob *job;
    const int32_t *ranks;
} FcGroupPlace;

/* Moves links from one group's nodes to those of a group like it. Links outside nodes stay as they are.
 * `shifts` is scratch space, with room for each node of the cluster. */
void fc_move_links(FcGroupPlace from, FcGroupPlace to, int32_t size, int32_t *shifts, FcLinkList *links);
