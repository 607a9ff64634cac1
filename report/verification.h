/* What "verify" reports. */
#pragma once

#include "report/report.h"
#include "study/verification.h"

void fc_report_verification(FcReport *report, const FcVerification *verification);
