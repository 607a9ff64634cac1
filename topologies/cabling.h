/* Every cable of a cluster's fabric, as it was designed: faults remove none. */
#pragma once

#include "topologies/cluster.h"

typedef enum {
    FC_RUNG_NODES,
    FC_RUNG_LEAVES,
    FC_RUNG_SPINES,
    FC_RUNG_CORES,
} FcRung;

/* Switches are numbered as faults name them. A node's port is its NIC times the planes, plus the plane. */
typedef struct {
    int32_t owner;
    int32_t port;
} FcCableEnd;

typedef struct {
    FcRung rung; /* of its lower end; the upper is on the next */
    FcCableEnd lower;
    FcCableEnd upper;
} FcCable;

/* Calls `visit` for each cable, from the nodes upwards. */
void fc_cluster_visit_cables(const FcCluster *cluster, void (*visit)(const FcCable *cable, void *data),
                             void *data);
