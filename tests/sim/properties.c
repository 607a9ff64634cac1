/* What must hold for any cluster, on seeded random ones. */
#include "tests/support.h"

#include "planner/what_if.h"

enum {
    CASES = SWEPT(60)
};

static const char *faster_model(const FcJob *job, double factor)
{
    const FcGpuModel *gpu = fc_job_gpu(job, 0)->model;
    const FcCluster *cluster = job->cluster;
    return text_of(
        "--set gpu.*.copy_gbs=%f --set net.%s.qp_gbs=%f --set net.tcp.qp_gbs=%f --set protocol.ll.proxy_gbs=%f",
        factor * gpu->copy_bytes_per_s / FC_GBS, cluster->network->name,
        factor * cluster->network->qp_bytes_per_s / FC_GBS, factor * cluster->sockets->qp_bytes_per_s / FC_GBS,
        factor * cluster->model->protocols[FC_PROTOCOL_LL]->proxy_bytes_per_s / FC_GBS);
}

/* The planner keeps its graphs and layouts, so the schedule is the same. */
static double time_on(RandomCase *made, const FcJob *job)
{
    FcOutcome outcome = {.bytes = made->outcome.bytes, .recipe = made->outcome.recipe};
    ck_assert(fc_planner_predict_on(made->planner, job, &outcome, 1, NULL));
    return outcome.prediction.time_s;
}

TEST(scaling_every_rate_up_never_slows_a_schedule_nor_speeds_it_by_more)
{
    int32_t quickened = 0;
    for (uint64_t seed = 1; seed <= CASES; seed++) {
        RandomCase made = random_case(seed);
        const FcJob *job = made.planner->job;
        const double before_s = time_on(&made, job);
        const double factor = seed % 2 ? 1.1 : 3;
        const FcJob *faster = job_of(text_of("%s %s", made.cluster, faster_model(job, factor)));
        for (int32_t link = 0; link < job->cluster->link_count; link++)
            faster->cluster->link_bytes_per_s[link] = factor * job->cluster->link_bytes_per_s[link];
        const double after_s = time_on(&made, faster);
        ck_assert_msg(after_s <= before_s * (1 + 1e-9) && after_s * factor >= before_s * (1 - 1e-6),
                      "%s: %g s became %g", made.command, before_s, after_s);
        quickened += after_s < 0.95 * before_s;
    }
    ck_assert_int_gt(quickened, CASES / 4);
}

TEST(renaming_the_nodes_changes_no_time)
{
    for (uint64_t seed = 1; seed <= CASES / 2; seed++) {
        const RandomCase made = random_case(seed);
        const char *names = "zulu";
        for (int32_t node = made.planner->job->cluster->node_count - 1; node > 0; node--)
            names = text_of("%s,%c%d", names, 'a' + (int)(fc_mix(seed, (uint64_t)node) % 26), node);
        ck_assert_msg(time_us("%s --names %s", made.command, names) == time_us("%s", made.command), "%s",
                      made.command);
    }
}

static void check_threads(const char *line)
{
    ck_assert_msg(json_equal(answer("%s --threads 1", line), answer("%s --threads 8", line)), "%s", line);
}

SLOW_TEST(results_are_the_same_on_1_and_8_threads)
{
    for (uint64_t seed = 1; seed <= 8; seed++) {
        const RandomCase made = random_case(seed);
        const char *call =
            text_of("%s --collective %s", made.cluster, fc_collective_names[made.planner->collective]);
        check_threads(text_of("sim %s", call));
        check_threads(text_of("plan %s --sizes 4K,%" PRId64 " --no-advice", call, made.outcome.bytes));
    }
    check_threads("replay --node h100 --nodes 4 --net roce --radix 8 --placement random --model llama3-8b --tp "
                  "4 --pp 2 --seq 512 --global-batch 16");
    check_threads("compare lab-8x2x100 --vary qps=1,4 --radix 8 --placement random --seeds 2 --sizes 64M");
    check_threads("diagnose docs/examples/all_reduce.log");
}
