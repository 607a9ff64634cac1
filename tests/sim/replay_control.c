/* What a replay tells its scheduler, and how it ends when it is cancelled. */
#include "planner/replay.h"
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
        fc_workload_of_collective(FC_ALLREDUCE, &(int64_t){FC_MIB}, 1, job->rank_count);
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
