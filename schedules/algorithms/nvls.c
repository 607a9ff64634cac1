/* NVLS: NVSwitch reduces to the heads and multicasts from them. Between islands each rail reduces in the
 * network, so there it needs SHARP. */
#include "schedules/algorithm.h"
#include "schedules/algorithms/heads.h"
#include "schedules/islands.h"
#include "schedules/switch_reduction.h"

static const char *why_not(const FcGraphs *graphs, FcCollective collective)
{
    const FcJob *job = graphs->job;
    const char *reason = fc_why_no_nvls(graphs);
    if (!reason && job->island_count > 1 && !job->cluster->has_sharp)
        reason = "NVLS between nodes needs SHARP switches (--sharp, on InfiniBand), as NVLSTree does not";
    if (!reason && job->island_count > 1)
        reason = fc_why_no_sharp(graphs, FC_GRAPH_NVLS);
    if (!reason && collective != FC_ALLREDUCE &&
        fc_largest_island(job) > graphs->summaries[FC_GRAPH_NVLS].channels)
        reason = "NVLS gathers and scatters only among at most 32 GPUs a domain, each with its own NIC between "
                 "nodes";
    return reason;
}

static void build(const FcBuildArgs *args)
{
    fc_build_with_heads(
        args, &(FcHeadOptions){FC_GRAPH_NVLS, &fc_pattern_switch, FC_ROLE_STAGING, FC_ROLE_MULTIMEM, false});
}

const FcAlgorithm fc_algorithm_nvls = {
    .name = "nvls",
    .title = "NVLS",
    .collectives = FC_GATHERS_AND_REDUCES,
    .protocols = FC_BIT(FC_PROTOCOL_SIMPLE),
    .graph = FC_GRAPH_NVLS,
    .nccl_kind = FC_NCCL_COLLECTIVE,
    .nccl_number = 4,
    .first_release = 17,
    .why_not = why_not,
    .build = build,
    .search = {.tries_graph_multiples = true},
};
