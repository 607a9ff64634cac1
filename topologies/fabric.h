/* The network between NICs: its cables as links, with faults applied, and routes over them by arithmetic. */
#pragma once

#include "topologies/fabric_shape.h"
#include "topologies/fault.h"
#include "topologies/link_list.h"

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
    FcFabricShape shape;
    double cable_bytes_per_s;
    bool *is_leaf_down;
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

/* `cable_bytes_per_s` is a whole NIC's wire rate. `keeps_cables_apart`
 * switches off the bundling of columns, so that a test can show that it changes nothing. */
FcFabric *fc_fabric_new(const FcFabricDesign *design, double cable_bytes_per_s, const GArray *faults,
                        bool keeps_cables_apart, FcWarnings *warnings, GError **error);
void fc_fabric_free(FcFabric *fabric);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcFabric, fc_fabric_free)

/* Numbers the fabric's links from `first_link`, and stores their rates, times `efficiency`, in `rates`. */
void fc_fabric_place_links(FcFabric *fabric, int32_t first_link, double efficiency, double *rates);
char *fc_fabric_link_name(const FcFabric *fabric, int32_t link);

/* Whether the port's leaf is up in any plane. */
bool fc_fabric_is_attached(const FcFabric *fabric, FcPort port);

/* Adds the route's links and returns the switches that it crosses, or adds nothing and returns 0. */
int32_t fc_fabric_route(const FcFabric *fabric, const FcFabricQuery *query, FcLinkList *links);
