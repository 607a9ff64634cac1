/* NVLSTree: NVLS inside each island, and a double binary tree over each rail's heads. */
#include "schedules/algorithm.h"
#include "schedules/algorithms/heads.h"
#include "schedules/switch_reduction.h"

static const char *why_not(const FcGraphs *graphs, G_GNUC_UNUSED FcCollective collective)
{
    const char *reason = fc_why_no_nvls(graphs);
    return reason || graphs->job->island_count > 1
               ? reason
               : "NVLSTree needs two or more nodes joined by the network, as NVLS does not";
}

static void build(const FcBuildArgs *args)
{
    fc_build_with_heads(
        args, &(FcHeadOptions){FC_GRAPH_NVLS, &fc_pattern_switch, FC_ROLE_STAGING, FC_ROLE_MULTIMEM, true});
}

const FcAlgorithm fc_algorithm_nvls_tree = {
    .name = "nvlstree",
    .title = "NVLSTree",
    .collectives = FC_BIT(FC_ALLREDUCE),
    .protocols = FC_BIT(FC_PROTOCOL_SIMPLE),
    .graph = FC_GRAPH_NVLS,
    .nccl_kind = FC_NCCL_COLLECTIVE,
    .nccl_number = 5,
    .first_release = 18,
    .why_not = why_not,
    .build = build,
    .search = {.tries_graph_multiples = true},
};
