/* The nodes of a cluster that is being put together from inventories. */
#pragma once

#include "topologies/inventory/hosts.h"

typedef struct {
    const char *name; /* or NULL */
    int32_t listed;   /* its place in the source that lists the hosts */
    int32_t block;    /* its scale-up domain, or FC_NONE */
    int32_t devices;
    const FcXml *system; /* or NULL */
} FcListedNode;

/* The description that most of the nodes have, or NULL if none has one. */
const FcXml *fc_nodes_usual_system(const FcListedNode *nodes, int32_t count);

/* Where unlike nodes can share a scale-up domain and nothing says which do, assigns them to blocks in order.
 * Returns the nodes in a block, or 0 if it had nothing to do. */
int32_t fc_nodes_assume_blocks(GArray *nodes, const FcModel *model, const FcSettings *options);

/* Gives each node that has no description the commonest one in its block, or else `usual`. The nodes must be
 * sorted by block. A clique holds only within its block, so `usual` is used through a copy that names none.
 * Returns that copy, which the caller frees.
 */
FcXml *fc_nodes_fill_systems(GArray *nodes, const FcXml *usual);
