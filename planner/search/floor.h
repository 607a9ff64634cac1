/* A time that no schedule can beat on a job's hardware. */
#pragma once

#include "schedules/schedule.h"
#include "topologies/job.h"

typedef struct {
    double launch_s;
    double hop_s;
    double s_per_byte; /* of a size as nccl-tests means it */
} FcFloor;

/* It counts what must pass the links of each GPU and the NICs of each island, and takes the fabric as
 * unlimited. */
FcFloor fc_floor_of(const FcJob *job, FcCollective collective);

static inline double fc_floor_s(const FcFloor *floor, int64_t bytes)
{
    return floor->launch_s + (bytes > 0 ? MAX(floor->hop_s, floor->s_per_byte * (double)bytes) : 0);
}
