/* Chooses the job on which the cost of each finding is simulated. */
#pragma once

#include "validate/measured.h"

/* It is the job of the largest run. Where no run shows the network that the evidence is about, it is the job
 * that the options describe, completed from the log; that one is opened into `own`, which the caller clears. */
bool fc_find_reference_job(FcYardstick *yardstick, FcScenario *own, const FcMeasured *measured,
                           const FcEvidence *evidence, const FcOptions *options, FcWarnings *warnings,
                           GError **error);
