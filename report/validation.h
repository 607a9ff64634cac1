/* Measured times beside their predictions, as "validate" reports them. */
#pragma once

#include "report/report.h"
#include "validate/validation.h"

void fc_report_validation(FcReport *report, const FcValidation *validation);
