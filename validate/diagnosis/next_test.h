/* The run that tells the leading suspects apart. */
#pragma once

#include "validate/diagnosis/curve.h"

/* Its command, and what each of the first `count` suspects would give; or NULL if no run tells the first from
 * another. */
char *fc_next_test(const FcJob *job, const FcSuspect *suspects, int32_t count);
