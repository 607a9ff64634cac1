#include "schedules/algorithms/heads.h"

#include "schedules/algorithms/double_tree.h"

typedef struct {
    const FcBuildArgs *args;
    const FcHeadOptions *plan;
    int32_t heads;
    int32_t *members;    /* island by island in visiting order, each with its heads first */
    int32_t *rail_ranks; /* [head][island] */
    int8_t *rail_nics;
} Heads;

static void list_members(Heads *heads)
{
    const FcBuildArgs *args = heads->args;
    const int32_t islands = args->job->island_count;
    g_autofree bool *is_head = FC_NEW(bool, args->job->rank_count);
    int32_t *next = heads->members;
    for (int32_t i = 0; i < islands; i++) {
        const FcIslandGraph *graph = fc_graphs_of(args->graphs, args->islands[i], heads->plan->kind);
        const int32_t *ranks = fc_job_island(args->job, args->islands[i]);
        for (int32_t head = 0; head < heads->heads; head++) {
            const int32_t rank = ranks[fc_graph_order(graph, head)[0]];
            *next++ = heads->rail_ranks[head * islands + i] = rank;
            heads->rail_nics[head * islands + i] = graph->nics[head][0];
            is_head[rank] = true;
        }
        for (int32_t member = 0; member < graph->size; member++)
            if (!is_head[ranks[member]])
                *next++ = ranks[member];
    }
}

static void add_island_stage(const Heads *heads, FcChannel *channel, FcLane lane)
{
    const FcBuildArgs *args = heads->args;
    lane.pattern = heads->plan->pattern;
    lane.ranks = heads->members;
    lane.role = heads->plan->member_role;
    lane.owners = heads->heads;
    if (args->layout->collective != FC_ALLREDUCE) {
        lane.blocks = heads->rail_ranks;
        lane.blocks_per_owner = args->job->island_count;
    }
    for (int32_t i = 0; i < args->job->island_count; i++) {
        lane.size = fc_job_island_size(args->job, args->islands[i]);
        fc_channel_add(channel, i == 0 ? FC_NEXT_STAGE : FC_SAME_STAGE, lane);
        lane.ranks += lane.size;
    }
}

/* With SHARP a head's threads pass data to the NIC within their own step, so this stage costs them nothing. */
static void add_rail_stage(const Heads *heads, FcChannel *channel, const FcTreeShape *tree, FcBuffer source,
                           FcBuffer target)
{
    const int32_t islands = heads->args->job->island_count;
    FcLane lane = {
        .pattern = tree ? &fc_pattern_tree : &fc_pattern_switch,
        .operation = heads->args->layout->collective,
        .size = islands,
        .source = source,
        .target = target,
        .role = tree ? FC_ROLE_TREE : FC_ROLE_FREE,
        .owner_role = tree ? FC_ROLE_ROOT : FC_ROLE_FREE,
        .shape = tree,
    };
    for (int32_t head = 0; head < heads->heads; head++) {
        lane.ranks = heads->rail_ranks + (ptrdiff_t)head * islands;
        lane.nics = heads->rail_nics + (ptrdiff_t)head * islands;
        if (lane.operation == FC_ALLREDUCE) {
            lane.part = head;
            lane.parts = heads->heads;
        } else {
            lane.owners = islands;
            lane.blocks = lane.ranks;
        }
        fc_channel_add(channel, head == 0 ? FC_NEXT_STAGE : FC_SAME_STAGE, lane);
    }
}

static const FcTreeShape *rail_tree(const FcBuildArgs *args, bool is_second)
{
    const int32_t islands = args->job->island_count;
    int32_t *parents = FC_LAYOUT_NEW(args->layout, int32_t, islands);
    for (int32_t i = 0; i < islands; i++)
        parents[i] = fc_double_tree_link(islands, i, is_second).parent;
    return fc_tree_shape_new(args->layout, parents, islands);
}

static void add_channel(const Heads *heads, const FcTreeShape *tree)
{
    FcLayout *layout = heads->args->layout;
    FcChannel *channel = fc_layout_add_channel(layout);
    const bool reduces = layout->collective != FC_ALLGATHER;
    const bool gathers = layout->collective != FC_REDUCESCATTER;
    const bool has_rails = heads->args->job->island_count > 1;
    /* With nothing between them, a head's load and store are one step; in a tree, they are the tree's. */
    const FcRole load_role = tree ? FC_ROLE_FREE : heads->plan->head_role;
    const FcRole store_role = reduces && !has_rails ? FC_ROLE_FREE : load_role;
    FcBuffer data = FC_BUFFER_INPUT;
    if (reduces) {
        data = gathers || has_rails ? FC_BUFFER_PARTIAL : FC_BUFFER_OUTPUT;
        add_island_stage(heads, channel,
                         (FcLane){.operation = FC_REDUCESCATTER, .target = data, .owner_role = load_role});
    }
    if (has_rails) {
        add_rail_stage(heads, channel, tree, data, gathers ? FC_BUFFER_RESULT : FC_BUFFER_OUTPUT);
        data = FC_BUFFER_RESULT;
    }
    if (gathers)
        add_island_stage(heads, channel,
                         (FcLane){.operation = FC_ALLGATHER,
                                  .source = data,
                                  .target = FC_BUFFER_OUTPUT,
                                  .owner_role = store_role});
}

void fc_build_with_heads(const FcBuildArgs *args, const FcHeadOptions *plan)
{
    FcLayout *layout = args->layout;
    const int32_t count = args->graphs->summaries[plan->kind].channels;
    Heads heads = {args,
                   plan,
                   count,
                   FC_LAYOUT_NEW(layout, int32_t, layout->rank_count),
                   FC_LAYOUT_NEW(layout, int32_t, count * args->job->island_count),
                   FC_LAYOUT_NEW(layout, int8_t, count * args->job->island_count)};
    list_members(&heads);
    add_channel(&heads, plan->uses_trees ? rail_tree(args, false) : NULL);
    if (plan->uses_trees)
        add_channel(&heads, rail_tree(args, true));
}
