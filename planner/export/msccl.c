#include "planner/export/msccl.h"

#include <math.h>

#include "planner/nccl/choice.h"
#include "schedules/msccl/msccl.h"

static double min_capacity_bytes(const FcJob *job)
{
    double smallest = INFINITY;
    for (int32_t rank = 0; rank < job->rank_count; rank++) {
        const FcGpuModel *gpu = fc_job_gpu(job, rank)->model;
        smallest = gpu->capacity_bytes > 0 ? MIN(smallest, gpu->capacity_bytes - gpu->context_bytes) : smallest;
    }
    return smallest;
}

static int64_t padded_bytes(const FcPlanner *planner, const FcSchedule *schedule)
{
    return schedule->block_bytes * fc_collective_blocks(planner->collective, planner->job->rank_count);
}

/* MSCCL needs a count of elements that the file's chunks divide, and judges LL128 by NCCL's rings. */
bool fc_msccl_would_use(const FcPlanner *planner, const FcOutcome *outcome)
{
    const FcSchedule *schedule = &outcome->schedule;
    const int64_t floats = padded_bytes(planner, schedule) / (int64_t)sizeof(float);
    return floats % fc_msccl_chunks_per_loop(schedule->layout, schedule->channels) == 0 &&
           (schedule->protocol != FC_PROTOCOL_LL128 ||
            fc_nccl_enables_ll128(&planner->sizing.communicator, FC_RING));
}

bool fc_msccl_check_collective(FcCollective collective, GError **error)
{
    return !fc_collective_has_root(collective) ||
           fc_fail(error,
                   "MSCCL would use the file for every %s whatever its root, and give wrong results for all "
                   "roots but one; use --emit tuner",
                   fc_collective_names[collective]);
}

char *fc_export_msccl(const FcPlanner *planner, const FcOutcome *outcome, int64_t min_bytes,
                      bool is_out_of_place, GError **error)
{
    const FcMscclTarget target = {.sm_count = fc_job_min_sm_count(planner->job),
                                  .memory_bytes = min_capacity_bytes(planner->job),
                                  .min_bytes = min_bytes,
                                  .max_bytes = MAX(outcome->bytes, padded_bytes(planner, &outcome->schedule)),
                                  .is_out_of_place = is_out_of_place};
    return fc_msccl_text(&outcome->schedule, &target, error);
}
