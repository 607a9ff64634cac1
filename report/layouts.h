/* The layouts of a step, fastest first. */
#pragma once

#include "report/report.h"
#include "study/timing/layouts.h"

void fc_report_layouts(FcReport *report, const FcLayoutRanking *ranking);
