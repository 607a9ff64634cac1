/* Which NCCL_* variables exist. */
#pragma once

#include "base/core.h"

/* NULL if NCCL or a program around it reads `name`, which starts with "NCCL_". Otherwise what to do about it.
 */
char *fc_why_not_a_variable(const char *name);
