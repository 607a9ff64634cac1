/* A table of GPUs for each kind of node. */
#pragma once

#include "report/report.h"
#include "study/topo/summary.h"

/* `types` holds FcNodeTypeSummary. The CSV has them all in one table. */
void fc_report_node_types(FcReport *report, const FcCluster *cluster, const GArray *types);
