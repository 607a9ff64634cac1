/* The network between NICs: its cables as links, with faults applied, and routes over them. A generated
 * one routes by arithmetic; an imported one (imported.h) by shortest paths. */
#pragma once

#include "topologies/fabrics/clos_shape.h"
#include "topologies/fault.h"
#include "topologies/link_list.h"
#include "topologies/network.h"

typedef struct FcImported FcImported;

/* The uplinks of one tier. Under adaptive routing, cables that always carry equal loads are one bundle;
 * otherwise each cable is a bundle of its own. A bundle is two links: up, then down. */
typedef struct {
    int32_t first_link;
    int32_t bundles;      /* on each switch; for adaptive spines, on each pod */
    int32_t owners;       /* such switches, or pods */
    double *cable_health; /* [switch][uplink]: its share of the full rate */
    double *capacity;     /* [owner][bundle], in healthy cables */
} FcTier;

typedef struct {
    FcFabricDesign design;
    FcFabricShape shape; /* of an imported fabric, only the usual counts, as of one network */
    FcSwitchCount switches;
    FcImported *imported; /* or NULL */
    double cable_bytes_per_s;
    bool *is_leaf_down;
    bool *is_leaf_worn; /* an uplink of its is slow or gone */
    bool *is_pod_worn;  /* so is one of a spine there, in any network */
    FcTier leaf_tier;
    FcTier spine_tier;
    /* Columns that a fault touches are a class each; the others share the last class. */
    int32_t classes;
    int32_t *class_of_column;
    int32_t *class_size;
    int32_t first_plane_link; /* NIC to leaf, one a plane, where there are several */
    int32_t first_link;
    int32_t link_count;
} FcFabric;

typedef struct {
    int32_t node;
    int32_t nic;
} FcPort;

typedef struct {
    FcPort from;
    FcPort to;
    uint64_t flow; /* tells this connection from others between the same ports */
    int32_t qps;
    bool is_tree;         /* pinned by `flow` alone, so that all members of a reduction tree agree */
    double weights[3][2]; /* by tier (plane link, leaf, spine), up and down; 0 leaves those links out */
} FcFabricQuery;

/* Without a `network` it is generated from the design. `cable_bytes_per_s` is a whole NIC's wire rate.
 * `keeps_cables_apart` switches off the bundling of columns, so that a test can show that it changes nothing.
 */
FcFabric *fc_fabric_new(const FcFabricDesign *design, const FcNetwork *network, double cable_bytes_per_s,
                        const GArray *faults, bool keeps_cables_apart, FcWarnings *warnings, GError **error);
void fc_fabric_free(FcFabric *fabric);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcFabric, fc_fabric_free)

/* Numbers the fabric's links from `first_link`, and stores their rates, times `efficiency`, in `rates`. */
void fc_fabric_place_links(FcFabric *fabric, int32_t first_link, double efficiency, double *rates);
char *fc_fabric_link_name(const FcFabric *fabric, int32_t link);

static inline bool fc_fabric_is_adaptive(const FcFabric *fabric)
{
    return fabric->design.routing == FC_ROUTING_ADAPTIVE;
}

/* Fails unless the fabric has the switch that the fault names. */
bool fc_fabric_check_fault(const FcFabric *fabric, const FcFault *fault, GError **error);

/* A NIC without a cable counts as being where its node's next one is. */
FcSocket fc_fabric_socket(const FcFabric *fabric, FcPort port, int32_t plane);
/* The rate of the port's cable, where the network lists one; else 0. */
double fc_fabric_plug_bytes_per_s(const FcFabric *fabric, FcPort port);
/* Whether the port has a cable, to a leaf that is up, in any plane. */
bool fc_fabric_is_attached(const FcFabric *fabric, FcPort port);

/* What ECMP hashes for one queue pair. */
uint64_t fc_fabric_hash(const FcFabricQuery *query, int32_t plane, int32_t qp);
/* Adds the route's links and returns the switches that it crosses, or adds nothing and returns 0. */
int32_t fc_fabric_route(const FcFabric *fabric, const FcFabricQuery *query, FcLinkList *links);
