/* The speeds of transfers that run at once. They share links max-min fairly by their bytes a second, so one
 * that its own links already hold below a fair share is not slowed further. */
#pragma once

#include "sim/replay/demand.h"

typedef struct FcContention FcContention;

/* A communicator has one transfer at a time, so a transfer is known by its communicator's number. */
FcContention *fc_contention_new(int32_t comm_count, int32_t link_count);
void fc_contention_free(FcContention *contention);

/* A transfer starts at full speed. `demand` must last until it is removed. */
void fc_contention_add(FcContention *contention, int32_t comm, const FcCallDemand *demand);
void fc_contention_remove(FcContention *contention, int32_t comm);

/* Whether some speed may have changed since the last update. */
bool fc_contention_is_stale(const FcContention *contention);

typedef struct {
    int32_t comm;
    double speed; /* 1 when nothing is in its way */
} FcTransferSpeed;

/* The speeds (FcTransferSpeed) that may have changed; valid until the next update. */
const GArray *fc_contention_update(FcContention *contention);
