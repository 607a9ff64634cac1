/* Every cable of a cluster's fabric, as it was designed or built: faults remove none. */
#pragma once

#include "topologies/cluster.h"

/* Switches are numbered as faults name them. A node's port is its NIC times the planes, plus the plane. */
typedef struct {
    FcRung rung;
    int32_t owner;
    int32_t port;
} FcCableEnd;

/* Only in an imported fabric can the upper end be on another rung than the next. */
typedef struct {
    FcCableEnd lower;
    FcCableEnd upper;
    int32_t uplink; /* as faults name it; FC_NONE from a node or a core */
    double rate_bytes_per_s;
} FcCable;

/* Calls `visit` for each cable, from the nodes upwards. */
void fc_cluster_visit_cables(const FcCluster *cluster, void (*visit)(const FcCable *cable, void *data),
                             void *data);
/* The same as a list (FcCable). */
GArray *fc_cluster_cables(const FcCluster *cluster);

int32_t fc_cluster_rung_size(const FcCluster *cluster, FcRung rung);
/* A node's or an imported switch's own name, or else one like "leaf 3". */
char *fc_cluster_owner_name(const FcCluster *cluster, FcRung rung, int32_t owner);
