/* CollNetChain: reduce along each island's chain, all-reduce its first GPUs in the network, and return. */
#include "schedules/algorithms/parts.h"

static const char *why_not(const FcGraphs *graphs, G_GNUC_UNUSED FcCollective collective)
{
    return fc_why_no_sharp(graphs, FC_GRAPH_CHAIN);
}

/* `chains` holds the shape for each island size. */
static void add_chains(const FcBlueprint *blueprint, FcChannel *channel, const FcTreeShape *const *chains,
                       FcLane lane)
{
    lane.pattern = &fc_pattern_tree;
    lane.role = FC_ROLE_TREE;
    for (int32_t i = 0; i < blueprint->job->island_count; i++) {
        lane.size = fc_job_island_size(blueprint->job, blueprint->islands[i]);
        lane.shape = chains[lane.size];
        fc_channel_add(channel, i == 0 ? FC_NEXT_STAGE : FC_SAME_STAGE, lane);
        lane.ranks += lane.size;
    }
}

static void add_channel(const FcBlueprint *blueprint, int32_t index, const FcTreeShape *const *chains)
{
    FcLayout *layout = blueprint->layout;
    const int32_t islands = blueprint->job->island_count;
    int32_t *ranks = FC_LAYOUT_NEW(layout, int32_t, layout->rank_count);
    int32_t *firsts = FC_LAYOUT_NEW(layout, int32_t, islands);
    int8_t *first_nics = FC_LAYOUT_NEW(layout, int8_t, islands);
    g_autofree int8_t *nics = FC_NEW(int8_t, layout->rank_count);
    for (int32_t i = 0, place = 0; i < islands; i++) {
        fc_string_island(blueprint, blueprint->islands[i], FC_GRAPH_CHAIN, index, ranks + place, nics + place);
        firsts[i] = ranks[place];
        first_nics[i] = nics[place];
        place += fc_job_island_size(blueprint->job, blueprint->islands[i]);
    }
    FcChannel *channel = fc_layout_add_channel(layout);
    add_chains(blueprint, channel, chains,
               (FcLane){.operation = FC_REDUCE, .ranks = ranks, .target = FC_BUFFER_PARTIAL});
    fc_channel_add(channel, FC_NEXT_STAGE,
                   (FcLane){.pattern = &fc_pattern_switch,
                            .operation = FC_ALLREDUCE,
                            .size = islands,
                            .ranks = firsts,
                            .nics = first_nics,
                            .source = FC_BUFFER_PARTIAL,
                            .target = FC_BUFFER_RESULT,
                            .role = FC_ROLE_FREE});
    add_chains(
        blueprint, channel, chains,
        (FcLane){
            .operation = FC_BROADCAST, .ranks = ranks, .source = FC_BUFFER_RESULT, .target = FC_BUFFER_OUTPUT});
}

static void build(const FcBlueprint *blueprint)
{
    const int32_t largest = fc_largest_island(blueprint->job);
    g_autofree const FcTreeShape **chains = FC_NEW(const FcTreeShape *, largest + 1);
    for (int32_t size = 1; size <= largest; size++)
        chains[size] = fc_chain_shape_new(blueprint->layout, size, false);
    for (int32_t channel = 0; channel < blueprint->graphs->summaries[FC_GRAPH_CHAIN].channels; channel++)
        add_channel(blueprint, channel, chains);
}

const FcAlgorithm fc_algorithm_collnet_chain = {
    .title = "CollNetChain",
    .collectives = FC_BIT(FC_ALLREDUCE),
    .protocols = FC_BIT(FC_PROTOCOL_SIMPLE),
    .first_release = 14,
    .why_not = why_not,
    .build = build,
};
