/* How far each measured run is from its prediction. */
#pragma once

#include "study/timing/collective.h"
#include "validate/measured.h"

/* Where a measured time lies against the range of healthy clusters. */
typedef enum {
    FC_IN_RANGE,
    FC_SLOWER_THAN_RANGE,
    FC_FASTER_THAN_RANGE,
} FcRangeVerdict;

typedef struct {
    const FcRow *measured;
    FcCollectiveTime predicted;
    double error; /* the larger of the two times over the smaller, less one */
    FcRangeVerdict verdict;
} FcRowComparison;

typedef struct {
    FcErrors errors;
    int32_t rows;
    int32_t rows_in_range;
} FcAccuracy;

typedef struct {
    const FcPredictedRun *run;
    FcRowComparison *rows; /* in the run's order */
    FcAccuracy accuracy;
    FcBand worst_band; /* as fc_sweep_worst_band gives it */
} FcRunComparison;

typedef struct {
    FcMeasured measured;
    FcRunComparison *runs;
    int32_t run_count;   /* at least one */
    FcAccuracy accuracy; /* over the rows of all runs */
} FcValidation;

/* Starts from {0}, and leaves an answer that is to be cleared even on failure. */
bool fc_validate(FcValidation *validation, const FcOptions *options, FcWarnings *warnings, GError **error);
void fc_validation_clear(FcValidation *validation);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FcValidation, fc_validation_clear)

/* Reads --tolerance as a share. Leaves `tolerance` alone without it. */
bool fc_tolerance_read(const FcOptions *options, double *tolerance, GError **error);
/* Fails with FC_ERROR_CHECK if a run found wrong results, or the median error of a band is above `tolerance`.
 */
bool fc_validation_check(const FcValidation *validation, double tolerance, GError **error);
