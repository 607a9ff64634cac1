#include "tests/support.h"

static FcVerdict cheapest(FcPlanner *planner, int64_t bytes)
{
    FcVerdict verdict = {.bytes = bytes};
    ck_assert(fc_plan_cheapest(planner, &(FcSearchOptions){0}, &verdict, 1, NULL));
    return verdict;
}

TEST(the_plan_is_never_slower_than_any_algorithm_that_nccl_could_be_held_to)
{
    for (uint64_t seed = 3000; seed < 3040; seed++) {
        RandomCase sample = random_case(seed);
        const FcVerdict verdict = cheapest(sample.planner, sample.outcome.bytes);
        ck_assert_double_le(verdict.best.prediction.time_s, verdict.nccl.prediction.time_s);
        for (FcAlgorithmId algorithm = FC_TREE; algorithm < FC_ALGORITHM_COUNT; algorithm++) {
            FcOutcome held = {.bytes = sample.outcome.bytes};
            if (fc_nccl_choice(sample.planner, &(FcLimits){.algorithms = FC_BIT(algorithm)}, held.bytes,
                               &held.recipe, NULL) &&
                fc_planner_predict(sample.planner, FC_ENGINE_FLOW, &held, 1, NULL))
                ck_assert_msg(verdict.best.prediction.time_s <= held.prediction.time_s * (1 + 1e-9), "%s",
                              sample.command);
        }
        release_kept();
    }
}

TEST(cutting_candidates_by_their_bound_and_threads_change_no_plan)
{
    for (uint64_t seed = 4000; seed < 4025; seed++) {
        RandomCase sample = random_case(seed);
        sample.planner->threads = 8;
        const FcVerdict quick = cheapest(sample.planner, sample.outcome.bytes);
        sample.planner->threads = 1;
        sample.planner->shortcuts = FC_SHORTCUTS_OFF;
        const FcVerdict thorough = cheapest(sample.planner, sample.outcome.bytes);
        ck_assert_msg(fc_recipe_equal(&quick.best.recipe, &thorough.best.recipe), "%s", sample.command);
        assert_near(quick.best.prediction.time_s, thorough.best.prediction.time_s, 1e-9);
        release_kept();
    }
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
}

SHARED_TEST(a_cloud_vendors_file_is_planned_at_4096_gpus_and_the_plan_verifies)
{
    const char *path = scratch_file("plan.xml", NULL);
    json_t *plan = answer(
        "plan " SHARED "/samples/nccl-topo/azure-ndv5.xml --gpu h100 --nodes 512 --sharp --output %s", path);
    ck_assert_double_eq(number(plan, "ranks"), 4096);
    ck_assert_uint_eq(json_array_size(field(plan, "results")), 31);
    ck_assert_uint_le(json_array_size(field(plan, "ranges")), 6);
    ck_assert(json_is_true(field(answer("verify %s", path), "ok")));
}
