/* Vectorised reductions on the CPU. */
#pragma once

#include "exec/elements.h"

/* `result` may be `one` or `other`, but must not overlap them otherwise. */
void fc_reduce(FcElement element, FcOperator operation, void *result, const void *one, const void *other,
               int64_t bytes);
