/* One description of a node, with the nodes that have it, while it is checked for defects. */
#pragma once

#include "topologies/audit/defect.h"
#include "topologies/cluster.h"

typedef struct {
    const FcCluster *cluster;
    GPtrArray *defects;
    const FcNodeType *type;
    const GArray *nodes; /* int32_t */
} FcNodeAudit;

static inline FcDevice *fc_audit_device(const FcNodeAudit *audit, int32_t index)
{
    return fc_node_device(audit->type->node, index);
}

/* "gpu[01-04] GPU 3", or with no name, the nodes alone. */
static inline char *fc_audit_location(const FcNodeAudit *audit, const char *name, int32_t number)
{
    g_autofree char *hosts = fc_hostlist_of(audit->cluster, audit->nodes);
    return name ? g_strdup_printf("%s %s %d", hosts, name, number) : g_steal_pointer(&hosts);
}

static inline void fc_audit_add_repair(const FcNodeAudit *audit, FcDefect *defect, FcRepair repair)
{
    repair.node = g_array_index(audit->nodes, int32_t, 0);
    g_array_append_val(defect->repairs, repair);
}

static inline int32_t fc_audit_count_under(const FcNodeAudit *audit, int32_t parent, FcDeviceKind kind)
{
    int32_t count = 0;
    for (int32_t i = 0; i < (kind == FC_DEVICE_GPU ? audit->type->gpu_count : audit->type->nic_count); i++)
        count += fc_audit_device(audit, kind == FC_DEVICE_GPU ? audit->type->gpus[i].device
                                                              : audit->type->nics[i].device)
                     ->parent == parent;
    return count;
}
