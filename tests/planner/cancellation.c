#include "planner/advice/healthy.h"
#include "planner/advice/placement.h"
#include "planner/advice/settings.h"
#include "planner/export/env.h"
#include "planner/search/ranges.h"
#include "tests/support.h"

#define CLUSTER "--node h100 --nodes 6 --use-nodes 4 --fault gdr-off:node=1"

static void assert_cancelled(GError **error)
{
    ck_assert(g_error_matches(*error, FC_ERROR, FC_ERROR_CANCELLED));
    g_clear_error(error);
}

static FcSearchResult search(FcPlanner *planner)
{
    FcSearchResult result = {.bytes = FC_MIB};
    ck_assert(fc_plan_cheapest(planner, &(FcSearchOptions){0}, &result, 1, NULL));
    return result;
}

static FcContextScope enter_cancelled_context(void)
{
    FcContext *context = keep(fc_context_new(), (GDestroyNotify)fc_context_free);
    atomic_store(&context->is_cancelled, true);
    return fc_context_enter(context);
}

TEST(a_cancelled_search_or_proof_ends_as_cancelled)
{
    FcPlanner *planner = planner_of(job_of(CLUSTER), FC_ALLREDUCE);
    FcSearchResult result = search(planner);
    g_autoptr(FcVerifier) verifier = fc_verifier_new();
    g_auto(FcContextScope) scope = enter_cancelled_context();
    GError *error = NULL;
    ck_assert(!fc_verify(verifier, &result.best.schedule, &error));
    assert_cancelled(&error);
    ck_assert(!fc_export_env(planner, &result, 1, &error));
    assert_cancelled(&error);
    ck_assert(!fc_plan_ranges(planner, &(FcSearchOptions){0}, true, &result, 1, &error));
    assert_cancelled(&error);
    for (FcCollective collective = FC_ALLREDUCE; collective < FC_NCCL_COLLECTIVE_COUNT; collective++) {
        ck_assert(
            !fc_plan_cheapest(planner_of(planner->job, collective), &(FcSearchOptions){0}, &result, 1, &error));
        assert_cancelled(&error);
    }
}

TEST(cancelled_advice_times_nothing_more)
{
    const FcSearchOptions options = {0};
    FcPlanner *planner = planner_of(job_of(CLUSTER), FC_ALLREDUCE);
    const FcSearchResult result = search(planner);
    g_auto(FcContextScope) scope = enter_cancelled_context();
    GError *error = NULL;
    ck_assert(!fc_healthy_plan(planner, &options, &result, 1, &error));
    assert_cancelled(&error);
    g_auto(FcSettingGains) gains = fc_setting_gains(planner, &options, &result, 1);
    assert_cancelled(&gains.kinds[FC_SETTING_NVLS].why_not);
    g_auto(FcPlacementAdvice) advice = fc_placement_advise(planner, &options, fc_timing_of(&result.nccl));
    ck_assert(advice.advised == advice.given);
}
