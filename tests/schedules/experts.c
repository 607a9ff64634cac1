/* The router's picks against closed forms, and the verifier on dispatches and combines. */
#include "schedules/experts/layout.h"
#include "schedules/patterns/routed.h"
#include "schedules/verify/verify.h"
#include "tests/support.h"

static const FcExpertRouting top_8 = {7168, 256, 8, .imbalance = 1};

static FcSchedule schedule_of(const FcJob *job, FcCollective collective, FcExpertRouting routing,
                              int64_t tokens)
{
    const FcRecipe recipe = fc_expert_recipe(&routing);
    FcSchedule schedule;
    g_autoptr(GError) error = NULL;
    if (!fc_planner_schedule(planner_of(job, collective), &recipe, 2 * tokens * routing.hidden, &schedule,
                             &error))
        ck_abort_msg("%s", error->message);
    return schedule;
}

/* The chance that 8 of 256 experts include one of a given few. */
static double chance_of_reaching(int32_t experts)
{
    double misses = 1;
    for (int32_t pick = 0; pick < 8; pick++)
        misses *= (256.0 - experts - pick) / (256 - pick);
    return 1 - misses;
}

TEST(a_token_crosses_the_network_once_for_each_node_that_it_reaches)
{
    for (int32_t nodes = 1; nodes <= 16; nodes *= 2) {
        const FcJob *job = job_of(text_of("--node h100 --nodes %d", nodes));
        const FcTokenTraffic traffic = fc_token_traffic(job, schedule_of(job, FC_DISPATCH, top_8, 4096).layout);
        assert_near(1 + traffic.network_copies, 1 + (nodes - 1) * chance_of_reaching(256 / nodes), 0.01);
        assert_near(traffic.scale_up_copies, 7 * nodes * chance_of_reaching(32 / nodes), 0.01);
    }
}

TEST(the_latency_kernel_sends_a_copy_for_each_expert)
{
    FcExpertRouting routing = top_8;
    routing.kernel = FC_EXCHANGE_LATENCY;
    const FcJob *job = job_of("--node h100 --nodes 4");
    const FcSchedule schedule = schedule_of(job, FC_DISPATCH, routing, 128);
    const FcTokenTraffic traffic = fc_token_traffic(job, schedule.layout);
    assert_near(traffic.network_copies, 8 * 24 / 32.0, 0.01);
    assert_near(traffic.scale_up_copies, 8 * 7 / 32.0, 0.02);
    ck_assert_int_eq(schedule.thread_blocks, 0);
    ck_assert_int_eq(schedule_of(job, FC_DISPATCH, top_8, 128).thread_blocks, 20);
}

TEST(a_dispatch_carries_its_scales_and_a_combine_is_bf16)
{
    const FcJob *job = job_of("--node h100");
    const int64_t bytes[] = {[FC_BF16] = 14336, [FC_FP8] = 7168 + 4 * 56, [FC_FP4] = 3584 + 448};
    for (FcExpertRouting routing = top_8; routing.precision <= FC_FP4; routing.precision++) {
        ck_assert_int_eq(schedule_of(job, FC_DISPATCH, routing, 4).block_bytes, bytes[routing.precision]);
        ck_assert_int_eq(schedule_of(job, FC_COMBINE, routing, 4).block_bytes, bytes[FC_BF16]);
    }
}

/* Checks one token's picks against the routing's rules, and adds them to the ranks' loads and next slots. */
static bool keeps_rules(const FcTokenRoutes *routes, const FcPick *picks, int32_t *loads, int32_t *slots)
{
    const FcExpertRouting *routing = &routes->routing;
    const int32_t group_size = routing->experts / routing->groups;
    int32_t groups = 0;
    bool is_kept = true;
    for (const FcPick *pick = picks; pick < picks + routing->active_experts; pick++) {
        bool is_new_group = true;
        bool has_own_copy = true;
        for (const FcPick *other = picks; other < pick; other++) {
            is_kept &= other->expert != pick->expert;
            is_new_group &= other->expert / group_size != pick->expert / group_size;
            has_own_copy &= other->rank != pick->rank || routing->kernel == FC_EXCHANGE_LATENCY;
        }
        groups += is_new_group;
        loads[pick->rank]++;
        is_kept &= pick->slot == (has_own_copy ? slots[pick->rank]++ : FC_NONE) &&
                   pick->rank * routing->experts < (pick->expert + 1) * routes->rank_count &&
                   pick->expert * routes->rank_count < (pick->rank + 1) * routing->experts;
    }
    return is_kept && groups <= routing->active_groups;
}

static double imbalance_of(const FcTokenRoutes *routes)
{
    g_autofree int32_t *loads = FC_NEW(int32_t, routes->rank_count);
    g_autofree int32_t *slots = FC_NEW(int32_t, routes->rank_count);
    for (int32_t token = 0; token < routes->rank_count * routes->blocks; token++)
        if (!keeps_rules(routes, fc_token_picks(routes, token / routes->blocks, token % routes->blocks), loads,
                         slots))
            ck_abort_msg("token %d breaks the routing's rules", token);
    int32_t fullest = 0;
    for (int32_t rank = 0; rank < routes->rank_count; rank++)
        fullest = MAX(fullest, loads[rank]);
    return (double)fullest / routes->blocks / routes->routing.active_experts;
}

TEST(tokens_keep_to_their_groups_and_the_fullest_rank_has_its_share)
{
    static const struct {
        const char *job;
        FcExpertRouting routing;
    } cases[] = {
        {"--nodes 8", {64, 256, 8, 8, 4, .imbalance = 1}},
        {"--nodes 8", {64, 256, 8, 8, 4, .imbalance = 1.3}},
        {"--nodes 2", {64, 256, 8, 8, 1, .kernel = FC_EXCHANGE_LATENCY, .imbalance = 4}},
        {"--nodes 3", {64, 288, 8, .imbalance = 1}},
        {"--nodes 4 --gpus-per-node 5", {64, 160, 6, 8, 3, .imbalance = 1}},
        {"--gpus-per-node 2", {64, 256, 8, 8, 4, .imbalance = 1.5}},
        {"--nodes 5", {64, 32, 4, .imbalance = 1}},
        {"--nodes 1", {64, 8, 2, .imbalance = 4}},
    };
    for (int32_t i = 0; i < FC_COUNT(cases); i++) {
        const FcJob *job = job_of(text_of("--node h100 %s", cases[i].job));
        assert_near(imbalance_of(schedule_of(job, FC_DISPATCH, cases[i].routing, 4096).layout->routes),
                    cases[i].routing.imbalance, 0.02);
    }
}

/* Each of a token's four groups holds one of the best experts, so it nearly always reaches all four. */
TEST(a_token_of_deepseek_v3_goes_to_four_of_eight_nodes)
{
    FcExpertRouting routing = top_8;
    routing.active_groups = 4;
    const FcJob *job = job_of("--node h800 --nodes 8");
    assert_near(fc_token_traffic(job, schedule_of(job, FC_DISPATCH, routing, 4096).layout).network_copies,
                4 * 7 / 8.0, 0.01);
}

static void assert_proved(const FcJob *job, uint64_t seed)
{
    FcRandom random = {.seed = seed};
    FcExpertRouting routing = {1 + fc_random_below(&random, 300),
                               24,
                               1 + fc_random_below(&random, 6),
                               4,
                               fc_random_below(&random, 3),
                               (FcPrecision)fc_random_below(&random, 3),
                               .imbalance = job->rank_count > 1 && seed % 3 == 0 ? 1.4 : 1};
    const int64_t tokens = seed % 2 ? 1 + fc_random_below(&random, 9) : 600;
    g_autoptr(FcVerifier) verifier = fc_verifier_new();
    for (; routing.kernel <= FC_EXCHANGE_LATENCY; routing.kernel++) {
        for (FcCollective collective = FC_DISPATCH; collective <= FC_COMBINE; collective++) {
            const FcSchedule schedule = schedule_of(job, collective, routing, tokens);
            g_autoptr(GError) error = NULL;
            if (!fc_verify(verifier, &schedule, &error))
                ck_abort_msg("seed %" PRIu64 ": %s", seed, error->message);
        }
    }
    ck_assert_int_gt(fc_verifier_steps(verifier), 0);
}

TEST(dispatch_and_combine_are_proved_on_groups_of_any_shape)
{
    const char *const clusters[] = {"--node h100 --nodes 4", "--node h200 --nodes 4 --nics 16",
                                    "--node gb200 --nodes 8 --domain 12 --placement random"};
    for (uint64_t seed = 0; seed < SWEPT(30); seed++) {
        const FcJob *whole = job_of(clusters[seed % FC_COUNT(clusters)]);
        FcRandom random = {.seed = seed};
        int32_t ranks[32];
        int32_t count = 0;
        const int32_t max_stride = 1 + fc_random_below(&random, 9);
        for (int32_t rank = fc_random_below(&random, 8); rank < 32 && count <= (int32_t)seed;
             rank += 1 + fc_random_below(&random, max_stride))
            ranks[count++] = rank;
        assert_proved(keep(fc_job_part(whole, ranks, count, NULL), (GDestroyNotify)fc_job_free), seed);
    }
}

/* The verifier's complaint once one entry of the last stage's table has been changed. */
static const char *complaint_about(FcCollective collective, int32_t row, int32_t copied_row,
                                   int32_t copied_column)
{
    const FcSchedule schedule = schedule_of(job_of("--node h100 --nodes 2"), collective, top_8, 4);
    const FcChannel *channel = fc_layout_channel(schedule.layout, 0);
    const FcRoutedStage *stage = fc_channel_lane(channel, FC_LEN(channel->lanes) - 1)->routed;
    int32_t *entry = (int32_t *)&stage->rows[(ptrdiff_t)row * stage->count];
    const int32_t right = *entry;
    g_autoptr(FcVerifier) verifier = fc_verifier_new();
    ck_assert(fc_verify(verifier, &schedule, NULL));
    *entry = copied_row == FC_NONE ? FC_NO_BLOCK : stage->rows[copied_row * stage->count + copied_column];
    ck_assert_int_ne(*entry, right);
    g_autoptr(GError) error = NULL;
    ck_assert(!fc_verify(verifier, &schedule, &error));
    *entry = right;
    return text_of("%s", error->message);
}

TEST(the_verifier_finds_a_wrong_token_and_a_result_that_is_lost_or_summed_twice)
{
    assert_mentions(complaint_about(FC_DISPATCH, 1, 1, 1), "the wrong contributions");
    assert_mentions(complaint_about(FC_COMBINE, 2, FC_NONE, 0), "the wrong contributions");
    assert_mentions(complaint_about(FC_COMBINE, 2, 1, 0), "the wrong contributions");
}
