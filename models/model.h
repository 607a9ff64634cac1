/* How fast things are: the catalogue with a user's parameters laid over it. Constant once built.
 * docs/profiles.md and docs/model.md say what each field means. Every part's struct starts with its name. */
#pragma once

#include "base/settings.h"

typedef enum {
    FC_PROTOCOL_LL,
    FC_PROTOCOL_LL128,
    FC_PROTOCOL_SIMPLE,
    FC_PROTOCOL_COUNT,
} FcProtocol;

typedef enum {
    FC_NET_IB,
    FC_NET_ROCE,
    FC_NET_EFA,
    FC_NET_SLINGSHOT,
    FC_NET_TCP,
} FcNet;

typedef enum {
    FC_VENDOR_INTEL,
    FC_VENDOR_AMD,
    FC_VENDOR_OTHER,
} FcVendor;

typedef enum {
    FC_SCALE_UP_NONE,
    FC_SCALE_UP_SWITCH,
    FC_SCALE_UP_MESH,
    FC_SCALE_UP_CUBE_MESH,
} FcScaleUp;

typedef enum {
    FC_CABLE_COPPER,
    FC_CABLE_FIBRE,
    FC_CABLE_SWITCH_MODULE,
    FC_CABLE_NODE_MODULE,
} FcCableKind;

/* What one of a part costs and draws. A negative figure is not known. */
typedef struct {
    double low_usd;
    double high_usd;
    const char *date; /* of the price */
    double watts;
} FcCost;

/* In the order of the enums, ending with NULL. */
extern const char *const fc_protocol_names[];
extern const char *const fc_net_names[];

typedef struct {
    const char *name;
    const char *node; /* its usual server */
    const char *ids;
    const char *variant_of; /* the GPU whose name also covers this one, or "" */
    bool is_generation;     /* only there to be inherited from */
    bool is_foreign;
    bool is_accelerator;
    bool has_peer_access;
    int32_t sm;
    int32_t sm_count; /* streaming multiprocessors; 0 where unknown */
    int32_t links;
    double link_bytes_per_s;
    double link_planning_bytes_per_s;
    double link_efficiency;
    double nvls_efficiency;
    double memory_bytes_per_s;
    double flops_per_s; /* dense bf16 peak. This and the next two are 0 where unknown or absent. */
    double fp8_flops_per_s;
    double capacity_bytes;
    double context_bytes; /* of that, what the driver and a process's CUDA context take */
    double matmul_share;  /* this and the efficiencies are 0 where unknown; docs/training.md explains them */
    double matmul_efficiency;
    double fp8_efficiency;
    double attention_efficiency;
    double memory_efficiency;
    double matmul_depth;
    double matmul_tail;
    double kernel_s;
    double launch_s;
    double host_channel_s;
    double step_scale;
    double store_s;
    double copy_bytes_per_s;
    double tree_share;
    double compute_error;
    FcCost cost; /* with its share of the server */
} FcGpuModel;

typedef struct {
    const char *name;
    int32_t vendor; /* FcVendor */
    double link_bytes_per_s;
} FcCpuModel;

typedef struct {
    const char *name;
    const char *gpu;
    const char *cpu;
    int32_t gpus;
    int32_t cpus;
    int32_t pcie_generation;
    int32_t gpus_per_switch;
    int32_t scale_up; /* FcScaleUp */
    int32_t domain;
    int32_t nics;
    int32_t nics_per_cage;
    double nic_bytes_per_s;
    double c2c_bytes_per_s;
} FcNodeModel;

typedef struct {
    const char *name;
    double latency_s;
    double switch_s;
    double rendezvous_s;
    double planning_latency_s;
    double fast_planning_latency_s;
    double efficiency;
    double incast_efficiency;
    double qp_bytes_per_s;
    double host_bytes_per_s;
    int32_t gdr_min_sm;
    bool has_gdr_across_cpu;
} FcNetModel;

typedef struct {
    const char *name;
    double rate_bytes_per_s;
    FcCost cost;
} FcNicModel;

typedef struct {
    const char *name;
    int32_t ports;
    int32_t net; /* FcNet */
    bool has_sharp;
    double port_bytes_per_s;
    int32_t cages;           /* 0: one a port */
    int32_t max_split_ports; /* how many slower ports its own can be split into; 0: no known limit */
    bool is_usual;
    FcCost cost;
} FcSwitchModel;

typedef struct {
    const char *name;
    int32_t kind; /* FcCableKind */
    double rate_bytes_per_s;
    int32_t fibres;
    double reach_m;
    FcCost cost;
} FcCableModel;

typedef struct {
    const char *name;
    double payload_share;
    double step_s;
    double fence_share;
    double copy_share;
    double net_s;
    double proxy_bytes_per_s;
    bool cuts_through;
} FcProtocolModel;

typedef struct {
    const char *name;
    double host_s;
    double host_peer_s;
    double host_net_s;
    double straggle_share;
    double ll_proxy_bytes_per_s;
    double overlap_share;
    double fan_share;
    double staging_share;
    double multimem_share;
    double p2p_share;
    double piece_s;
    double near_peer_s;
    double far_peer_s;
} FcKernelModel;

typedef struct {
    const char *name;
    double nvlink_s;
    double scale_up_level_s;
    double pcie_s;
    double cpu_s;
    double pcie_efficiency;
    double pcie_peer_efficiency;
    double bridge_efficiency;
    double sharp_s;
    double sharp_efficiency;
} FcLinkModel;

typedef struct {
    const char *name;
    double low[3]; /* by band: under 64 KiB, up to 16 MiB, above */
    double high[3];
    double error[3];
    double unmeasured_power;
} FcRangeModel;

typedef enum {
    FC_PART_GPU,
    FC_PART_CPU,
    FC_PART_NODE,
    FC_PART_NET,
    FC_PART_NIC,
    FC_PART_SWITCH,
    FC_PART_CABLE,
    FC_PART_PROTOCOL,
    FC_PART_KERNEL,
    FC_PART_LINKS,
    FC_PART_RANGE,
    FC_PART_COUNT,
} FcPartKind;

typedef struct {
    GPtrArray *parts[FC_PART_COUNT]; /* each kind's structs, in catalogue order */
    GStringChunk *strings;
    const FcProtocolModel *protocols[FC_PROTOCOL_COUNT];
    const FcKernelModel *kernel;
    const FcLinkModel *links;
} FcModel;

/* `parameters` are named as in profile.h, and may be NULL. */
FcModel *fc_model_new(const FcSettings *parameters, GError **error);
void fc_model_free(FcModel *model);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcModel, fc_model_free)

/* The part of that kind and name, in any letter case, or NULL. */
const void *fc_model_find(const FcModel *model, FcPartKind kind, const char *name);
/* The part that a setting names, or NULL with an error that offers the known ones. */
const void *fc_model_require(const FcModel *model, FcPartKind kind, const FcSetting *setting, GError **error);

/* The GPU with a name such as "NVIDIA A100-PCIE-40GB", or with one of the catalogue's `ids`; or NULL. */
const FcGpuModel *fc_gpu_named(const FcModel *model, const char *name);
const FcGpuModel *fc_gpu_by_id(const FcModel *model, const char *id);
/* As fc_gpu_named, but a relative with other memory or speed will do: an H20 for an H20-3e. */
const FcGpuModel *fc_gpu_named_like(const FcModel *model, const char *name);
/* Whether `gpu`, which may be NULL, is `general` or a variant of it, as a 40 GB A100 is an A100. */
bool fc_gpu_is(const FcGpuModel *gpu, const FcGpuModel *general);

/* Ends with NULL. The caller frees the list, and not the names. */
const char **fc_model_names(const FcModel *model, FcPartKind kind);
const FcNetModel *fc_model_net(const FcModel *model, FcNet net);
const FcNodeModel *fc_model_usual_node(const FcModel *model, const FcGpuModel *gpu);

/* Ethernet switches carry both RoCE and TCP. */
bool fc_switch_carries(const FcSwitchModel *device, FcNet net);
/* The ports that it has for links of that rate. A faster link takes one port, and runs at the port's rate. */
int32_t fc_switch_ports(const FcSwitchModel *device, double link_bytes_per_s);
/* Of the network's usual switches, the slowest that keeps up with the NICs; or NULL. */
const FcSwitchModel *fc_model_usual_switch(const FcModel *model, FcNet net, double nic_bytes_per_s);

/* The rate of a PCIe link after line coding, and the rate that NCCL plans with. */
double fc_pcie_bytes_per_s(int32_t generation, int32_t lanes);
double fc_pcie_planning_bytes_per_s(int32_t generation, int32_t lanes);
