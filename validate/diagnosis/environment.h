/* The NCCL settings of a job, from its script, the output of `env`, a container's file or NCCL's own log. */
#pragma once

#include "validate/diagnosis/finding.h"

typedef struct {
    FcSettings *variables;
    FcWarnings *warnings; /* borrowed */
} FcEnvironment;

/* Keeps what the line sets, and drops what it unsets. Returns whether it is a line of a script
 * or an environment at all. */
bool fc_environment_read(FcEnvironment *environment, const char *line, FcOrigin origin);
