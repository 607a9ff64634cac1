/* What is wrong with a cluster as it was built, found by holding each part against its peers. */
#pragma once

#include "topologies/cluster.h"
#include "topologies/mend.h"

/* Replaces a listed cable, or adds one. A cable that leads nowhere removes it. */
typedef struct {
    int32_t listed; /* FC_NONE to add */
    FcListedCable cable;
} FcRecabling;

typedef struct {
    const char *cause; /* static: a kind of fault, "wrong-rail", "nvlink-fabric" or "uneven-uplinks" */
    char *where;
    char *evidence;
    const char *remedy; /* static */
    /* What undoes it. */
    GArray *mends;
    GArray *recablings;
    const FcXml *fault; /* one that the description declares, or NULL */
} FcTrouble;

/* Each FcTrouble, the declared faults included. */
GPtrArray *fc_cluster_troubles(const FcCluster *cluster, GError **error);

/* Undoes all of them but `kept`, which may be FC_NONE. `spec` is a copy of the cluster's. */
void fc_troubles_mend(const GPtrArray *troubles, int32_t kept, FcSpec *spec);

/* For the files that look. The first takes `where` over. */
FcTrouble *fc_troubles_add(GPtrArray *troubles, const char *cause, char *where, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
void fc_find_node_troubles(const FcCluster *cluster, GPtrArray *troubles);
void fc_find_cable_troubles(const FcCluster *cluster, GPtrArray *troubles);
