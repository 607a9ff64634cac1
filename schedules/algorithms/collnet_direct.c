/* CollNetDirect: GPUs send straight to their island's heads, and each rail reduces in the network. */
#include "schedules/algorithm.h"
#include "schedules/algorithms/heads.h"
#include "schedules/islands.h"
#include "schedules/switch_reduction.h"

static const char *why_not(const FcGraphs *graphs, FcCollective collective)
{
    const FcJob *job = graphs->job;
    for (int32_t rank = 0; rank < job->rank_count && job->cluster->has_sharp; rank++)
        if (fc_job_gpu(job, rank)->switch_links == 0)
            return "CollNetDirect needs every GPU to be on an NVSwitch";
    const char *reason = fc_why_no_sharp(graphs, FC_GRAPH_DIRECT);
    if (!reason && collective != FC_ALLREDUCE &&
        fc_largest_island(graphs->job) > graphs->summaries[FC_GRAPH_DIRECT].channels)
        reason = "CollNetDirect gathers and scatters only where every GPU has its own NIC";
    return reason;
}

static void build(const FcBuildArgs *args)
{
    fc_build_with_heads(
        args, &(FcHeadOptions){FC_GRAPH_DIRECT, &fc_pattern_direct, FC_ROLE_BLOCK, FC_ROLE_HALF, false});
}

const FcAlgorithm fc_algorithm_collnet_direct = {
    .name = "collnetdirect",
    .title = "CollNetDirect",
    .collectives = FC_GATHERS_AND_REDUCES,
    .protocols = FC_BIT(FC_PROTOCOL_SIMPLE),
    .graph = FC_GRAPH_DIRECT,
    .nccl_kind = FC_NCCL_COLLECTIVE,
    .nccl_number = 2,
    .why_not = why_not,
    .build = build,
    .search = {.tries_graph_multiples = true},
};
