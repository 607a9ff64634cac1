/* NVLSTree: NVLS inside each island, and a double binary tree over each rail's heads. */
#include "schedules/algorithms/parts.h"

static const char *why_not(const FcGraphs *graphs, G_GNUC_UNUSED FcCollective collective)
{
    const char *reason = fc_why_no_nvls(graphs);
    return reason || graphs->job->island_count > 1
               ? reason
               : "NVLSTree needs two or more nodes joined by the network, as NVLS does not";
}

static void build(const FcBlueprint *blueprint)
{
    fc_build_with_heads(
        blueprint, &(FcHeadPlan){FC_GRAPH_NVLS, &fc_pattern_switch, FC_ROLE_STAGING, FC_ROLE_MULTIMEM, true});
}

const FcAlgorithm fc_algorithm_nvls_tree = {
    .title = "NVLSTree",
    .collectives = FC_BIT(FC_ALLREDUCE),
    .protocols = FC_BIT(FC_PROTOCOL_SIMPLE),
    .first_release = 18,
    .why_not = why_not,
    .build = build,
};
