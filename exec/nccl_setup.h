/* Makes NCCL follow a run's recipes, through its environment variables and our tuner plugin. None of this needs
 * NCCL's headers, so it is part of the program and not of the NCCL module. */
#pragma once

#include "exec/runner.h"
#include "tuner/plugin.h"

typedef struct {
    int table; /* a descriptor; it starts as -1 */
    void *plugin;
    const FcTunerCounts *counts;
} FcNcclTuner;

/* Loads the plugin, writes a table row for each case, and sets the variables that describe the cluster. Call it
 * between two barriers, so that no rank reads the environment while it changes. */
bool fc_nccl_set_up(const FcRunner *runner, FcNcclTuner *tuner, GError **error);
void fc_nccl_tuner_clear(FcNcclTuner *tuner);

/* Whether NCCL will ask its tuner about the case. */
bool fc_nccl_is_tuned(const FcCase *test_case);
/* Fails unless NCCL has taken the plan's choice for every call, including at least one since `counts->planned`
 * was `planned_before`. */
bool fc_nccl_check_plan_followed(const FcRunner *runner, const FcNcclTuner *tuner, uint64_t planned_before,
                                 GError **error);
