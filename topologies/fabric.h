/* The network between NICs: its cables as links, with faults applied, and routes over them. All that depends on
 * how the switches are joined is behind the functions of a family, and fabrics/families.h lists the families.
 * A fabric is constant once its links are placed, and any thread may use it.
 *
 * A switch's number counts through the tiers: first the leaves, then the spines, then the cores. Faults and
 * cable ends count within a tier instead. */
#pragma once

#include "base/random.h"
#include "topologies/fabric_design.h"
#include "topologies/fault.h"
#include "topologies/link_list.h"
#include "topologies/network.h"

typedef struct FcFabricFamily FcFabricFamily;

/* What all families have. Each family's own struct starts with it. */
typedef struct {
    const FcFabricFamily *family;
    FcFabricDesign design;
    FcFabricShape shape;
    FcSwitchCount switches;
    double cable_bytes_per_s; /* the usual wire rate, in one plane */
    int32_t first_port;       /* the number of a switch's first port: 0 or 1 */
    bool is_imported;         /* its cables come from a listing, so any may be missing or slow */
    /* Every NIC has a cable at its own rate, to a leaf that is up. */
    bool has_uniform_attachments;
    /* A route's links depend only on the leaves at its two ends. */
    bool routes_by_leaf;
    bool *is_switch_down;   /* by switch */
    bool *is_leaf_degraded; /* by leaf: one of its uplinks is slow or gone */
    bool *is_pod_degraded;  /* by pod: so is an uplink of one of its spines, in any network */
    int32_t first_link;
    int32_t link_count;
} FcFabric;

/* A NIC of a node. */
typedef struct {
    int32_t node;
    int32_t nic;
} FcPort;

/* The cable of a NIC in one plane. */
typedef struct {
    int32_t owner; /* the switch at its far end, or FC_NONE if the NIC has no cable */
    int32_t port;
    double rate_bytes_per_s; /* 0: the NIC's own */
} FcNicAttachment;

/* Where a NIC is at each level of locality. Traffic costs least within a leaf, and then within a pod. */
typedef struct {
    int32_t network;
    int32_t pod;  /* the same in every network */
    int32_t leaf; /* the switch's number */
    int32_t port;
} FcLeafPort;

/* A node's port is its NIC times the planes, plus the plane. */
typedef struct {
    FcTier tier;
    int32_t owner; /* the node or switch that has the port, counted within its tier */
    int32_t port;
} FcCableEnd;

/* The upper end may be in any tier that is not below the lower end's. */
typedef struct {
    FcCableEnd lower;
    FcCableEnd upper;
    int32_t uplink; /* as faults name it; FC_NONE from a node or a core */
    double rate_bytes_per_s;
} FcCable;

typedef void (*FcCableVisitor)(const FcCable *cable, void *data);

/* A live cable that takes traffic one switch nearer to its destination. */
typedef struct {
    int32_t far;  /* the switch that it leads to */
    int32_t link; /* under adaptive routing, several cables may be one link */
} FcNextHop;

typedef enum {
    FC_LINK_TIER_INSIDE, /* a node or a scale-up domain */
    FC_LINK_TIER_NICS,
    FC_LINK_TIER_LEAF_UPLINKS,
    FC_LINK_TIER_SPINE_UPLINKS,
    FC_LINK_TIER_COUNT,
} FcLinkTier;

typedef struct {
    FcPort from;
    FcPort to;
    uint64_t flow; /* tells this connection from others between the same ports */
    int32_t qps;
    bool is_tree; /* pinned by `flow` alone, so that all members of a reduction tree agree */
    /* For a NIC's cable in one plane, a leaf's uplink and any link further in; each up and down. A weight of 0
     * leaves those links out. */
    double weights[3][2];
} FcFabricQuery;

typedef struct {
    FcFabricDesign design;
    const FcNetwork *network;   /* the listed switches and cables to build from, or NULL */
    const FcSettings *settings; /* the cluster's options, for those that only one family reads */
    FcNet net;
    double nic_bytes_per_s; /* a whole NIC's wire rate */
    const GArray *faults;   /* FcFault; those within nodes are passed over */
    /* Switches off any merging of like cables, so that a test can show that merging changes nothing. */
    bool keeps_cables_apart;
} FcFabricRequest;

struct FcFabricFamily {
    size_t bytes; /* of its own struct, which starts zeroed */
    bool (*accepts)(const FcFabricRequest *request);

    /* These four build a fabric, in this order. `build` lays out the healthy switches and cables, and sets
     * `switches`. `apply_fault` is given the number of the switch that the fault names, which exists. `finish`
     * sets the rest of FcFabric, and `place_links` stores the links' rates from `first_link` on. */
    bool (*build)(FcFabric *fabric, const FcFabricRequest *request, FcWarnings *warnings, GError **error);
    bool (*apply_fault)(FcFabric *fabric, const FcFault *fault, int32_t number, FcWarnings *warnings,
                        GError **error);
    void (*finish)(FcFabric *fabric, const FcFabricRequest *request, FcWarnings *warnings);
    void (*place_links)(FcFabric *fabric, double efficiency, double *rates);
    /* Releases what its own struct points to, however far the building got. */
    void (*clear)(FcFabric *fabric);

    /* The functions below that call these state their contracts. */
    FcNicAttachment (*attach)(const FcFabric *fabric, FcPort port, int32_t plane);
    FcLeafPort (*locate)(const FcFabric *fabric, FcPort port, int32_t plane);
    int32_t (*route)(const FcFabric *fabric, const FcFabricQuery *query, FcLinkList *links);
    void (*next_hops)(const FcFabric *fabric, int32_t at, int32_t leaf, GArray *hops);
    void (*visit_cables)(const FcFabric *fabric, FcCableVisitor visit, void *data);
    FcLinkTier (*link_tier)(const FcFabric *fabric, int32_t link);
    char *(*link_name)(const FcFabric *fabric, int32_t link);

    /* Optional: a switch's own name, where they have names. */
    const char *(*switch_name)(const FcFabric *fabric, int32_t number);
    /* Optional: the switches that another design would take, where a rule gives them. */
    FcSwitchCount (*count_switches)(const FcFabricDesign *design);
};

/* Builds a fabric of a family that accepts the request. Its links have no numbers yet. */
FcFabric *fc_fabric_new(const FcFabricFamily *family, const FcFabricRequest *request, FcWarnings *warnings,
                        GError **error);
void fc_fabric_free(FcFabric *fabric);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcFabric, fc_fabric_free)

/* Numbers the fabric's links from `first_link`, and stores their rates, times `efficiency`, in `rates`. */
void fc_fabric_place_links(FcFabric *fabric, int32_t first_link, double efficiency, double *rates);

static inline bool fc_fabric_is_adaptive(const FcFabric *fabric)
{
    return fabric->design.routing == FC_ROUTING_ADAPTIVE;
}

/* The number of a tier's first switch. */
static inline int32_t fc_fabric_first_switch(const FcFabric *fabric, FcTier tier)
{
    return (tier > FC_TIER_LEAVES ? fabric->switches.leaves : 0) +
           (tier > FC_TIER_SPINES ? fabric->switches.spines : 0);
}

/* A port of the switch with that number. */
FcCableEnd fc_fabric_cable_end(const FcFabric *fabric, int32_t number, int32_t port);

/* The NIC's cable as it was laid: faults remove none. */
static inline FcNicAttachment fc_fabric_attachment(const FcFabric *fabric, FcPort port, int32_t plane)
{
    return fabric->family->attach(fabric, port, plane);
}

/* Whether the NIC has a cable, to a switch that is up, in any plane. */
bool fc_fabric_is_attached(const FcFabric *fabric, FcPort port);

/* A NIC without a cable counts as being where its node's next one is. */
static inline FcLeafPort fc_fabric_leaf_port(const FcFabric *fabric, FcPort port, int32_t plane)
{
    return fabric->family->locate(fabric, port, plane);
}

/* Adds the route's links and returns the switches that it crosses, or adds nothing and returns 0. */
static inline int32_t fc_fabric_route(const FcFabric *fabric, const FcFabricQuery *query, FcLinkList *links)
{
    return fabric->family->route(fabric, query, links);
}

/* Appends an FcNextHop for each cable that a route may take from the switch `at` towards `leaf`. There are none
 * if it is that leaf, or if no path is left. */
static inline void fc_fabric_next_hops(const FcFabric *fabric, int32_t at, int32_t leaf, GArray *hops)
{
    fabric->family->next_hops(fabric, at, leaf, hops);
}

/* Calls `visit` for each cable between two switches, broken or not, in the order of their lower switches. */
static inline void fc_fabric_visit_cables(const FcFabric *fabric, FcCableVisitor visit, void *data)
{
    fabric->family->visit_cables(fabric, visit, data);
}

static inline FcLinkTier fc_fabric_link_tier(const FcFabric *fabric, int32_t link)
{
    return fabric->family->link_tier(fabric, link);
}

/* Such as "leaf 3 uplink 0, up". */
static inline char *fc_fabric_link_name(const FcFabric *fabric, int32_t link)
{
    return fabric->family->link_name(fabric, link);
}

/* Its own name, or else one like "leaf 3". `owner` counts within the tier. */
char *fc_fabric_switch_name(const FcFabric *fabric, FcTier tier, int32_t owner);

/* What ECMP hashes for one queue pair. */
static inline uint64_t fc_fabric_hash(const FcFabricQuery *query, int32_t plane, int32_t qp)
{
    const uint64_t ends = fc_mix((uint64_t)query->from.node << 8 | (uint64_t)query->from.nic,
                                 (uint64_t)query->to.node << 8 | (uint64_t)query->to.nic);
    return fc_mix(fc_mix(ends, query->flow), (uint64_t)plane << 8 | (uint64_t)qp) >> 1;
}

/* Whether the same nodes would need more tiers of switches on one plane. */
bool fc_fabric_planes_save_a_tier(const FcFabric *fabric);
/* Warns if a tenth more or fewer nodes would take another number of tiers, but not of outgrowing one switch. */
void fc_fabric_warn_of_boundary(const FcFabric *fabric, FcWarnings *warnings);
