/* Independent tasks on several threads. */
#pragma once

#include "base/core.h"

typedef void (*FcTask)(int32_t index, void *context);

/* Runs task(0) to task(count - 1) on up to `threads` threads (0: one for each core), in the current context,
 * and waits for all. */
void fc_parallel_for(int32_t count, int32_t threads, FcTask task, void *context);
