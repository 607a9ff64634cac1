/* The fitted parameters, and the errors before and after the fit, as "calibrate" reports them. */
#pragma once

#include "report/report.h"
#include "validate/calibration/answer.h"

/* `may_be_kept` is what fc_calibration_check says. `profile` is the path of --output, or NULL. */
void fc_report_calibration(FcReport *report, const FcCalibrationAnswer *answer, bool may_be_kept,
                           const char *profile);

/* The CSV has no place for the likely faults, so whoever asks for it is warned of them. */
void fc_report_likely_faults_as_warnings(FcReport *report, const FcCalibration *calibration);
