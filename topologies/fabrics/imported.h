/* The graph of a fabric that was listed, not generated. It may have any shape. Switches are numbered tier by
 * tier, and within a tier by name. Private to the files that implement fabric.h, and those that list cables. */
#pragma once

#include "topologies/fabric.h"

typedef struct {
    const char *name;
    int32_t listed; /* its number in the listing */
    FcRung rung;
    int32_t pod;
    int32_t uplinks;
    int32_t first_hop; /* its hops end where the next switch's start */
} FcImportedSwitch;

typedef struct {
    int32_t ends[2]; /* the lower switch first */
    int32_t ports[2];
    int32_t uplink; /* as faults name it; FC_NONE between cores */
    int32_t listed; /* its number in the listing */
    double built_bytes_per_s;
    double rate_bytes_per_s; /* with faults applied */
} FcImportedCable;

/* The cables between two switches. The live ones come first. */
typedef struct {
    int32_t first_cable;
    int32_t cables;
    int32_t live_cables;
    double rate_bytes_per_s;
} FcTrunk;

typedef struct {
    int32_t trunk;
    int32_t far;
    int32_t way; /* 0 up, 1 down */
} FcHop;

typedef struct {
    int32_t owner; /* FC_NONE if the NIC has no cable */
    int32_t port;
    int32_t place;           /* among the switch's NICs */
    int32_t listed;          /* its cable's number in the listing */
    double rate_bytes_per_s; /* 0: the NIC's */
} FcPlug;

/* From one switch towards another. */
typedef struct {
    int32_t hops;           /* FC_NONE if there is no path */
    float rate_bytes_per_s; /* a bound on what its shortest paths carry together */
} FcReach;

struct FcImported {
    int32_t switch_count;
    FcImportedSwitch *switches; /* with one more, which ends the hops */
    GArray *cables;             /* FcImportedCable, by their ends */
    GArray *trunks;             /* FcTrunk */
    FcHop *hops;
    FcPlug *plugs;     /* [node][NIC] */
    FcReach **towards; /* [destination][switch]; each is found on first use, by any thread */
};

/* Fills in the fabric's graph, and what its design, shape and switch counts can say of it. */
bool fc_imported_build(FcFabric *fabric, const FcNetwork *network, const GArray *faults, FcWarnings *warnings,
                       GError **error);
void fc_imported_free(FcImported *graph);

/* Sets the listed switches' rungs from their distance to the adapters. */
void fc_network_find_rungs(const FcNetwork *network, FcRung *rungs);
/* The cables that a logical network stands for. */
FcNetwork *fc_network_expand(const FcNetwork *logical, const FcFabricDesign *design, GError **error);

void fc_imported_place_links(FcFabric *fabric, double efficiency, double *rates);
char *fc_imported_link_name(const FcFabric *fabric, int32_t link);
int32_t fc_imported_route(const FcFabric *fabric, const FcFabricQuery *query, FcLinkList *links);

static inline const FcPlug *fc_imported_plug(const FcFabric *fabric, FcPort port)
{
    return &fabric->imported->plugs[port.node * fabric->design.rails + port.nic];
}

static inline FcImportedCable *fc_imported_cable(const FcImported *graph, int32_t index)
{
    return &FC_ITEMS(graph->cables, FcImportedCable)[index];
}

static inline const FcTrunk *fc_imported_trunk(const FcImported *graph, int32_t index)
{
    return &FC_ITEMS(graph->trunks, FcTrunk)[index];
}

/* The number of a rung's first switch. */
static inline int32_t fc_imported_first(const FcFabric *fabric, FcRung rung)
{
    return (rung > FC_RUNG_LEAVES ? fabric->switches.leaves : 0) +
           (rung > FC_RUNG_SPINES ? fabric->switches.spines : 0);
}
