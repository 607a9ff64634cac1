#include "schedules/experts/stages.h"

#include "schedules/patterns/routed.h"

enum {
    MAX_HOPS = 2
};

/* One block that one rank sends to another, or to itself. */
typedef struct {
    int32_t from;
    int32_t to;
    int32_t source;
    int32_t target;
} Transfer;

/* For each block that a dispatch copies, the transfers that bring its copies' results back. Each list holds
 * indices plus one, and ends with 0. */
typedef struct {
    const GArray *returns; /* Transfer */
    int32_t *offsets;      /* by rank, into `firsts` */
    int32_t *firsts;
    int32_t *nexts; /* by transfer */
} Sums;

typedef struct {
    FcLayout *layout;
    FcChannel *channel;
    const int32_t *ranks;
    int32_t hop_count;
    GArray *hops[MAX_HOPS]; /* Transfer: the dispatch's */
} Builder;

/* The members that are the same GPU of their nodes as the sender are on its rail, and take such senders in
 * turn. `place` is the sender's in its own island, and `turn` counts the like GPUs before it there. */
static int32_t relay_in(const FcJob *job, int32_t island, int32_t gpu, int32_t place, int32_t turn)
{
    const int32_t *members = fc_job_island(job, island);
    const int32_t size = fc_job_island_size(job, island);
    int32_t on_rail = 0;
    for (int32_t i = 0; i < size; i++)
        on_rail += job->ranks[members[i]].gpu == gpu;
    for (int32_t i = 0, seen = 0; i < size && on_rail > 0; i++)
        if (job->ranks[members[i]].gpu == gpu && seen++ == turn % on_rail)
            return members[i];
    return members[place % size];
}

int32_t *fc_choose_relays(const FcJob *job, FcExchangeKernel kernel)
{
    const int32_t islands = job->island_count;
    if (kernel == FC_EXCHANGE_LATENCY || islands == 1 || islands == job->rank_count)
        return NULL;
    int32_t *relays = FC_NEW(int32_t, job->rank_count * islands);
    for (int32_t home = 0; home < islands; home++) {
        int32_t turns[FC_MAX_NODE_GPUS] = {0};
        for (int32_t place = 0; place < fc_job_island_size(job, home); place++) {
            const int32_t rank = fc_job_island(job, home)[place];
            const int32_t gpu = job->ranks[rank].gpu;
            for (int32_t island = 0; island < islands; island++)
                relays[rank * islands + island] = relay_in(job, island, gpu, place, turns[gpu]);
            turns[gpu]++;
        }
    }
    return relays;
}

static void list_hops(Builder *builder, const FcJob *job, const int32_t *relays)
{
    const FcTokenRoutes *routes = builder->layout->routes;
    GArray *last = builder->hops[builder->hop_count - 1];
    g_autofree int32_t *held = FC_NEW(int32_t, job->rank_count);       /* by relay: its blocks so far */
    g_autofree int32_t *last_token = FC_NEW(int32_t, job->rank_count); /* by relay, plus one */
    for (int32_t token = 0; token < job->rank_count * routes->blocks; token++) {
        const int32_t sender = token / routes->blocks;
        const int32_t block = token % routes->blocks;
        const FcPick *picks = fc_token_picks(routes, sender, block);
        for (const FcPick *pick = picks; pick < picks + routes->routing.active_experts; pick++) {
            if (pick->slot == FC_NONE)
                continue;
            Transfer delivery = {sender, pick->rank, block, pick->slot};
            if (relays) {
                const int32_t relay = relays[sender * job->island_count + job->ranks[pick->rank].island];
                if (last_token[relay] != token + 1)
                    g_array_append_vals(builder->hops[0], &(Transfer){sender, relay, block, held[relay]++}, 1);
                last_token[relay] = token + 1;
                delivery = (Transfer){relay, pick->rank, held[relay] - 1, pick->slot};
            }
            g_array_append_val(last, delivery);
        }
    }
}

static int32_t first_return(const Sums *sums, const Transfer *transfer)
{
    return sums->firsts[sums->offsets[transfer->from] + transfer->source];
}

static void count_sources(FcRoutedStage *stage, const GArray *transfers, const Sums *sums)
{
    int64_t total = 0;
    for (int32_t i = 0; i < FC_LEN(transfers); i++) {
        int32_t sources = 0;
        for (int32_t at = first_return(sums, &FC_ITEMS(transfers, Transfer)[i]); at > 0;
             at = sums->nexts[at - 1])
            sources++;
        stage->max_sources = MAX(stage->max_sources, sources);
        total += sources;
    }
    stage->mean_sources = (double)total / stage->count;
}

/* Sorts the transfers by sender and receiver into a stage's rows. With `sums`, a source stands for its list. */
static const FcRoutedStage *tabulate(FcLayout *layout, const GArray *transfers, const Sums *sums)
{
    const int32_t size = layout->rank_count;
    const int32_t count = FC_LEN(transfers);
    const Transfer *list = FC_ITEMS(transfers, Transfer);
    FcRoutedStage *stage = FC_LAYOUT_NEW(layout, FcRoutedStage, 1);
    *stage = (FcRoutedStage){layout->routes, count, .max_sources = 1, .mean_sources = 1};
    if (sums)
        count_sources(stage, transfers, sums);
    int32_t *starts = FC_LAYOUT_NEW(layout, int32_t, size * size + 2);
    int32_t *rows = FC_LAYOUT_NEW(layout, int32_t, (1 + stage->max_sources) * count);
    for (int32_t i = 0; i < count; i++)
        starts[list[i].from * size + list[i].to + 2]++;
    for (int32_t pair = 0; pair < size * size; pair++)
        starts[pair + 2] += starts[pair + 1];
    for (int32_t i = 0; i < count; i++) {
        int32_t *column = rows + starts[list[i].from * size + list[i].to + 1]++;
        column[0] = list[i].target;
        column[count] = list[i].source;
        layout->scratch_blocks = MAX(layout->scratch_blocks, list[i].target + 1);
        for (ptrdiff_t row = 1, at = sums ? first_return(sums, &list[i]) : 0; sums && row <= stage->max_sources;
             row++) {
            column[row * count] = at > 0 ? FC_ITEMS(sums->returns, Transfer)[at - 1].target : FC_NO_BLOCK;
            at = at > 0 ? sums->nexts[at - 1] : 0;
        }
    }
    stage->starts = starts;
    stage->rows = rows;
    return stage;
}

/* The hops share the kernel's thread blocks. A stage after the last hop is its receivers' own work. */
static void add_stage(const Builder *builder, const GArray *transfers, const Sums *sums, FcBuffer source,
                      FcBuffer target)
{
    FcLayout *layout = builder->layout;
    fc_channel_add(
        builder->channel, FC_NEXT_STAGE,
        (FcLane){.pattern = &fc_pattern_routed,
                 .operation = layout->collective,
                 .size = layout->rank_count,
                 .ranks = builder->ranks,
                 .source = source,
                 .target = target,
                 .blocks_per_owner = layout->splits,
                 .role = FC_LEN(builder->channel->lanes) < builder->hop_count ? FC_ROLE_P2P : FC_ROLE_FREE,
                 .thread_share = 1.0 / builder->hop_count,
                 .routed = tabulate(layout, transfers, sums)});
}

static void add_dispatch(const Builder *builder)
{
    for (int32_t hop = 0; hop < builder->hop_count; hop++)
        add_stage(builder, builder->hops[hop], NULL, hop == 0 ? FC_BUFFER_INPUT : FC_BUFFER_PARTIAL,
                  hop + 1 == builder->hop_count ? FC_BUFFER_OUTPUT : FC_BUFFER_PARTIAL);
}

static void sums_clear(Sums *sums)
{
    g_free(sums->offsets);
    g_free(sums->firsts);
    g_free(sums->nexts);
}

/* Turns a hop round. Each result gets a block of its own where it arrives, since the next stage sums them. */
static Sums reverse(GArray *hop, int32_t rank_count)
{
    Transfer *list = FC_ITEMS(hop, Transfer);
    Sums sums = {hop, FC_NEW(int32_t, rank_count + 1), NULL, FC_NEW(int32_t, hop->len)};
    for (int32_t i = 0; i < FC_LEN(hop); i++)
        sums.offsets[list[i].from + 1] = MAX(sums.offsets[list[i].from + 1], list[i].source + 1);
    for (int32_t rank = 0; rank < rank_count; rank++)
        sums.offsets[rank + 1] += sums.offsets[rank];
    sums.firsts = FC_NEW(int32_t, sums.offsets[rank_count]);
    g_autofree int32_t *held = FC_NEW(int32_t, rank_count);
    for (int32_t i = 0; i < FC_LEN(hop); i++) {
        int32_t *first = &sums.firsts[sums.offsets[list[i].from] + list[i].source];
        sums.nexts[i] = *first;
        *first = i + 1;
        list[i] = (Transfer){list[i].to, list[i].from, list[i].target, held[list[i].from]++};
    }
    return sums;
}

static void add_combine(const Builder *builder)
{
    const FcLayout *layout = builder->layout;
    FcBuffer source = FC_BUFFER_INPUT;
    Sums sums = {0};
    for (int32_t hop = builder->hop_count - 1; hop >= 0; hop--) {
        const FcBuffer target = source == FC_BUFFER_INPUT ? FC_BUFFER_PARTIAL : FC_BUFFER_RESULT;
        const Sums next = reverse(builder->hops[hop], layout->rank_count);
        add_stage(builder, builder->hops[hop], sums.returns ? &sums : NULL, source, target);
        sums_clear(&sums);
        sums = next;
        source = target;
    }
    g_autoptr(GArray) totals = FC_ARRAY_OF(Transfer);
    for (int32_t rank = 0; rank < layout->rank_count; rank++)
        for (int32_t block = 0; block < layout->splits; block++)
            g_array_append_vals(totals, &(Transfer){rank, rank, block, block}, 1);
    add_stage(builder, totals, &sums, source, FC_BUFFER_OUTPUT);
    sums_clear(&sums);
}

void fc_add_expert_stages(FcLayout *layout, const FcJob *job, const int32_t *relays)
{
    g_autoptr(GArray) first = FC_ARRAY_OF(Transfer);
    g_autoptr(GArray) second = FC_ARRAY_OF(Transfer);
    Builder builder = {layout,
                       fc_layout_add_channel(layout),
                       fc_layout_numbers(layout, layout->rank_count),
                       relays ? 2 : 1,
                       {first, second}};
    layout->scratch_blocks = layout->routes->max_slots;
    list_hops(&builder, job, relays);
    (layout->collective == FC_DISPATCH ? add_dispatch : add_combine)(&builder);
}
