#include "planner/search/lower_bound.h"
#include "planner/search/ranges.h"
#include "tests/support.h"

static FcSearchResult cheapest(FcPlanner *planner, int64_t bytes)
{
    FcSearchResult result = {.bytes = bytes};
    ck_assert(fc_plan_cheapest(planner, &(FcSearchOptions){0}, &result, 1, NULL));
    return result;
}

TEST(the_plan_is_never_slower_than_any_algorithm_that_nccl_could_be_held_to)
{
    for (uint64_t seed = 3000; seed < 3000 + SWEPT(40); seed++) {
        RandomCase sample = random_case(seed);
        const FcSearchResult result = cheapest(sample.planner, sample.outcome.bytes);
        ck_assert_double_le(result.best.prediction.time_s, result.nccl.prediction.time_s);
        for (FcAlgorithmId algorithm = 0; algorithm < FC_ALGORITHM_COUNT; algorithm++) {
            if (!(fc_nccl_algorithms() & FC_BIT(algorithm)))
                continue;
            FcOutcome held = {.bytes = sample.outcome.bytes};
            if (fc_nccl_choice(sample.planner, &(FcLimits){.algorithms = FC_BIT(algorithm)}, held.bytes,
                               &held.recipe, NULL) &&
                fc_planner_predict(sample.planner, FC_ENGINE_FLOW, &held, 1, NULL))
                ck_assert_msg(result.best.prediction.time_s <= held.prediction.time_s * (1 + 1e-9), "%s",
                              sample.command);
        }
        release_kept();
    }
}

SLOW_TEST(on_200_clusters_the_pruned_search_finds_what_the_exhaustive_one_finds)
{
    uint32_t winners = 0;
    for (uint64_t seed = 4000; seed < 4000 + SWEPT(200); seed++) {
        RandomCase sample = random_case(seed);
        sample.planner->threads = 8;
        const FcSearchResult quick = cheapest(sample.planner, sample.outcome.bytes);
        sample.planner->threads = 1;
        FcSearchResult thorough = {.bytes = sample.outcome.bytes};
        ck_assert(
            fc_plan_cheapest(sample.planner, &(FcSearchOptions){.is_exhaustive = true}, &thorough, 1, NULL));
        ck_assert_msg(fc_recipe_equal(&quick.best.recipe, &thorough.best.recipe), "%s", sample.command);
        assert_near(quick.best.prediction.time_s, thorough.best.prediction.time_s, 1e-9);
        ck_assert_double_le(quick.best.prediction.time_s, quick.nccl.prediction.time_s);
        const FcLowerBound bound = fc_lower_bound_of(sample.planner->job, sample.planner->collective);
        ck_assert_msg(quick.best.prediction.time_s >= fc_lower_bound_s(&bound, quick.bytes), "%s",
                      sample.command);
        winners |= FC_BIT(quick.best.recipe.algorithm);
        release_kept();
    }
    ck_assert(winners & FC_BIT(FC_HIERARCHICAL) && winners & FC_BIT(FC_RING));
}

/* A search would find out any optimism of the flow engine, so its winners are checked by the other. */
SLOW_TEST(the_step_engine_confirms_the_winners)
{
    enum {
        CASES = SWEPT(100)
    };
    int32_t slower = 0;
    for (uint64_t seed = 5000; seed < 5000 + CASES; seed++) {
        RandomCase sample = random_case(seed);
        FcOutcome best = cheapest(sample.planner, MIN(sample.outcome.bytes, 64 * FC_MIB)).best;
        const double flow_s = best.prediction.time_s;
        ck_assert(fc_planner_predict(sample.planner, FC_ENGINE_STEP, &best, 1, NULL));
        ck_assert_msg(best.prediction.time_s < 1.15 * flow_s, "%s", sample.command);
        slower += best.prediction.time_s > 1.05 * flow_s;
        release_kept();
    }
    ck_assert_int_le(slower, CASES / 20);
}

TEST(a_plan_covers_every_size_and_changes_where_its_recipes_cross)
{
    FcPlanner *planner = planner_of(job_of("--node a100 --nodes 4"), FC_ALLREDUCE);
    FcSearchResult asked = {.bytes = FC_MIB};
    g_autoptr(GArray) list = fc_plan_ranges(planner, &(FcSearchOptions){0}, true, &asked, 1, NULL);
    const FcPlanEntry *entries = FC_ITEMS(list, FcPlanEntry);
    ck_assert_int_eq(entries[0].min_bytes, 0);
    ck_assert_int_eq(entries[list->len - 1].max_bytes, FC_MAX_MESSAGE_BYTES);
    ck_assert_int_gt(FC_LEN(list), 5);
    int32_t between_powers = 0;
    for (int32_t i = 1; i < FC_LEN(list); i++) {
        const int64_t edge = entries[i].min_bytes;
        const int64_t below = edge - MAX(1, edge / 128);
        ck_assert_int_eq(entries[i - 1].max_bytes + 1, edge);
        FcOutcome sides[] = {{edge, .recipe = entries[i].recipe},
                             {edge, .recipe = entries[i - 1].recipe},
                             {below, .recipe = entries[i - 1].recipe},
                             {below, .recipe = entries[i].recipe}};
        ck_assert(fc_planner_predict(planner, FC_ENGINE_FLOW, sides, FC_COUNT(sides), NULL));
        ck_assert_double_le(sides[0].prediction.time_s, sides[1].prediction.time_s);
        if (entries[i].recipe.channels <= fc_sizing_max_channels(&planner->sizing, FC_ALLREDUCE,
                                                                 entries[i].recipe.algorithm,
                                                                 entries[i].recipe.protocol, below))
            ck_assert_double_le(sides[2].prediction.time_s, sides[3].prediction.time_s * 1.005);
        between_powers += (edge & (edge - 1)) != 0;
    }
    ck_assert_int_gt(between_powers, FC_LEN(list) / 2);
}

TEST(a_plan_routes_round_a_slow_nic_and_keeps_80_percent)
{
    static const char *const clusters[] = {
        "superpod-256", "--node h100 --nodes 8", "--node a100 --nodes 8 --nic-gbps 400",
        "--node h100 --nodes 8 --algo ring", "--node h100 --nodes 8 --collective allgather"};
    for (int32_t i = 0; i < FC_COUNT(clusters); i++) {
        const char *best = strstr(clusters[i], "--algo") ? "plan" : "sim --algo best";
        json_t *slowed = field(
            answer("%s %s --sizes 1G --fault nic-slow:node=3,nic=2,gbps=100", best, clusters[i]), "results.0");
        const double healthy_gbs = number(answer("%s %s --sizes 1G", best, clusters[i]), "results.0.busbw_gbs");
        ck_assert_msg(number(slowed, "busbw_gbs") >= 0.8 * healthy_gbs, "%s", clusters[i]);
        ck_assert(json_is_true(field(slowed, "balanced")));
    }
}

/* Seven NICs take four channels each and the slow one a single channel: 29 of 32 quarters. */
TEST(a_balanced_ring_uses_all_that_uneven_nics_can_carry)
{
    const char *cluster = "--node h100 --nodes 4 --algo ring --proto simple --profile ideal --sizes 16G";
    assert_near(
        number(answer("plan %s --fault nic-slow:node=1,nic=5,gbps=100", cluster), "results.0.busbw_gbs"),
        7.25 * 50, 0.01);
}

TEST(nodes_with_different_nics_each_use_all_their_own)
{
    const char *path = scratch_file(
        "mixed.xml", "<cluster format='1'><nodes count='2' node='h100' nics='4' nic-gbps='400'/>"
                     "<nodes count='2' node='a100' nics='8' nic-gbps='200'/><fabric radix='64'/></cluster>");
    json_t *result =
        field(answer("plan %s --algo ring --proto simple --profile ideal --sizes 16G", path), "results.0");
    assert_near(number(result, "busbw_gbs"), 200, 0.01);
}

SLOW_TEST(on_a_7_to_1_core_the_plan_beats_nccl_on_scattered_ranks_by_half)
{
    json_t *result = field(answer("sim roce-pods-4096 --placement random --sizes 1G --algo best"), "results.0");
    ck_assert_double_gt(time_us("roce-pods-4096 --placement random --sizes 1G"),
                        1.5 * number(result, "time_us"));
}

TEST(a_plan_for_nccl_has_only_what_a_tuner_can_choose)
{
    FcPlanner *planner = planner_of(
        job_of("--node h100 --nodes 8 --sharp --placement random --fault nic-slow:node=1,nic=0"), FC_ALLREDUCE);
    for (FcRunsOn runner = FC_RUNNER_NCCL; runner <= FC_RUNNER_FABRICAST; runner++) {
        FcSearchResult results[] = {{.bytes = 64}, {.bytes = FC_MIB}, {.bytes = FC_GIB}};
        ck_assert(
            fc_plan_cheapest(planner, &(FcSearchOptions){.runner = runner}, results, FC_COUNT(results), NULL));
        FcRunsOn needed = FC_RUNNER_NCCL;
        for (int32_t i = 0; i < FC_COUNT(results); i++)
            needed = MAX(needed, fc_runner_of(planner, &results[i].best.recipe, &results[i].nccl.recipe));
        ck_assert_int_eq(needed, runner);
    }
}

TEST(the_bound_is_what_the_links_must_carry)
{
    json_t *result = field(answer("plan --node a100 --nodes 4 --profile ideal --sizes 8G"), "results.0");
    assert_near(number(result, "bound_us"), 2 * 0.75 * 8 * FC_GIB / 200e3, 1e-3);
    assert_near(number(result, "over_bound"), number(result, "time_us") / number(result, "bound_us"), 1e-9);
}

TEST(the_plan_visits_scattered_nodes_in_fabric_order)
{
    json_t *result =
        field(answer("plan --node a100 --nodes 128 --taper 8 --placement random --sizes 8G"), "results.0");
    ck_assert_str_eq(string(result, "order"), "packed");
    ck_assert_double_gt(number(result, "nccl.time_us"), 3 * number(result, "time_us"));
    ck_assert(json_is_false(field(result, "tie")));
}

TEST(nccls_variables_bind_its_choice_but_not_the_plan)
{
    json_t *result = field(answer("plan --node h100 --sizes 1G --env NCCL_ALGO=tree"), "results.0");
    ck_assert_str_eq(string(result, "nccl.algo"), "tree");
    ck_assert_str_eq(string(result, "algo"), "nvls");
}

TEST(the_search_keeps_within_the_channel_limit)
{
    ck_assert_double_le(number(answer("plan --node h100 --sizes 1G --max-channels 6"), "results.0.channels"),
                        6);
    ck_assert_double_le(number(answer("plan --node h100 --sizes 1G --max-channels 6 --collective alltoall"),
                               "results.0.thread_blocks"),
                        6);
}

SLOW_SHARED_TEST(a_cloud_vendors_file_is_planned_at_4096_gpus_and_the_plan_verifies)
{
    const char *path = scratch_file("plan.xml", NULL);
    json_t *plan = answer(
        "plan " SHARED "/samples/nccl-topo/azure-ndv5.xml --gpu h100 --nodes 512 --sharp --output %s", path);
    ck_assert_double_eq(number(plan, "ranks"), 4096);
    ck_assert_uint_eq(json_array_size(field(plan, "results")), 31);
    ck_assert_uint_le(json_array_size(field(plan, "ranges")), 6);
    ck_assert(json_is_true(field(answer("verify %s", path), "ok")));
}
