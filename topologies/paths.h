/* A node type: a description with its directed links, and the paths over them by NCCL's rules.
 * GPUs and NICs are numbered as users number them. */
#pragma once

#include "topologies/nccl_env.h"
#include "topologies/node.h"

typedef enum {
    FC_LINK_NVLINK,
    FC_LINK_C2C,
    FC_LINK_PCIE,
    FC_LINK_CPU,
    FC_LINK_PORT,    /* a NIC's cable */
    FC_LINK_PROXY,   /* a GPU's proxy thread, which must check every flag of an LL message */
    FC_LINK_SOCKETS, /* the host's network stack */
    FC_LINK_SWITCH,  /* a GPU's NVLinks to one of several scale-up switches that are kept apart */
} FcLinkKind;

typedef struct {
    FcLinkKind kind;
    int32_t from; /* devices; FC_NONE is the scale-up switch or the network */
    int32_t to;
    double rate_bytes_per_s; /* what it carries at best, after its own headers */
    double planning_bytes_per_s;
} FcNodeLink;

typedef struct {
    FcPathType type;
    int32_t first; /* in FcNodeType.path_links */
    int32_t count;
    bool is_staged; /* through host memory, for want of peer access or GPUDirect */
    double planning_bytes_per_s;
    double latency_s;
    double pcie_weight; /* the load on each PCIe link for each byte that takes this path */
} FcPath;

typedef struct {
    int32_t device;
    int32_t switch_out; /* links, or FC_NONE */
    int32_t switch_in;
    int32_t proxy;
    int32_t group; /* the lowest GPU that it reaches without the network, when a network is there */
} FcTypeGpu;

typedef struct {
    int32_t device;
    int32_t port_out;
    int32_t port_in;
    bool is_usable;
} FcTypeNic;

typedef struct {
    FcNode *node;
    int32_t gpu_count;
    int32_t nic_count;
    FcTypeGpu *gpus;
    FcTypeNic *nics;
    GArray *links;      /* FcNodeLink */
    GArray *path_links; /* int32_t */
    FcPath *between;    /* [from GPU][to GPU] */
    FcPath *to_nic;     /* [GPU][NIC]; ends before the port */
    FcPath *from_nic;   /* [GPU][NIC] */
    int32_t sockets_out;
    int32_t sockets_in;
} FcNodeType;

/* Takes `node` over. */
FcNodeType *fc_node_type_new(FcNode *node, const FcModel *model, FcNet net, const FcNcclEnv *env);
void fc_node_type_free(FcNodeType *type);

/* NCCL plans with a GPU's merged link, `switch_out` or `switch_in`. Where the switches are kept apart, the
 * traffic takes these in its place. */
static inline int32_t fc_link_to_switch(int32_t merged_link, int32_t number)
{
    return merged_link + 2 * (number + 1);
}

static inline const FcGpu *fc_type_gpu(const FcNodeType *type, int32_t gpu)
{
    return &fc_node_device(type->node, type->gpus[gpu].device)->gpu;
}

static inline const FcNic *fc_type_nic(const FcNodeType *type, int32_t nic)
{
    return &fc_node_device(type->node, type->nics[nic].device)->nic;
}

static inline const FcNodeLink *fc_type_link(const FcNodeType *type, int32_t link)
{
    return &FC_ITEMS(type->links, FcNodeLink)[link];
}

static inline const int32_t *fc_type_path_links(const FcNodeType *type, const FcPath *path)
{
    return FC_ITEMS(type->path_links, int32_t) + path->first;
}

static inline const FcPath *fc_type_between(const FcNodeType *type, int32_t from, int32_t to)
{
    return &type->between[from * type->gpu_count + to];
}

static inline const FcPath *fc_type_to_nic(const FcNodeType *type, int32_t gpu, int32_t nic)
{
    return &type->to_nic[gpu * type->nic_count + nic];
}

static inline const FcPath *fc_type_from_nic(const FcNodeType *type, int32_t gpu, int32_t nic)
{
    return &type->from_nic[gpu * type->nic_count + nic];
}

/* The GPU's own NIC for a channel, by NCCL's rule, when a job uses the node's first `used_gpus`.
 * FC_NONE if the node has no usable NIC. */
int32_t fc_type_own_nic(const FcNodeType *type, int32_t used_gpus, int32_t gpu, int32_t channel);

/* "NVLink, GPU 3 to NVSwitch", "PCIe link, GPU 0 to PCIe switch 2". */
char *fc_type_link_name(const FcNodeType *type, int32_t link);
