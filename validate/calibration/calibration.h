/* Fits the model's parameters to a user's runs. docs/validation.md describes the method. */
#pragma once

#include "validate/calibration/parameters.h"

typedef struct {
    GArray *parameters; /* FcParameter, by name */
    int32_t points;
    double *before; /* log(predicted / measured) for each row of each sweep in turn */
    double *after;
    GPtrArray *suspicions; /* texts: each is a sign of a fault, and then the fit must not be kept */
} FcCalibration;

/* The sweeps must have been predicted. Parameters named in `held` stay as they are. `threads` is as in
 * fc_parallel_for. */
FcCalibration *fc_calibrate(const FcSweep *sweeps, int32_t count, const FcSettings *held, int32_t threads,
                            GError **error);
void fc_calibration_free(FcCalibration *calibration);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcCalibration, fc_calibration_free)

/* A profile of the fitted values. It also holds `base`, the parameters that they were fitted on top of. */
char *fc_calibration_profile(const FcCalibration *calibration, const FcSettings *base);
