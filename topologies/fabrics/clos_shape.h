/* The counting rules: how many switches and cables a fabric of one to three tiers takes. */
#pragma once

#include "base/error.h"

typedef enum {
    FC_WIRING_RAIL,
    FC_WIRING_TOR,
    FC_WIRING_RAIL_ONLY,
} FcWiring;

typedef enum {
    FC_ROUTING_ADAPTIVE,
    FC_ROUTING_ECMP,
    FC_ROUTING_STATIC,
} FcRouting;

typedef enum {
    FC_RUNG_NODES,
    FC_RUNG_LEAVES,
    FC_RUNG_SPINES,
    FC_RUNG_CORES, /* and all that lies above */
} FcRung;

extern const char *const fc_rung_names[];
extern const char *const fc_wiring_names[];
extern const char *const fc_routing_names[];

typedef struct {
    int32_t wiring;  /* FcWiring */
    int32_t routing; /* FcRouting */
    int32_t nodes;
    int32_t reserved_nodes; /* that the fabric is built for, where that is more; else 0 */
    int32_t rails;          /* the most NICs on any node */
    int32_t radix;          /* at the NIC's rate */
    int32_t planes;
    int32_t pod_nodes; /* 0: as many as the tiers allow */
    double taper;
    double pod_taper;
    bool has_full_leaves; /* each rail has leaves of its own, and each leaf the uplinks of a full one */
} FcFabricDesign;

/* A fabric is several equal, separate networks: one a plane, or for rail-only one a plane and rail. All
 * counts here are for one network. Spine j of every pod, and the cores above them, form column j. A leaf's
 * uplink i goes to column i mod spines_per_pod; a spine's uplink i to its column's core i mod
 * cores_per_column. */
typedef struct {
    int32_t wiring; /* the design's, but FC_WIRING_TOR where one switch holds all rails */
    int32_t networks;
    int32_t rails;
    int32_t pod_nodes;
    int32_t pods;
    int32_t leaf_downlinks; /* of the fullest leaf */
    int32_t leaves_per_pod;
    int32_t leaves; /* the last pod may have fewer */
    int32_t leaf_uplinks;
    int32_t spines_per_pod;
    int32_t spine_uplinks;
    int32_t cores_per_column;
} FcFabricShape;

typedef struct {
    int32_t leaves;
    int32_t spines;
    int32_t cores;
} FcSwitchCount;

/* Where a NIC plugs in, within its network. */
typedef struct {
    int32_t network;
    int32_t pod;
    int32_t leaf;
    int32_t port;
} FcSocket;

/* Of a spine in a whole pod. Its uplinks take the ports after them. */
static inline int32_t fc_spine_downlinks(const FcFabricShape *shape)
{
    return shape->leaves_per_pod * (shape->leaf_uplinks / shape->spines_per_pod);
}

/* The ports that NICs take on the fullest leaf. */
static inline int32_t fc_shape_used_downlinks(const FcFabricShape *shape)
{
    return MIN(shape->leaf_downlinks, shape->pod_nodes * (shape->wiring == FC_WIRING_TOR ? shape->rails : 1));
}

FcFabricShape fc_fabric_shape(const FcFabricDesign *design, FcWarnings *warnings);
/* Totals over all networks. */
FcSwitchCount fc_fabric_switches(const FcFabricShape *shape);
bool fc_fabric_planes_save_a_tier(const FcFabricDesign *design);
/* Warns if a tenth more or fewer nodes would take another number of tiers, but not of outgrowing one switch. */
void fc_fabric_warn_of_boundary(const FcFabricDesign *design, FcWarnings *warnings);
FcSocket fc_shape_socket(const FcFabricDesign *design, const FcFabricShape *shape, int32_t node, int32_t nic,
                         int32_t plane);
