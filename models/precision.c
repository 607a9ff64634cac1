#include "models/precision.h"

#include <stddef.h>

const char *const fc_precision_names[] = {"bf16", "fp8", "fp4", NULL};
