/* One description of a node, as the files that look for trouble inside nodes see it. */
#pragma once

#include "topologies/audit/trouble.h"

typedef struct {
    const FcCluster *cluster;
    GPtrArray *troubles;
    const FcNodeType *type;
    const GArray *nodes; /* int32_t */
} FcNodeLook;

static inline FcDevice *fc_look_device(const FcNodeLook *look, int32_t index)
{
    return fc_node_device(look->type->node, index);
}

/* "gpu[01-04] GPU 3", or with no name, the nodes alone. */
static inline char *fc_look_place(const FcNodeLook *look, const char *name, int32_t number)
{
    g_autofree char *hosts = fc_hostlist_of(look->cluster, look->nodes);
    return name ? g_strdup_printf("%s %s %d", hosts, name, number) : g_steal_pointer(&hosts);
}

static inline void fc_look_add_mend(const FcNodeLook *look, FcTrouble *trouble, FcMend mend)
{
    mend.node = g_array_index(look->nodes, int32_t, 0);
    g_array_append_val(trouble->mends, mend);
}

static inline int32_t fc_look_count_under(const FcNodeLook *look, int32_t parent, FcDeviceKind kind)
{
    int32_t count = 0;
    for (int32_t i = 0; i < (kind == FC_DEVICE_GPU ? look->type->gpu_count : look->type->nic_count); i++)
        count += fc_look_device(look,
                                kind == FC_DEVICE_GPU ? look->type->gpus[i].device : look->type->nics[i].device)
                     ->parent == parent;
    return count;
}

/* Adds the GPUs and NICs that are misplaced or missing. */
void fc_check_places(const FcNodeLook *look);
