/* The cluster and job of one measured run: what the options describe, completed from the run's header. */
#pragma once

#include "study/scenario/open.h"
#include "validate/run.h"

/* The operands of a command that reads measurements are files, so --cluster names its cluster. This copy has
 * that as its operand, as fc_scenario_open expects. */
FcOptions fc_options_with_cluster_operand(const FcOptions *options);

/* Fails unless the job has the run's ranks. Sets `from_file` to what the header supplied, written as options.
 */
bool fc_run_scenario_open(FcScenario *scenario, const FcRun *run, FcCollective collective,
                          const FcOptions *options, char **from_file, FcWarnings *warnings, GError **error);
