/* A node's paths, laid out as `nvidia-smi topo -m` does. */
#pragma once

#include "report/report.h"
#include "study/topo/matrix.h"
#include "study/topo/summary.h"

/* Adds a field to the JSON, and replaces the text and the CSV. */
void fc_report_path_matrix(FcReport *report, const FcPathMatrix *matrix, const FcNodeTypeSummary *node);
