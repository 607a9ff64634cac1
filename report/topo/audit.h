/* A cluster's defects, and its differences from its design. */
#pragma once

#include "report/report.h"
#include "study/topo/audit.h"

/* That there are none is only worth saying of a cluster that was read from inventories. */
void fc_report_defects(FcReport *report, const FcDefectList *defects, bool has_inventories);
/* Its table replaces the CSV. */
void fc_report_design_check(FcReport *report, const FcDesignCheck *check);
