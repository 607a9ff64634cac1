#include "schedules/algorithms/two_level_alltoall.h"

#include "schedules/islands.h"

/* The greatest common divisor of the islands' sizes. */
static int32_t part_size(const FcJob *job)
{
    int32_t size = fc_job_island_size(job, 0);
    for (int32_t island = 1; island < job->island_count; island++) {
        for (int32_t other = fc_job_island_size(job, island); other > 0;) {
            const int32_t rest = size % other;
            size = other;
            other = rest;
        }
    }
    return size;
}

const char *fc_why_no_two_levels(const FcJob *job)
{
    if (job->island_count < 2 || fc_largest_island(job) < 2)
        return "Two-level all-to-all needs several nodes or domains, with several ranks in each";
    return part_size(job) > 1 ? NULL
                              : "Two-level all-to-all needs as many ranks in every node or domain, or counts "
                                "with a common factor";
}

/* `lane` has the ranks of all `groups`, one after another. Each member's peers share its thread block. */
static void add_phase(const FcLayout *layout, FcChannel *channel, FcLane lane, int32_t groups)
{
    lane.pattern = &fc_pattern_exchange;
    lane.operation = FC_ALLTOALL;
    lane.owners = lane.size;
    lane.blocks_per_owner = groups;
    lane.role = FC_ROLE_P2P;
    lane.thread_share = 1.0 / lane.size;
    for (int32_t group = 0; group < (layout->is_sample ? 1 : groups); group++) {
        for (lane.distance = 0; lane.distance < lane.size; lane.distance++)
            fc_channel_add(channel, group + lane.distance == 0 ? FC_NEXT_PHASE : FC_SAME_STAGE, lane);
        lane.ranks += lane.size;
        lane.nics = lane.nics ? lane.nics + lane.size : NULL;
    }
}

void fc_build_two_levels(const FcBuildArgs *args)
{
    FcLayout *layout = args->layout;
    const FcJob *job = args->job;
    const int32_t size = part_size(job);
    const int32_t islands = job->rank_count / size;
    const int32_t *by_island = fc_layout_keep(layout, FC_COPY(int32_t, job->island_ranks, job->rank_count));
    int32_t *by_rail = FC_LAYOUT_NEW(layout, int32_t, job->rank_count);
    for (int32_t i = 0; i < job->rank_count; i++)
        by_rail[i % size * islands + i / size] = by_island[i];
    layout->rail_count = size;
    for (int32_t turn = 0, turns = fc_nic_turns(job); turn < turns; turn++) {
        int8_t *nics = FC_LAYOUT_NEW(layout, int8_t, job->rank_count);
        for (int32_t i = 0; i < job->rank_count; i++)
            nics[i] = (int8_t)fc_job_own_nic(job, by_rail[i], turn);
        FcChannel *channel = fc_layout_add_channel(layout);
        add_phase(layout, channel,
                  (FcLane){.size = size, .ranks = by_island, .blocks = by_rail, .target = FC_BUFFER_PARTIAL},
                  islands);
        add_phase(layout, channel,
                  (FcLane){.size = islands,
                           .ranks = by_rail,
                           .nics = nics,
                           .blocks = by_island,
                           .source = FC_BUFFER_PARTIAL,
                           .target = FC_BUFFER_OUTPUT},
                  size);
    }
}
