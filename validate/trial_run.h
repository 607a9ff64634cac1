/* Runs a trial, and sets each measurement beside its prediction. */
#pragma once

#include "validate/trial.h"

/* One measured case. */
typedef struct {
    const FcCase *item;
    const FcMeasurement *measurement;
    bool is_last;
    int64_t asked_bytes;
    int64_t moved_bytes;
    int64_t element_count; /* of one block */
    double algbw_bytes_per_s[FC_PLACE_COUNT];
    double busbw_bytes_per_s[FC_PLACE_COUNT];
    FcProtocol protocol; /* that the device really used */
    bool has_prediction; /* whether the times of `predicted` apply to what ran */
    FcCollectiveTime predicted;
} FcTrialRow;

/* Only the first process of a job is told anything. Returning false ends the trial. */
typedef struct {
    bool (*started)(void *data, const FcTrial *trial, const FcPeerInfo *peers, GError **error);
    bool (*measured)(void *data, const FcTrial *trial, const FcTrialRow *row, GError **error);
    void (*abandon)(const GError *failure); /* as in FcObserver */
    void *data;
} FcTrialListener;

/* Fails with FC_ERROR_CHECK if a result is wrong. */
bool fc_trial_run(FcTrial *trial, const FcOptions *options, const FcTrialListener *listener,
                  FcWarnings *warnings, GError **error);
