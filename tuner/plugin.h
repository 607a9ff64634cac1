/* What the plugin offers to `fabricast run`, beside NCCL's ABI. */
#pragma once

#include <stdatomic.h>

#define FC_TUNER_LIBRARY "libnccl-tuner-fabricast.so"
#define FC_TUNER_VARIABLE "FABRICAST_TUNER_FILE"
#define FC_TUNER_COUNTS "fc_tuner_counts"

/* Counts of the calls that NCCL has asked about in this process. NCCL does not report what it chose, so these
 * are how `run` knows that it measured the plan. */
typedef struct {
    atomic_ullong planned;
    atomic_ullong left_to_nccl;
} FcTunerCounts;
