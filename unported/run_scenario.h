/* The cluster and job of one measured run: what the options describe, completed from the run's header. */
#pragma once

#include "study/scenario/open.h"
#include "validate/run.h"

/* Fails unless the job has the run's ranks. Sets `taken` to what the header supplied, written as options. */
bool fc_run_scenario_open(FcScenario *scenario, const FcRun *run, FcCollective collective,
                          const FcInvocation *invocation, char **taken, GError **error);
