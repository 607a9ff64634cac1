/* A trial is the collective that a question's options describe, as cases for the executor and a prediction for
 * each. */
#pragma once

#include "exec/execute.h"
#include "study/timing/collective.h"

/* What is predicted for one of a trial's cases. */
typedef struct {
    int64_t asked_bytes;
    const FcPlanner *planner;
    FcOutcome outcome; /* for the bytes that really move */
} FcForecast;

typedef struct {
    FcLaunchEnv launch;
    FcScenario scenario;
    FcRequest request;
    FcRunConfig config;
    GPtrArray *planners; /* one for each root */
    GArray *cases;       /* FcCase */
    GArray *forecasts;   /* FcForecast, by case */
    /* The rest is known once the ranks have opened their hardware. */
    FcRunDevice device;
    char *other_hardware; /* how it differs from the cluster's model, which leaves no prediction; or NULL */
} FcTrial;

/* Lists the cases and predicts each. It starts from {0}, and leaves a trial that is to be cleared even on
 * failure. */
bool fc_trial_open(FcTrial *trial, const FcOptions *options, FcWarnings *warnings, GError **error);
void fc_trial_clear(FcTrial *trial);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FcTrial, fc_trial_clear)
