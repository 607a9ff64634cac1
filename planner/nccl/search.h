/* NCCL's channel search: the graphs that it would find on each island of a job. Those that the cluster's graph
 * file gives are taken from it. */
#pragma once

#include "schedules/graphs.h"

FcGraphs *fc_search_graphs(const FcJob *job);
void fc_graphs_free(FcGraphs *graphs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcGraphs, fc_graphs_free)
