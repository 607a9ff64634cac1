/* What "compare" and "size" report. */
#pragma once

#include "report/report.h"
#include "study/compare.h"
#include "study/size.h"

void fc_report_comparison(FcReport *report, const FcComparison *comparison);
void fc_report_fabric_choice(FcReport *report, const FcFabricChoice *choice);
