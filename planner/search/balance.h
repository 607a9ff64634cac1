/* Graphs for uneven clusters. NCCL gives every island the same number of equal channels, one a NIC in turn, so
 * the slowest NIC sets the pace. Here each island deals the channels to its NICs by what they can carry. */
#pragma once

#include "schedules/graphs.h"

/* NULL if that would change nothing. To be freed with fc_graphs_free. */
FcGraphs *fc_balance_graphs(const FcGraphs *found);
