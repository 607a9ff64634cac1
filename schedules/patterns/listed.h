/* The data of the `listed` pattern: workers whose steps are written down, and repeated in every loop. Steps
 * address runs of blocks, and may wait for a step of another worker on their rank. */
#pragma once

#include "schedules/pattern.h"

typedef struct {
    int32_t line;  /* in the listing's file */
    int32_t count; /* of blocks; 0 if it only waits */
    int32_t in_count;
    int32_t out_count;
    FcOperand ins[2];
    FcOperand outs[2];
    int32_t after_worker; /* or -1 */
    int32_t after_step;
} FcListedStep;

typedef struct {
    int32_t rank;
    int32_t channel;
    int32_t sender; /* workers, or -1 */
    int32_t receiver;
    int64_t sent_blocks; /* in a loop */
    int32_t step_count;  /* at least one */
    FcListedStep *steps;
} FcListedWorker;

/* The workers of one rank are consecutive. */
struct FcListing {
    const char *file;
    int32_t worker_count;
    FcListedWorker *workers;
};
