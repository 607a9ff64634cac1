/* What `plan` says beside its table: placement, settings, and the plan without the faults. */
#include "tests/support.h"

#define SCATTERED                                                                                              \
    "--node a100 --names gpu[01-32] --radix 16 --wiring tor --pod 8 --pod-taper 8 --algo ring --sizes 1G"
#define FREE " --hosts gpu[01,09,17,25,02,10,18,26,19-24] --use-nodes 8"

TEST(placement_shows_its_gain_over_the_given_and_a_random_order)
{
    json_t *placement = field(answer("plan " SCATTERED FREE), "placement");
    ck_assert_str_eq(string(placement, "hosts"), "gpu[17-24]");
    ck_assert_double_eq(number(placement, "free_nodes"), 14);
    ck_assert_double_eq(number(placement, "advised.pods"), 1);
    ck_assert_double_eq(number(placement, "given.pods"), 4);
    assert_near(number(placement, "given.gain"),
                time_us(SCATTERED FREE) / time_us(SCATTERED " --hosts gpu[17-24]"), 1e-9);
    ck_assert_double_gt(number(placement, "given.gain"), 1.5);
    ck_assert_double_gt(number(placement, "random.gain"), 1.5);
    assert_near(number(placement, "random.time_us"), time_us(SCATTERED FREE " --placement random"), 1e-9);
    assert_mentions(shell_run("set -f; fabricast plan " SCATTERED FREE).out, "Take gpu[17-24]");
    ck_assert_ptr_null(json_object_get(answer("plan " SCATTERED), "placement"));
}

TEST(a_best_fit_that_the_simulator_passes_over_is_shown)
{
    json_t *placement =
        field(answer("plan nvl72-x8 --hosts rack1-tray[01-18],rack[2-3]-tray[01-10] --use-nodes 20 "
                     "--placement random --algo ring --sizes 8G"),
              "placement");
    ck_assert_str_eq(string(placement, "tightest.hosts"), "rack1-tray[01-18],rack2-tray[01-02]");
    ck_assert_double_gt(number(placement, "tightest.gain"), 1.5);
}

TEST(a_dead_node_in_the_given_order_still_leaves_a_host_file)
{
    const char *line = "plan --node host --names n[1-4] --use-nodes 2 --fault nic-down:node=0 --sizes 1M";
    assert_mentions(refusal("%s", line), "--emit hostfile");
    const char *path = scratch_file("hosts", NULL);
    assert_mentions(string(answer("%s --emit hostfile --output %s", line, path), "placement.given.cannot_run"),
                    "n1 has no usable NIC");
    ck_assert_str_eq(read_file(path), "n2\nn3\n");
    assert_mentions(refusal("%s --hosts n[1-2] --emit hostfile", line), "no usable NIC");
}

/* The setting's gain is what two runs of `sim` show. */
static void assert_gain(const char *cluster, const char *name, bool is_on, const char *without,
                        const char *with)
{
    json_t *setting = field(field(answer("plan %s --for nccl --sizes 1G", cluster), "settings"), name);
    ck_assert(json_is_true(field(setting, "on")) == is_on);
    const double gain =
        time_us("%s %s --sizes 1G", cluster, without) / time_us("%s %s --sizes 1G", cluster, with);
    ck_assert_msg(gain > 1.1, "%s gains %g on %s", name, gain, cluster);
    assert_near(number(setting, "results.0.gain"), gain, 1e-9);
}

TEST(each_setting_gains_what_the_simulation_with_and_without_it_shows)
{
    const char *roce = "--node a100 --nodes 16 --net roce --wiring tor --radix 32";
    assert_gain("--node h100 --nodes 8", "sharp", false, "", "--sharp");
    assert_gain("superpod-256", "sharp", true, "--sharp=false", "");
    assert_gain("--node h100 --nodes 8 --sharp --env NCCL_COLLNET_ENABLE=0", "sharp", false, "",
                "--env NCCL_COLLNET_ENABLE=1");
    assert_gain("--node h100", "nvls", true, "--no-nvls", "");
    assert_gain("--node h100 --env NCCL_NVLS_ENABLE=0", "nvls", false, "", "--env NCCL_NVLS_ENABLE=1");
    assert_gain(roce, "qps", false, "", "--qps 4");
    assert_gain(text_of("%s --env NCCL_IB_QPS_PER_CONNECTION=8", roce), "qps", true,
                "--env NCCL_IB_QPS_PER_CONNECTION=1", "");
    assert_gain(text_of("%s --qps 2", roce), "more_qps", false, "", "--qps 4");
    assert_gain(roce, "adaptive_routing", false, "", "--routing adaptive");
    assert_gain(text_of("%s --routing adaptive", roce), "adaptive_routing", true, "--routing ecmp", "");
}

TEST(a_setting_that_does_not_apply_says_why)
{
    static const char *const cases[][3] = {
        {"--node h100", "sharp", "does not use the network"},
        {"--node a100", "nvls", "this GPU has none"},
        {"--node h100 --nodes 2 --net roce", "sharp", "cannot reduce"},
        {"--node h100 --nodes 2 --collective broadcast", "sharp", "not use it for broadcast"},
        {"--node h100 --nodes 2 --net efa", "qps", "on efa"},
        {"--node h100 --nodes 2 --net tcp", "qps", "sockets"},
        {"--node h100 --nodes 2 --wiring tor", "adaptive_routing", "one switch"},
        {"--node h100 --algo nvls", "nvls", "cannot run without it"},
    };
    for (int32_t i = 0; i < FC_COUNT(cases); i++)
        assert_mentions(
            string(answer("plan %s --sizes 1M", cases[i][0]), text_of("settings.%s.why_not", cases[i][1])),
            cases[i][2]);
}

TEST(settings_are_compared_at_three_sizes_and_a_small_gain_is_a_tie)
{
    json_t *results = field(answer("plan --node h100 --sizes 4G,8,1K,1M,64M"), "settings.nvls.results");
    ck_assert_uint_eq(json_array_size(results), 3);
    ck_assert(number(results, "0.bytes") == 8 && number(results, "1.bytes") == FC_MIB);
    ck_assert(json_is_true(field(results, "0.tie")) && json_is_false(field(results, "2.tie")));
}

TEST(no_advice_leaves_only_the_table)
{
    const char *line = "plan " SCATTERED FREE " --fault gpu-slow:node=0";
    json_t *plan = answer("%s --no-advice", line);
    ck_assert(!json_object_get(plan, "settings") && !json_object_get(plan, "placement"));
    ck_assert_ptr_null(json_object_get(field(plan, "results.0"), "healthy"));
    assert_near(number(plan, "results.0.time_us"), number(answer("%s", line), "results.0.time_us"), 1e-12);
}

TEST(with_a_fault_the_healthy_plan_is_timed_without_and_with_it)
{
    const char *saved = scratch_file("plan.xml", NULL);
    const char *fault = "--fault nic-slow:node=1,nic=0,gbps=100";
    json_t *healthy = answer("plan --node h100 --nodes 4 --sizes 1G --output %s", saved);
    json_t *result = field(answer("plan --node h100 --nodes 4 --sizes 1G %s", fault), "results.0");
    ck_assert_ptr_null(json_object_get(field(healthy, "results.0"), "healthy"));
    assert_near(number(result, "healthy.time_us"), number(healthy, "results.0.time_us"), 1e-9);
    assert_near(number(result, "healthy.faulty_time_us"), time_us("--plan %s --sizes 1G %s", saved, fault),
                1e-9);
    assert_near(number(result, "healthy.gain"),
                number(result, "healthy.faulty_time_us") / number(result, "time_us"), 1e-9);
    ck_assert_double_gt(number(result, "healthy.gain"), 2);
    ck_assert_double_lt(number(result, "healthy.kept"), 1);
}

TEST(a_healthy_recipe_that_a_fault_stops_says_so)
{
    const char *file =
        scratch_file("cluster.xml", "<cluster format='1' node='h100'><fault kind='nvls-off'/></cluster>");
    json_t *results = field(answer("plan %s --for nccl --sizes 4G,8", file), "results");
    assert_mentions(string(results, "0.healthy.cannot_run"), "nvls-off");
    ck_assert(json_is_null(field(results, "0.healthy.faulty_time_us")));
    assert_near(number(results, "1.healthy.faulty_time_us"), number(results, "1.healthy.time_us"), 1e-9);
    assert_mentions(shell_run("fabricast plan %s --for nccl --sizes 4G", file).out, "cannot run");
}
