/* The nodes of a cluster that is being put together from inventories. */
#pragma once

#include "topologies/inventory/hosts.h"

typedef struct {
    const char *name; /* or NULL */
    int32_t listed;   /* its place in the source that lists the hosts */
    int32_t block;    /* its scale-up domain, or FC_NONE */
    int32_t devices;
    const FcXml *system; /* or NULL */
} FcMember;

/* The description that most of the members have, or NULL if none has one. */
const FcXml *fc_members_usual(const FcMember *members, int32_t count);

/* Where unlike nodes can share a scale-up domain and nothing says which do, deals them to blocks in order.
 * Returns the nodes in a block, or 0 if it had nothing to do. */
int32_t fc_members_assume_blocks(GArray *members, const FcModel *model, const FcSettings *options);

/* Describes the members, which are sorted by block, that have no description: as most of their block, or else
 * as `usual`. A host's clique holds only for its block, so that is a copy without one, which the caller frees.
 */
FcXml *fc_members_lend(GArray *members, const FcXml *usual);
