/* The first lines of "topo": the inventories, totals, fabric, faults, job, settings and NCCL's graphs. */
#pragma once

#include "report/report.h"
#include "study/topo/summary.h"

void fc_report_cluster_summary(FcReport *report, const FcScenario *scenario, const FcClusterSummary *summary);
