/* Hierarchical: reduce-scatter round by round from the innermost level out, and all-gather on the way back. A
 * tree or a network switch at the top does both at once. All-to-all is in two_level_alltoall.c. */
#include "schedules/algorithm.h"
#include "schedules/algorithms/double_tree.h"
#include "schedules/algorithms/hierarchy.h"
#include "schedules/algorithms/two_level_alltoall.h"
#include "schedules/islands.h"

/* A round as one channel runs it. */
typedef struct {
    const FcRound *round;
    int32_t slices;             /* that each unit holds before it */
    int32_t *ranks;             /* [slice][unit], each group's owners first */
    int8_t *nics;               /* likewise, or NULL inside the islands */
    const FcTreeShape **shapes; /* by group size */
} Stage;

typedef struct {
    const FcBuildArgs *args;
    int32_t count;
    Stage *stages;
    bool ends_in_allreduce; /* the last round is an all-reduce */
    int32_t turn;           /* channels take turns at NICs, and at being a tree's root */
    bool is_second_tree;
    int32_t block_count;
    int32_t *blocks; /* so ordered that each slice of each round is a run of them */
    FcChannel *channel;
} Builder;

static int32_t start_of(const FcRound *round, int32_t group)
{
    return g_array_index(round->starts, int32_t, group);
}

static int32_t groups_of(const FcRound *round)
{
    return FC_LEN(round->starts) - 1;
}

/* The unit that comes first in a group. Between islands it is the root of the channel's tree. */
static int32_t leader_of(const Builder *builder, const Stage *stage, int32_t size)
{
    if (stage->round->method != FC_METHOD_TREE)
        return 0;
    if (stage->round->level <= FC_LEVEL_DOMAIN)
        return stage == builder->stages ? builder->turn % size : builder->is_second_tree * (size - 1);
    return !builder->is_second_tree || size == 1 ? 0 : size % 2 == 0 || stage->round->is_chain ? size - 1 : 1;
}

/* Lists the first round's ranks with the heads of each island in front. */
static void put_heads_first(const FcBuildArgs *args, const FcRound *round, int32_t *ranks)
{
    for (int32_t group = 0; group < groups_of(round); group++) {
        int32_t *members = ranks + start_of(round, group);
        const int32_t island = args->job->ranks[members[0]].island;
        const FcIslandGraph *graph = fc_graphs_of(args->graphs, island, FC_GRAPH_NVLS);
        for (int32_t head = 0; head < round->owners; head++) {
            int32_t place = head;
            while (members[place] != fc_job_island(args->job, island)[fc_graph_order(graph, head)[0]])
                place++;
            const int32_t rank = members[place];
            members[place] = members[head];
            members[head] = rank;
        }
    }
}

/* Assigns the stage's slices to their owners, and returns the ranks of the next stage. */
static int32_t *assign_slices(const Builder *builder, const Stage *stage)
{
    const FcRound *round = stage->round;
    const int32_t groups = groups_of(round);
    int32_t *next = FC_LAYOUT_NEW(builder->args->layout, int32_t, stage->slices * round->owners * groups);
    for (int32_t slice = 0; slice < stage->slices; slice++)
        for (int32_t group = 0; group < groups; group++) {
            const int32_t *ranks =
                stage->ranks + (ptrdiff_t)slice * start_of(round, groups) + start_of(round, group);
            const int32_t leader =
                leader_of(builder, stage, start_of(round, group + 1) - start_of(round, group));
            for (int32_t owner = 0; owner < round->owners; owner++)
                next[(slice * round->owners + owner) * groups + group] = ranks[leader + owner];
        }
    return next;
}

static int8_t *choose_nics(const Builder *builder, const Stage *stage)
{
    const int32_t count = stage->slices * start_of(stage->round, groups_of(stage->round));
    int8_t *nics = FC_LAYOUT_NEW(builder->args->layout, int8_t, count);
    for (int32_t i = 0; i < count; i++)
        nics[i] = (int8_t)fc_job_own_nic(builder->args->job, stage->ranks[i], builder->turn);
    return nics;
}

/* Returns the rank that ends up with each slice. */
static int32_t *place_stages(Builder *builder, const FcHierarchy *hierarchy, const GArray *rounds)
{
    FcLayout *layout = builder->args->layout;
    int32_t *ranks = fc_layout_keep(layout, FC_COPY(int32_t, hierarchy->ranks, layout->rank_count));
    for (int32_t i = 0, slices = 1; i < builder->count; i++) {
        Stage *stage = &builder->stages[i];
        *stage = (Stage){&FC_ITEMS(rounds, FcRound)[i], slices, ranks, NULL, NULL};
        if (stage->round->uses_heads)
            put_heads_first(builder->args, stage->round, ranks);
        if (stage->round->level > FC_LEVEL_DOMAIN)
            stage->nics = choose_nics(builder, stage);
        if (stage->round->method == FC_METHOD_TREE)
            stage->shapes =
                FC_LAYOUT_NEW(layout, const FcTreeShape *, start_of(stage->round, groups_of(stage->round)) + 1);
        builder->block_count = slices;
        if (builder->ends_in_allreduce && i + 1 == builder->count)
            break;
        ranks = assign_slices(builder, stage);
        builder->block_count = slices *= stage->round->owners;
    }
    return ranks;
}

/* Inside an island a tree is turned until its root is the leader; between them it is one of the double tree. */
static const FcTreeShape *tree_of(const Builder *builder, const Stage *stage, int32_t size)
{
    if (stage->shapes[size])
        return stage->shapes[size];
    FcLayout *layout = builder->args->layout;
    const int32_t leader = leader_of(builder, stage, size);
    const bool is_turned = stage->round->level <= FC_LEVEL_DOMAIN || stage->round->is_chain;
    int32_t *parents = FC_LAYOUT_NEW(layout, int32_t, size);
    for (int32_t member = 0; member < size; member++) {
        const int32_t place = is_turned ? (member + size - leader) % size : member;
        const int32_t parent =
            stage->round->is_chain
                ? place - 1
                : fc_double_tree_link(size, place, builder->is_second_tree && !is_turned).parent;
        parents[member] = is_turned && parent >= 0 ? (parent + leader) % size : parent;
    }
    return stage->shapes[size] = fc_tree_shape_new(layout, parents, size);
}

static FcLane lane_of(const Stage *stage, FcCollective operation)
{
    switch (stage->round->method) {
    case FC_METHOD_RING:
        return (FcLane){&fc_pattern_ring, operation, .role = FC_ROLE_BLOCK};
    case FC_METHOD_DIRECT:
        return (FcLane){&fc_pattern_direct, operation, .role = FC_ROLE_HALF, .owner_role = FC_ROLE_HALF};
    case FC_METHOD_SWITCH:
        return stage->nics
                   ? (FcLane){&fc_pattern_switch, operation, .role = FC_ROLE_HALF, .owner_role = FC_ROLE_HALF}
                   : (FcLane){&fc_pattern_switch, operation, .role = FC_ROLE_STAGING,
                              .owner_role = FC_ROLE_MULTIMEM};
    default:
        if (operation == FC_ALLREDUCE)
            return (FcLane){&fc_pattern_tree, operation, .role = FC_ROLE_TREE, .owner_role = FC_ROLE_ROOT};
        return (FcLane){&fc_pattern_tree, operation == FC_ALLGATHER ? FC_BROADCAST : FC_REDUCE,
                        .role = FC_ROLE_BLOCK};
    }
}

/* NVLS has the warps that NCCL gives it. Any other stage works on this much of the data, and needs threads to
 * match. */
static double thread_demand(const Stage *stage)
{
    return stage->round->method == FC_METHOD_SWITCH && !stage->nics ? 0 : 1.0 / stage->slices;
}

/* The stages of a phase share a thread block. Each is counted for every way that the phase takes it. */
static double thread_share(const Builder *builder, const Stage *stage, FcCollective operation)
{
    if (stage->round->stands_alone || thread_demand(stage) == 0)
        return 1;
    const Stage *end = builder->stages + builder->count;
    const Stage *other = stage;
    while (other > builder->stages && !other[-1].round->stands_alone)
        other--;
    double demand = 0;
    for (; other < end && !other->round->stands_alone; other++)
        demand += thread_demand(other);
    const bool goes_both_ways = other == end && builder->args->layout->collective == FC_ALLREDUCE;
    return thread_demand(stage) * (operation == FC_ALLREDUCE ? 2 : 1) / (demand * (goes_both_ways ? 2 : 1));
}

/* `before` is the stage added last, or NULL. A sample has only the first group's first slice. */
static void add_stage(const Builder *builder, const Stage *stage, const Stage *before, FcCollective operation,
                      FcBuffer source, FcBuffer target)
{
    const FcRound *round = stage->round;
    const bool is_sample = builder->args->layout->is_sample;
    const int32_t span = builder->block_count / stage->slices;
    FcSequence sequence =
        round->stands_alone || (before && before->round->stands_alone) ? FC_NEXT_PHASE : FC_NEXT_STAGE;
    FcLane lane = lane_of(stage, operation);
    lane.source = source;
    lane.target = target;
    lane.owners = operation == FC_ALLREDUCE ? 1 : round->owners;
    lane.blocks_per_owner = span / lane.owners;
    lane.thread_share = thread_share(builder, stage, operation);
    for (int32_t slice = 0; slice < (is_sample ? 1 : stage->slices); slice++) {
        for (int32_t group = 0; group < groups_of(round); group++) {
            const ptrdiff_t first =
                (ptrdiff_t)slice * start_of(round, groups_of(round)) + start_of(round, group);
            lane.size = start_of(round, group + 1) - start_of(round, group);
            if (lane.size == 1 && source == target)
                continue;
            lane.ranks = stage->ranks + first;
            lane.nics = stage->nics ? stage->nics + first : NULL;
            lane.blocks = builder->blocks + (ptrdiff_t)slice * span;
            lane.shape = stage->shapes ? tree_of(builder, stage, lane.size) : NULL;
            fc_channel_add(builder->channel, sequence, lane);
            sequence = FC_SAME_STAGE;
            if (is_sample)
                break;
        }
    }
}

/* NVSwitch multicasts to the owners too, so what it is given must lie outside the output. */
static void add_stages(const Builder *builder)
{
    g_assert(builder->count > 0);
    const FcCollective collective = builder->args->layout->collective;
    const Stage *first = builder->stages;
    const Stage *last = first + builder->count - 1;
    const Stage *before = NULL;
    const FcBuffer gathered =
        first->round->method == FC_METHOD_SWITCH && !first->nics ? FC_BUFFER_RESULT : FC_BUFFER_OUTPUT;
    FcBuffer data = FC_BUFFER_INPUT;
    for (const Stage *stage = first; collective != FC_ALLGATHER && stage <= last; before = stage++) {
        const FcBuffer target = stage < last                 ? FC_BUFFER_PARTIAL
                                : collective == FC_ALLREDUCE ? gathered
                                                             : FC_BUFFER_OUTPUT;
        add_stage(builder, stage, before,
                  stage == last && builder->ends_in_allreduce ? FC_ALLREDUCE : FC_REDUCESCATTER, data, target);
        data = target;
    }
    for (int32_t i = builder->count - 1 - builder->ends_in_allreduce; collective != FC_REDUCESCATTER && i >= 0;
         before = &first[i--]) {
        const FcBuffer target = i == 0 ? FC_BUFFER_OUTPUT : gathered;
        add_stage(builder, &first[i], before, FC_ALLGATHER, data, target);
        data = target;
    }
}

static void build_reduction(const FcBuildArgs *args)
{
    FcLayout *layout = args->layout;
    g_autoptr(FcHierarchy) hierarchy = fc_hierarchy_new(args->job, args->recipe->order);
    g_autoptr(GArray) list =
        fc_hierarchy_rounds(hierarchy, args->graphs, layout->collective, args->recipe, NULL);
    const FcRound *rounds = FC_ITEMS(list, FcRound);
    const FcRound *top = &rounds[list->len - 1];
    g_autofree Stage *stages = FC_NEW(Stage, list->len);
    Builder builder = {args, FC_LEN(list), stages,
                       .ends_in_allreduce =
                           layout->collective == FC_ALLREDUCE &&
                           (top->method == FC_METHOD_TREE ||
                            (top->method == FC_METHOD_SWITCH && top->level > FC_LEVEL_DOMAIN))};
    int32_t trees = 1;
    for (int32_t i = 0; i < builder.count; i++)
        trees = rounds[i].method == FC_METHOD_TREE ? 2 : trees;
    int32_t turns = fc_nic_turns(args->job);
    if (rounds[0].method == FC_METHOD_TREE && rounds[0].level <= FC_LEVEL_DOMAIN)
        turns = MAX(turns, MIN(start_of(&rounds[0], 1), FC_MAX_GRAPH_CHANNELS));

    for (int32_t channel = 0; channel < turns * trees; channel++) {
        builder.turn = channel % turns;
        builder.is_second_tree = (channel / turns + builder.turn) % trees;
        builder.blocks = place_stages(&builder, hierarchy, list);
        if (layout->collective == FC_ALLREDUCE) {
            layout->splits = builder.block_count;
            builder.blocks = fc_layout_numbers(layout, builder.block_count);
        }
        builder.channel = fc_layout_add_channel(layout);
        add_stages(&builder);
    }
}

static const char *why_not(const FcGraphs *graphs, FcCollective collective)
{
    if (collective == FC_ALLTOALL)
        return fc_why_no_two_levels(graphs->job);
    return graphs->job->rank_count > 1 ? NULL : "Hierarchical needs two or more ranks";
}

static bool check_levels(const FcGraphs *graphs, FcCollective collective, const FcRecipe *recipe,
                         GError **error)
{
    g_autoptr(FcHierarchy) hierarchy = fc_hierarchy_new(graphs->job, recipe->order);
    g_autoptr(GArray) rounds = fc_hierarchy_rounds(hierarchy, graphs, collective, recipe, error);
    return rounds != NULL;
}

static void build(const FcBuildArgs *args)
{
    (args->layout->collective == FC_ALLTOALL ? fc_build_two_levels : build_reduction)(args);
}

const FcAlgorithm fc_algorithm_hierarchical = {
    .name = "hierarchical",
    .title = "Hierarchical",
    .collectives = FC_GATHERS_AND_REDUCES | FC_BIT(FC_ALLTOALL),
    .protocols = FC_ALL_PROTOCOLS,
    .why_not = why_not,
    .build = build,
    .has_levels_for = FC_GATHERS_AND_REDUCES,
    .check_levels = check_levels,
    .search = {.times_samples_first = true, .list_levels = fc_hierarchy_list_levels},
};
