/* One server as a description: a tree of devices under its CPUs, and the scale-up links between GPUs.
 * Readers and presets build it, options and faults edit it, and paths.h derives the rest. */
#pragma once

#include "models/model.h"
#include "topologies/clique.h"

enum {
    FC_MAX_GPUS = 1 << 20,
    FC_MAX_NODE_GPUS = 64,
    FC_MAX_NODE_NICS = 64,
    FC_MAX_NODE_DEVICES = 1024,
    FC_MAX_NODE_CPUS = 64,
    FC_MAX_SWITCHES = 32, /* scale-up switches side by side */
    FC_NONE = -1,
};

typedef enum {
    FC_DEVICE_CPU,
    FC_DEVICE_SWITCH,
    FC_DEVICE_GPU,
    FC_DEVICE_NIC,
} FcDeviceKind;

typedef struct {
    const FcGpuModel *model;
    int32_t order;        /* GPUs are numbered by this, then as listed */
    int32_t switch_links; /* to the scale-up switch */
    int32_t listed_links; /* as the file counts them, usable or not */
    bool has_gdr;
    double c2c_bytes_per_s;
    double slowdown;
    int16_t links_by_switch[FC_MAX_SWITCHES]; /* they add up to `switch_links` */
    FcClique clique;
    bool is_model_assumed;
    const char *fabric_problem; /* interned: what the driver says is wrong with its NVLink fabric; or NULL */
} FcGpu;

/* Links to a switch that has no number (FC_NONE) lead to one switch each, as in an NVL72. */
void fc_gpu_add_switch_links(FcGpu *gpu, int32_t number, int32_t count);
/* A bit for each scale-up switch that it has links to. */
uint64_t fc_gpu_switches(const FcGpu *gpu);

/* An adapter. Its ports work as one, as NCCL fuses them. */
typedef struct {
    char ports[96]; /* their names, joined by "+" */
    int32_t order;
    int32_t adapters; /* above 1 where a network plugin fuses several; 0 if assumed and not listed */
    bool is_compute;  /* carries collectives, as a management port does not */
    bool is_rdma;
    bool is_infiniband;
    bool is_efa;
    bool has_gdr;
    bool is_down;
    FcNet net; /* InfiniBand unless the port is known to be another kind */
    double rate_bytes_per_s;
    double card_bytes_per_s;   /* 0, or the higher rate that it would reach on a faster switch */
    double slowed_bytes_per_s; /* 0, or the rate that a fault leaves; NCCL does not see it */
    double planning_latency_s;
} FcNic;

/* The wire rate with faults applied. */
static inline double fc_nic_bytes_per_s(const FcNic *nic)
{
    return nic->slowed_bytes_per_s > 0 ? nic->slowed_bytes_per_s : nic->rate_bytes_per_s;
}

typedef struct {
    FcDeviceKind kind;
    int32_t parent;    /* FC_NONE for a CPU */
    int32_t side_link; /* a PCIe switch that this one is cabled to, or FC_NONE */
    char name[24];
    int32_t pcie_generation; /* of the link to the parent; 0 for a virtual device */
    int32_t pcie_planning_generation;
    int32_t pcie_lanes;
    int32_t host_bridge; /* under a CPU, from 1; 0 if it shares none */
    FcGpu gpu;
    FcNic nic;
} FcDevice;

/* Of its PCIe link; 0 for a virtual device. */
static inline double fc_slot_bytes_per_s(const FcDevice *device)
{
    return device->pcie_generation ? fc_pcie_bytes_per_s(device->pcie_generation, device->pcie_lanes) : 0;
}

/* Scale-up links straight from one GPU to another, in one direction. */
typedef struct {
    int32_t from; /* devices */
    int32_t to;
    int32_t count;
} FcDirectLink;

typedef struct {
    GArray *devices; /* FcDevice */
    GArray *direct_links;
    const FcCpuModel *cpu;
    int32_t domain_gpus; /* the size of its scale-up domain unless the user says; 0: the node's own GPUs */
    bool uses_sockets;
    bool is_nvls_off;
    bool is_own_clique;  /* it shares a scale-up domain with no other node */
    bool names_switches; /* its node file says which scale-up switch each link leads to */
    bool keeps_switches_apart;
    bool takes_cable_rates; /* its NICs are as fast as a listed network says */
} FcNode;

FcNode *fc_node_new(void);
FcNode *fc_node_copy(const FcNode *node);
void fc_node_free(FcNode *node);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcNode, fc_node_free)

/* Valid until the next device is added. */
static inline FcDevice *fc_node_device(const FcNode *node, int32_t index)
{
    return &FC_ITEMS(node->devices, FcDevice)[index];
}

/* Adds a device on a x16 link and returns its index. */
int32_t fc_node_add(FcNode *node, FcDeviceKind kind, int32_t parent, int32_t pcie_generation);
void fc_node_add_direct_links(FcNode *node, int32_t from, int32_t to, int32_t count);

/* A GPU's working scale-up links, to switches and to other GPUs. */
int32_t fc_node_links_of(const FcNode *node, int32_t device);

/* The indices (int32_t) of the devices of a kind, in the order that users number them. Only compute NICs count.
 */
GArray *fc_node_list(const FcNode *node, FcDeviceKind kind);
/* By device: its place in the list that fc_node_list gives for its kind. */
int32_t *fc_node_numbers(const FcNode *node);
int32_t fc_node_count(const FcNode *node, FcDeviceKind kind);
/* One more than the highest number of a scale-up switch that a GPU has links to. */
int32_t fc_node_switches(const FcNode *node);
int32_t fc_node_cpu_of(const FcNode *node, int32_t device);
/* Every adapter that the description lists, compute or not. */
int32_t fc_node_listed_nics(const FcNode *node);
