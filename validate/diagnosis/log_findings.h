/* What a job's log shows to be wrong. NCCL connects on first use, so a missing line proves nothing. */
#pragma once

#include "validate/diagnosis/log.h"

/* Adds what it shows to be wrong. Returns a bit for each kind of fault that it rules out. */
uint32_t fc_setup_log_judge(const FcSetupLog *log, const FcYardstick *yardstick, GPtrArray *findings);
