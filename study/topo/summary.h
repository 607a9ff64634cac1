/* What a scenario consists of, in totals and by kind of node. */
#pragma once

#include "schedules/graphs.h"
#include "topologies/scenario.h"

/* One GPU of a kind of node, with the NIC that it sends through. */
typedef struct {
    int32_t cpu;
    double nvlink_bytes_per_s; /* the wire rate of the links that work */
    double pcie_bytes_per_s;
    double pcie_planning_bytes_per_s; /* as NCCL's graph search counts it */
    int32_t nic;                      /* or FC_NONE */
    bool has_gpudirect;
} FcGpuSummary;

typedef struct {
    const FcNodeType *type;
    int32_t nodes;
    int32_t first_node;
    FcGpuSummary *gpus;
    int32_t *nic_cpus; /* by NIC */
} FcNodeTypeSummary;

/* The scale-up domains of one size. */
typedef struct {
    int32_t gpus;
    int32_t count;
} FcDomainSize;

/* A graph that NCCL's search finds for the job, as NCCL would log it. */
typedef struct {
    FcGraphKind kind;
    FcGraphSummary summary;
    bool is_given; /* by a graph file */
} FcFoundGraph;

typedef struct {
    int32_t gpus;
    int32_t nics; /* only those that the description lists */
    int32_t cpus;
    int32_t tiers;          /* of switches; 0 without a fabric */
    GArray *node_types;     /* FcNodeTypeSummary */
    GArray *domain_sizes;   /* FcDomainSize */
    GArray *graphs;         /* FcFoundGraph */
    FcSettings *settings;   /* the options that nothing else here shows, and NCCL's variables */
    GPtrArray *assumptions; /* the texts of the warnings that tell of one */
} FcClusterSummary;

/* `warnings` are those that opening the scenario raised. The summary points into the scenario. */
FcClusterSummary fc_cluster_summary(const FcScenario *scenario, const FcWarnings *warnings);
void fc_cluster_summary_clear(FcClusterSummary *summary);
