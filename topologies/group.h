/* Turns one <nodes> description into healthy nodes. */
#pragma once

#include "topologies/node.h"
#include "topologies/spec.h"

typedef struct {
    GPtrArray *hosts; /* FcNode, repeated in turn */
    GPtrArray *names; /* one a node, or none */
    int32_t count;
    GArray *domain_sizes;   /* int32_t GPUs; the last repeats. Empty if each node is a domain. */
    int32_t l1_switch_gpus; /* under one first-level switch; 0 if a domain has one level */
    double l1_taper;
} FcGroup;

/* What a listed network says of the nodes' NICs. All zero without one. */
typedef struct {
    int32_t rails;
    double rate_bytes_per_s;
    const GPtrArray *adapters; /* their names */
    bool is_binding; /* the fabric is built from this network, so the nodes must have that many NICs */
} FcListedNics;

/* `needs_network` says that other nodes exist, so that a node without a NIC is given its usual ones. */
FcGroup *fc_group_new(const FcSpec *spec, const FcNodeGroup *description, const FcModel *model,
                      bool needs_network, const FcListedNics *listed_nics, FcWarnings *warnings,
                      GError **error);
void fc_group_free(FcGroup *group);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcGroup, fc_group_free)

/* The GPUs in the group's domain of that number; 0 if each node is a domain. */
static inline int32_t fc_group_domain_gpus(const FcGroup *group, int32_t domain)
{
    const GArray *sizes = group->domain_sizes;
    return sizes->len > 0 ? g_array_index(sizes, int32_t, MIN(domain, FC_LEN(sizes) - 1)) : 0;
}

static inline FcNode *fc_group_host(const FcGroup *group, int32_t node)
{
    return group->hosts->pdata[node % FC_LEN(group->hosts)];
}
