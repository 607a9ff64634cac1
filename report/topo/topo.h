/* What "topo" reports. */
#pragma once

#include "report/report.h"
#include "study/topo/topo.h"

void fc_report_topo(FcReport *report, const FcTopoAnswer *answer);
