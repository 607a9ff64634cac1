/* Fits the model to the runs in a question's files, and says whether the fit may be kept. */
#pragma once

#include "validate/calibration/calibration.h"
#include "validate/measured.h"

typedef struct {
    FcMeasured measured;
    FcCalibration *calibration;
} FcCalibrationAnswer;

/* Starts from {0}, and leaves an answer that is to be cleared even on failure. */
bool fc_calibrate_to_files(FcCalibrationAnswer *answer, const FcOptions *options, FcWarnings *warnings,
                           GError **error);
void fc_calibration_answer_clear(FcCalibrationAnswer *answer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FcCalibrationAnswer, fc_calibration_answer_clear)

/* Fails with FC_ERROR_CHECK if a run found wrong results, or if a profile of the fit would hide a likely fault.
 */
bool fc_calibration_check(const FcCalibrationAnswer *answer, GError **error);
/* The profile also holds the parameters of --profile and --set, on top of which it was fitted. */
bool fc_calibration_write_profile(const char *path, const FcCalibrationAnswer *answer, GError **error);
