/* What "diagnose" read, and its findings. */
#pragma once

#include "report/report.h"
#include "validate/diagnosis/diagnosis.h"

void fc_report_diagnosis(FcReport *report, const FcDiagnosis *diagnosis);
