/* A lower bound on the time of any schedule on a job's hardware. */
#pragma once

#include "schedules/schedule.h"
#include "topologies/job.h"

typedef struct {
    double launch_s;
    double hop_s;
    double s_per_byte; /* of a size as nccl-tests means it */
} FcLowerBound;

/* It counts what must pass the links of each GPU and the NICs of each island, and takes the fabric as
 * unlimited. */
FcLowerBound fc_lower_bound_of(const FcJob *job, FcCollective collective);

static inline double fc_lower_bound_s(const FcLowerBound *bound, int64_t bytes)
{
    return bound->launch_s + (bytes > 0 ? MAX(bound->hop_s, bound->s_per_byte * (double)bytes) : 0);
}
