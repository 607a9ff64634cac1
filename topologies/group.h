/* Turns one <nodes> description into healthy nodes. */
#pragma once

#include "topologies/node.h"
#include "topologies/spec.h"

typedef struct {
    GPtrArray *hosts; /* FcNode, repeated in turn */
    GPtrArray *names; /* one a node, or none */
    int32_t count;
    int32_t domain_gpus; /* 0: each node's own */
    int32_t trunk_gpus;  /* under one first-level switch; 0 if a domain has one level */
    double trunk_taper;
} FcGroup;

/* `needs_network` says that other nodes exist, so that a node without a NIC is given its usual ones. */
FcGroup *fc_group_new(const FcNodeGroup *description, const FcModel *model, bool needs_network,
                      FcWarnings *warnings, GError **error);
void fc_group_free(FcGroup *group);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcGroup, fc_group_free)

static inline FcNode *fc_group_host(const FcGroup *group, int32_t node)
{
    return group->hosts->pdata[node % FC_LEN(group->hosts)];
}
