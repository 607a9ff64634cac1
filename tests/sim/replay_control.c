/* What a replay tells and asks its scheduler, and how it ends when it is cancelled. */
#include "planner/replay.h"
#include "sim/replay/call_cache.h"
#include "tests/support.h"
#include "traces/bare_collective.h"

/* It passes each query on to NCCL's choice. */
typedef struct {
    int32_t *last_tenant;
    bool cancels;
} Spy;

static gpointer choose_and_spy(const void *context, const FcCallQuery *query, GError **error)
{
    const Spy *spy = context;
    const FcScheduler nccl = fc_scheduler_of(&(const FcCallPolicy){0});
    gpointer owner = nccl.choose(nccl.context, query, error);
    *spy->last_tenant = query->tenant;
    if (spy->cancels)
        fc_context_current()->is_cancelled = true;
    return owner;
}

static bool replay_second_of_two(const Spy *spy, GError **error)
{
    const FcJob *job = job_of("--node h100 --nodes 2");
    g_autoptr(FcWorkload) workload =
        fc_workload_of_collective(FC_ALLREDUCE, NULL, &(int64_t){FC_MIB}, 1, job->rank_count);
    const FcJob *const jobs[] = {NULL, job};
    const FcReplay replay = {.workloads = (const FcWorkload *const[]){NULL, workload},
                             .tenant_count = 2,
                             .epochs = &(FcClusterEpoch){0, jobs, jobs},
                             .epoch_count = 1,
                             .scheduler = {choose_and_spy, fc_scheduler_of(NULL).release, spy}};
    g_autoptr(FcContext) context = fc_context_new();
    g_auto(FcContextScope) scope = fc_context_enter(context);
    g_auto(FcStepTime) result = {0};
    return fc_replay_alone(&replay, 1, &result, error);
}

TEST(a_tenant_that_is_replayed_alone_keeps_its_number)
{
    int32_t tenant = FC_NONE;
    ck_assert(replay_second_of_two(&(Spy){&tenant, false}, NULL));
    ck_assert_int_eq(tenant, 1);
}

TEST(a_replay_that_is_cancelled_midway_fails_as_cancelled)
{
    g_autoptr(GError) error = NULL;
    ck_assert(!replay_second_of_two(&(Spy){&(int32_t){0}, true}, &error));
    ck_assert(g_error_matches(error, FC_ERROR, FC_ERROR_CANCELLED));
}

/* Counts the sizes that it is asked to time. */
static gpointer choose_and_count(const void *context, const FcCallQuery *query, GError **error)
{
    const FcScheduler nccl = fc_scheduler_of(&(const FcCallPolicy){0});
    *(int32_t *)context += query->count;
    return nccl.choose(nccl.context, query, error);
}

static double step_s_with(const FcJob *job, FcScheduler scheduler, FcCallCache *cache, FcCollective collective,
                          int32_t size_count)
{
    g_autoptr(FcWorkload) workload =
        fc_workload_of_collective(collective, NULL, (int64_t[]){FC_MIB, FC_GIB}, size_count, job->rank_count);
    const FcReplay replay = {.workloads = (const FcWorkload *const[]){workload},
                             .tenant_count = 1,
                             .epochs = &(FcClusterEpoch){0, &job, &job},
                             .epoch_count = 1,
                             .scheduler = scheduler,
                             .threads = 1,
                             .cache = cache};
    g_auto(FcStepTime) result = {0};
    ck_assert(fc_replay(&replay, &result, NULL));
    return result.step_s;
}

TEST(a_cache_times_each_call_once_and_changes_no_answer)
{
    const FcJob *job = job_of("--node h100 --nodes 4 --net roce --radix 4");
    int32_t asked = 0;
    const FcScheduler scheduler = {choose_and_count, fc_scheduler_of(NULL).release, &asked};
    for (const FcCollective *kind = (FcCollective[]){FC_ALLREDUCE, FC_SENDRECV, FC_COLLECTIVE_COUNT};
         *kind != FC_COLLECTIVE_COUNT; kind++) {
        g_autoptr(FcCallCache) cache = fc_call_cache_new(job, scheduler);
        asked = 0;
        const double expected_s = step_s_with(job, scheduler, NULL, *kind, 2);
        const int32_t calls = asked;
        step_s_with(job, scheduler, cache, *kind, 1);
        ck_assert_double_eq(step_s_with(job, scheduler, cache, *kind, 2), expected_s);
        ck_assert_double_eq(step_s_with(job, scheduler, cache, *kind, 2), expected_s);
        ck_assert_int_eq(asked, (int64_t)2 * calls);
    }
}

TEST(a_cache_is_passed_by_on_another_job)
{
    const FcJob *fast = job_of("--node h100 --nodes 2");
    const FcJob *slow = job_of("--node h100 --nodes 2 --nic-gbps 100");
    const FcScheduler nccl = fc_scheduler_of(&(const FcCallPolicy){0});
    g_autoptr(FcCallCache) cache = fc_call_cache_new(fast, nccl);
    step_s_with(fast, nccl, cache, FC_ALLREDUCE, 2);
    ck_assert_double_eq(step_s_with(slow, nccl, cache, FC_ALLREDUCE, 2),
                        step_s_with(slow, nccl, NULL, FC_ALLREDUCE, 2));
}
