/* An island's graphs from and to NCCL graph XML. */
#pragma once

#include "schedules/graphs.h"

/* What the cluster's graph file says of that kind, or NULL. */
const FcGivenGraph *fc_given_graph(const FcCluster *cluster, FcGraphKind kind);
/* Fills the graph, whose size and room are set, and returns whether the file gives it. */
bool fc_take_given_graph(const FcJob *job, int32_t island, FcGraphKind kind, FcIslandGraph *graph);

/* The text for NCCL_GRAPH_FILE. Fails if the islands need different files. */
char *fc_export_graph(const FcGraphs *graphs, GError **error);
