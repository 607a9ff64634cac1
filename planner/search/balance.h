/* Graphs for uneven clusters. NCCL gives every island the same number of equal channels, one a NIC in turn, so
 * the slowest NIC sets the pace. Here each island assigns the channels to its NICs in proportion to their
 * rates. */
#pragma once

#include "schedules/graphs.h"

/* Returns NULL if balancing gains nothing. Free the result with fc_graphs_free. */
FcGraphs *fc_balance_graphs(const FcGraphs *found);
