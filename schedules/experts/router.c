/* The first rank's blocks are a stratified sample of the router's draws, so their copies number what many
 * tokens average. Every other rank has the same picks, turned by its distance from the first, which loads all
 * alike.
 *
 * A pick is first a cell on a line of experts × ranks cells: cell / ranks is its expert, and cell / experts its
 * rank. */
#include "schedules/experts/router.h"

#include <math.h>
#include <stdlib.h>

#include "base/random.h"

enum {
    MAX_BLOCKS = 256,
    MAX_PICKS = 1 << 22,
    DRAWS = 16 * MAX_BLOCKS,
    LEVELS = 3,
};

typedef struct {
    const FcJob *job;
    const FcExpertRouting *routing;
    int32_t picks;       /* of a token */
    int32_t group_cells; /* a whole number of experts' */
    FcRandom random;
} Router;

int32_t fc_token_blocks(const FcExpertRouting *routing, int32_t rank_count, int64_t tokens)
{
    const int64_t max = CLAMP(MAX_PICKS / rank_count / MAX(routing->active_experts, 1), 1, MAX_BLOCKS);
    return tokens == 0 ? 1 : (int32_t)fc_ceil_div(tokens, fc_ceil_div(tokens, max));
}

static bool has_equal_nodes(const FcJob *job)
{
    const int32_t size = job->rank_count / job->node_count;
    for (int32_t rank = 0; rank < job->rank_count; rank++)
        if (job->ranks[rank].node != job->ranks[rank - rank % size].node)
            return false;
    return job->rank_count % job->node_count == 0;
}

static bool settle_groups(FcExpertRouting *routing, const FcJob *job, GError **error)
{
    const bool is_by_node = routing->groups == 0;
    routing->groups = is_by_node ? job->node_count : routing->groups;
    if (routing->active_groups == 0 || routing->active_groups >= routing->groups) {
        routing->groups = routing->active_groups = 1;
        return true;
    }
    if (is_by_node && !has_equal_nodes(job))
        return fc_fail(error, "the nodes have unequal numbers of ranks, so they cannot be the experts' groups; "
                              "give --expert-groups");
    if (routing->experts % routing->groups != 0)
        return fc_fail(error, "%d experts do not divide into %d %s; change --experts or --expert-groups",
                       routing->experts, routing->groups, is_by_node ? "nodes" : "groups");
    const int32_t reached = routing->experts / routing->groups * routing->active_groups;
    return reached >= routing->active_experts ||
           fc_fail(error, "a token picks %d experts, and %d of %d groups hold only %d; raise --topk-groups",
                   routing->active_experts, routing->active_groups, routing->groups, reached);
}

bool fc_routing_settle(FcExpertRouting *routing, const FcJob *job, GError **error)
{
    const int32_t ranks = job->rank_count;
    const int32_t picks = routing->active_experts;
    if (ranks > FC_MAX_EXPERT_RANKS)
        return fc_fail(
            error,
            "%d ranks share one set of experts, past the limit of %d; use fewer, as with --use-nodes or --ep",
            ranks, FC_MAX_EXPERT_RANKS);
    if (routing->experts > FC_MAX_EXPERTS || picks < 1 || picks > MIN(routing->experts, FC_MAX_ACTIVE_EXPERTS))
        return fc_fail(error, "a token cannot pick %d of %d experts; the limits are %d and %d", picks,
                       routing->experts, FC_MAX_ACTIVE_EXPERTS, FC_MAX_EXPERTS);
    const double max_imbalance = (double)ranks * MIN(picks, fc_ceil_div32(routing->experts, ranks)) / picks;
    if (routing->imbalance > max_imbalance)
        return fc_fail(
            error,
            "with %d of %d experts on %d rank%s, none can get more than %.4g times the mean; lower --imbalance",
            picks, routing->experts, ranks, ranks == 1 ? "" : "s", max_imbalance);
    return settle_groups(routing, job, error);
}

/* The first of `count` cells that is in the same stretch of `width` cells as `cell`, or FC_NONE. */
static int32_t find_near(const int32_t *cells, int32_t count, int32_t cell, int32_t width)
{
    const int32_t start = cell - cell % width;
    for (int32_t i = 0; i < count; i++)
        if (cells[i] >= start && cells[i] < start + width)
            return i;
    return FC_NONE;
}

/* Experts come in the order of their scores, which is random. The first groups to appear are those with the
 * best experts, and the token keeps to them. Its cells lie whole experts apart, so they stay distinct when
 * turned. */
static void draw_token(Router *router, int32_t *cells)
{
    const FcExpertRouting *routing = router->routing;
    const int32_t ranks = router->job->rank_count;
    const int32_t replica = fc_random_below(&router->random, ranks);
    int32_t groups[FC_MAX_ACTIVE_EXPERTS] = {0}; /* the first cell of each */
    for (int32_t count = 0, reached = 0; count < router->picks;) {
        int32_t cell = fc_random_below(&router->random, routing->experts) * ranks + replica;
        if (reached > 0 && reached == routing->active_groups)
            cell = groups[fc_random_below(&router->random, reached)] + cell % router->group_cells;
        else if (find_near(groups, reached, cell, router->group_cells) == FC_NONE)
            groups[reached++] = cell - cell % router->group_cells;
        if (find_near(cells, count, cell, ranks) == FC_NONE)
            cells[count++] = cell;
    }
}

static bool has_own_copy(const Router *router, const int32_t *cells, int32_t pick)
{
    return router->routing->kernel == FC_EXCHANGE_LATENCY ||
           find_near(cells, pick, cells[pick], router->routing->experts) == FC_NONE;
}

/* Orders the first rank's tokens by their copies that leave its island, and then by those that leave it. */
static int64_t stratum_of(const Router *router, const int32_t *cells)
{
    int32_t islands[FC_MAX_ACTIVE_EXPERTS];
    int64_t far = 0;
    int64_t sent = 0;
    for (int32_t i = 0; i < router->picks; i++) {
        const int32_t rank = cells[i] / router->routing->experts;
        islands[i] = router->job->ranks[rank].island;
        far += islands[i] != 0 && (router->routing->kernel == FC_EXCHANGE_LATENCY ||
                                   find_near(islands, i, islands[i], 1) == FC_NONE);
        sent += rank != 0 && has_own_copy(router, cells, i);
    }
    return far * (FC_MAX_ACTIVE_EXPERTS + 1) + sent;
}

/* How far the ranks that a token goes to are ahead of the others, by the copies that they already have. */
static double lead_of(const Router *router, const int32_t *cells, const int32_t *copies, double mean)
{
    double lead = 0;
    for (int32_t i = 0; i < router->picks; i++) {
        const int32_t rank = cells[i] / router->routing->experts;
        lead += has_own_copy(router, cells, i) ? copies[rank] - mean : 0;
    }
    return lead;
}

/* Sorts the draws by stratum, and cuts them into a run for each block. A block takes the stratum of its run's
 * middle, and of those draws the one that best evens out the receivers. */
static void sample_tokens(Router *router, int32_t blocks, int32_t *cells)
{
    const ptrdiff_t picks = router->picks;
    g_autofree int32_t *draws = FC_NEW(int32_t, DRAWS * picks);
    g_autofree int64_t *order = FC_NEW(int64_t, DRAWS);
    for (int32_t i = 0; i < DRAWS; i++) {
        draw_token(router, draws + i * picks);
        order[i] = stratum_of(router, draws + i * picks) * DRAWS + i;
    }
    qsort(order, DRAWS, sizeof *order, fc_order_int64);

    g_autofree int32_t *copies = FC_NEW(int32_t, router->job->rank_count);
    double mean = 0;
    for (int32_t block = 0; block < blocks; block++, cells += picks) {
        const int32_t first = block * DRAWS / blocks;
        const int32_t end = (block + 1) * DRAWS / blocks;
        double min_lead = INFINITY;
        for (int32_t i = first; i < end; i++) {
            const int32_t *draw = draws + order[i] % DRAWS * picks;
            const double lead = lead_of(router, draw, copies, mean);
            if (order[i] / DRAWS == order[(first + end) / 2] / DRAWS && lead < min_lead) {
                min_lead = lead;
                memcpy(cells, draw, (size_t)picks * sizeof *cells);
            }
        }
        for (int32_t i = 0; i < picks; i++) {
            const bool is_copied = has_own_copy(router, cells, i);
            copies[cells[i] / router->routing->experts] += is_copied;
            mean += (double)is_copied / router->job->rank_count;
        }
    }
}

/* The cells of one island, if the islands are equal stretches of whole experts that nest with the groups;
 * otherwise those of one group. */
static int32_t island_cells(const Router *router)
{
    const FcJob *job = router->job;
    const int32_t size = fc_job_island_size(job, 0);
    const int32_t cells = size * router->routing->experts;
    bool nests = size * job->island_count == job->rank_count && cells % job->rank_count == 0 &&
                 MAX(cells, router->group_cells) % MIN(cells, router->group_cells) == 0;
    for (int32_t rank = 0; rank < job->rank_count; rank++)
        nests &= job->ranks[rank].island == rank / size;
    return nests ? cells : router->group_cells;
}

/* Gives the other ranks the first one's `count` cells. The distance is added digit by digit with no carry, so
 * that picks in one group or island stay in one. */
static void turn_to_other_ranks(const Router *router, int32_t *cells, int32_t count)
{
    const int32_t ranks = router->job->rank_count;
    const int32_t experts = router->routing->experts;
    const int32_t island = island_cells(router);
    const int32_t widths[LEVELS + 1] = {ranks * experts, MAX(island, router->group_cells),
                                        MIN(island, router->group_cells), 1};
    g_autofree int32_t *digits = FC_NEW(int32_t, count);
    for (int32_t level = 0; level < LEVELS; level++) {
        const int32_t unit = widths[level + 1];
        const int32_t base = widths[level] / unit;
        for (int32_t i = 0; i < count; i++)
            digits[i] = cells[i] / unit % base;
        for (int32_t rank = 1; rank < ranks; rank++) {
            const int32_t distance = rank * experts / unit % base;
            for (int32_t i = 0; i < count; i++)
                cells[rank * count + i] +=
                    (digits[i] + distance - (digits[i] + distance < base ? 0 : base)) * unit;
        }
    }
}

static int32_t count_on_first_rank(const Router *router, const int32_t *cells, int32_t count)
{
    int32_t found = 0;
    for (int32_t i = 0; i < count; i++)
        found += cells[i] < router->routing->experts;
    return found;
}

static int32_t count_groups(const Router *router, const int32_t *cells)
{
    int32_t groups = 0;
    for (int32_t i = 0; i < router->picks; i++)
        groups += find_near(cells, i, cells[i], router->group_cells) == FC_NONE;
    return groups;
}

/* Moves one of a token's picks to a free expert of the first rank, if it can. Where that makes one group too
 * many, the picks that shared its group go with it. */
static void move_to_first_rank(Router *router, int32_t *cells)
{
    const int32_t ranks = router->job->rank_count;
    const int32_t experts = router->routing->experts;
    const int32_t own_experts = fc_ceil_div32(experts, ranks);
    if (count_on_first_rank(router, cells, router->picks) == MIN(router->picks, own_experts))
        return;
    int32_t target = fc_random_below(&router->random, own_experts) * ranks;
    int32_t pick = find_near(cells, router->picks, target, ranks);
    while (pick != FC_NONE && cells[pick] < experts) {
        target = (target + ranks) % (own_experts * ranks);
        pick = find_near(cells, router->picks, target, ranks);
    }
    while (pick == FC_NONE || cells[pick] < experts)
        pick = fc_random_below(&router->random, router->picks);
    const int32_t source = cells[pick];
    cells[pick] = target;
    if (count_groups(router, cells) <= router->routing->active_groups)
        return;
    const int32_t width = router->group_cells;
    for (int32_t i = 0; i < router->picks; i++) {
        if (cells[i] / width != source / width)
            continue;
        const int32_t moved = target - target % width + cells[i] % width;
        cells[i] = moved / ranks == target / ranks ? target - target % width + source % width : moved;
    }
}

/* Tokens of all ranks in turn give the first rank more picks, until it has its share. */
static void overload_first_rank(Router *router, int32_t blocks, int32_t *cells)
{
    const int32_t ranks = router->job->rank_count;
    const int32_t picks = router->picks;
    const int64_t wanted = llround(router->routing->imbalance * blocks * picks);
    int64_t held = count_on_first_rank(router, cells, ranks * blocks * picks);
    for (int32_t turn = 0; turn < 2 * picks * blocks && held < wanted; turn++) {
        for (int32_t rank = 0; rank < ranks && held < wanted; rank++) {
            const int32_t block =
                (int32_t)((fc_mix(0, (uint64_t)rank) % MAX_BLOCKS + (uint64_t)turn) % (uint64_t)blocks);
            int32_t *token = cells + (ptrdiff_t)(rank * blocks + block) * picks;
            held -= count_on_first_rank(router, token, picks);
            move_to_first_rank(router, token);
            held += count_on_first_rank(router, token, picks);
        }
    }
}

const FcTokenRoutes *fc_route_tokens(FcLayout *owner, const FcJob *job, const FcExpertRouting *routing,
                                     int32_t blocks)
{
    const int32_t ranks = job->rank_count;
    Router router = {job, routing, routing->active_experts,
                     .group_cells = routing->experts / routing->groups * ranks};
    const int32_t count = ranks * blocks * router.picks;
    g_autofree int32_t *cells = FC_NEW(int32_t, count);
    sample_tokens(&router, blocks, cells);
    turn_to_other_ranks(&router, cells, blocks * router.picks);
    if (routing->imbalance > 1)
        overload_first_rank(&router, blocks, cells);

    FcTokenRoutes *routes = FC_LAYOUT_NEW(owner, FcTokenRoutes, 1);
    FcPick *picks = FC_LAYOUT_NEW(owner, FcPick, count);
    int32_t *slots = FC_LAYOUT_NEW(owner, int32_t, ranks);
    *routes = (FcTokenRoutes){*routing, ranks, blocks, picks, slots, 0};
    for (int32_t first = 0; first < count; first += router.picks) {
        for (int32_t i = 0; i < router.picks; i++) {
            const int32_t rank = cells[first + i] / routing->experts;
            picks[first + i] = (FcPick){cells[first + i] / ranks, rank,
                                        has_own_copy(&router, cells + first, i) ? slots[rank]++ : FC_NONE};
            routes->max_slots = MAX(routes->max_slots, slots[rank]);
        }
    }
    return routes;
}
