/* The times of dispatch and combine against closed forms, each other and published figures. */
#include "tests/support.h"

#define TOKENS "--tokens 4096 --hidden 7168 --topk 8 "
#define DISPATCH "--collective dispatch " TOKENS
#define IDEAL "--profile ideal "

/* The time that one copy of each token takes at a rate in GB/s. */
static double copy_us(double gbs)
{
    return 4096 * 2 * 7168 / gbs / 1e3;
}

TEST(at_the_wire_rate_a_nic_carries_each_copy_that_leaves_its_node)
{
    const char *cluster = IDEAL "--node h100 --nodes 8 --set gpu.h100.link_gbs=1e6";
    assert_near(time_us(DISPATCH "%s --topk-groups 2", cluster), 2 * 7 / 8.0 * copy_us(50), 0.005);
    assert_near(time_us("--collective combine " TOKENS "%s --topk-groups 2", cluster),
                2 * 7 / 8.0 * copy_us(50), 0.005);
    assert_near(time_us(DISPATCH "%s --kernel latency", cluster), 7 * copy_us(50), 0.005);
    assert_near(time_us(DISPATCH "%s --kernel latency --imbalance 1.5", cluster), 1.5 * 7 * copy_us(50), 0.02);
    assert_near(time_us(DISPATCH "%s --kernel latency --nics 16 --nic-gbps 100", cluster), 7 * copy_us(25),
                0.005);
}

TEST(one_rack_needs_no_network_and_two_exchange_one_copy)
{
    json_t *one = answer("sim " DISPATCH IDEAL "--node gb200 --nodes 16");
    ck_assert(number(one, "results.0.network_copies") == 0);
    assert_near(number(one, "results.0.time_us"), number(one, "results.0.scale_up_copies") * copy_us(900),
                0.001);
    assert_near(
        number(answer("sim " DISPATCH "--node gb200 --nodes 16 --domain 32"), "results.0.network_copies"), 1,
        0.01);
}

TEST(tapers_collisions_and_faults_slow_a_dispatch)
{
    const char *cluster = DISPATCH IDEAL "--node h100 --nodes 8 --kernel latency";
    /* A leaf holds 16 of the 64 ranks, so 6 of a token's 8 copies leave it. */
    assert_near(time_us("%s --wiring tor --radix 32 --taper 4", cluster), 6 * copy_us(50 / 4.0), 0.01);
    assert_near(time_us("%s --fault nic-slow:node=3,nic=0,gbps=100", cluster), 7 * copy_us(12.5), 0.01);
    ck_assert(time_us("%s --wiring tor --radix 16 --routing ecmp", cluster) >
              1.05 * time_us("%s --wiring tor --radix 16", cluster));
}

TEST(only_the_latency_kernel_leaves_its_rail)
{
    const char *cluster = DISPATCH "--node h800 --nodes 16 --explain";
    ck_assert(number(answer("sim %s", cluster), "tier_load.leaf_uplinks") == 0);
    ck_assert(number(answer("sim %s --kernel latency", cluster), "tier_load.leaf_uplinks") > 0);
    assert_near(time_us("%s --wiring rail-only", cluster), time_us("%s", cluster), 1e-9);
    /* With no spines, 7 in 8 of the copies that leave a node first cross NVLink to the receiver's rail. */
    assert_near(time_us("%s --kernel latency --wiring rail-only " IDEAL "--set gpu.h800.link_gbs=1", cluster),
                7 * copy_us(8), 0.02);
}

TEST(a_network_that_the_gpu_cannot_drive_pays_for_a_proxy)
{
    const char *call =
        DISPATCH IDEAL "--node h100 --nodes 2 --kernel latency --set exchange.latency.proxy_efficiency=0.5";
    assert_near(time_us("%s --net efa", call), 2 * time_us("%s --net ib", call), 0.001);
}

TEST(one_more_token_never_makes_a_call_faster)
{
    for (int32_t tokens = 256; tokens <= 1024; tokens += 256) {
        const char *call = "--collective combine --node h100 --nodes 2 --hidden 7168 --topk 8 --tokens";
        assert_near(time_us("%s %d", call, tokens + 1), 1.01 * time_us("%s %d", call, tokens), 0.02);
    }
}

TEST(the_engines_agree_on_dispatch_and_combine)
{
    for (uint64_t seed = 0; seed < SWEPT(30); seed++) {
        FcRandom random = {.seed = seed};
        const char *cluster = random_hardware(&random);
        const char *fault = random_fault(&random, job_of(cluster)->cluster);
        const char *line = text_of("%s %s --hidden 4096 --topk 6 --tokens %d --collective %s --kernel %s",
                                   cluster, fault, 1 + fc_random_below(&random, 8 << seed % 10),
                                   seed % 2 ? "dispatch" : "combine", seed % 3 ? "throughput" : "latency");
        const double ratio = time_us("%s", line) / time_us("%s --engine step", line);
        ck_assert_msg(fabs(ratio - 1) < 0.15, "%s: flow over step is %.3f", line, ratio);
    }
}

TEST(replay_times_a_dispatch_as_sim_does_whatever_chooses_the_other_schedules)
{
    const char *cluster = "--node h100 --nodes 4";
    const char *trace = scratch_file("step.txt", "fabricast workload 1\nranks 32\nprogram\n"
                                                 "dispatch tokens=4096 hidden=7168 topk=8 precision=fp8\n");
    const double expected_s = time_us(DISPATCH "%s --precision fp8", cluster) * FC_US;
    for (const char *const *choice = FC_NAMES("", "--algo best", "--algo ring"); *choice; choice++)
        assert_near(number(answer("replay %s --trace %s %s", cluster, trace, *choice), "step_s"), expected_s,
                    1e-6);
}

TEST(copies_of_a_dispatch_contend_for_tapered_uplinks)
{
    const char *line =
        "compare " DISPATCH "--precision fp8 --imbalance 1.1 --node h100 --nodes 16 --use-nodes 4 "
        "--placement random --wiring tor --radix 40 --taper 4 --seeds 1";
    ck_assert(number(answer("%s", line), "designs.0.time_s") >
              1.5 * number(answer("%s --alone", line), "designs.0.time_s"));
}

TEST(a_saved_plan_keeps_the_routing)
{
    const char *plan = scratch_file("plan.xml", NULL);
    const char *call =
        DISPATCH "--node h100 --nodes 2 --experts 64 --expert-groups 8 --topk-groups 3 --precision fp4 "
                 "--kernel latency --imbalance 1.25";
    answer("plan %s --output %s", call, plan);
    ck_assert(time_us("--plan %s", plan) == time_us("%s", call));
    ck_assert(json_is_true(field(answer("verify %s", plan), "ok")));
    assert_mentions(refusal("sim --plan %s --tokens 8", plan), "--plan and --tokens");
    assert_mentions(refusal("sim --plan %s --collective combine", plan), "the plan has no combine on 16 ranks");
    assert_mentions(
        refusal("verify %s", scratch_file("bad.xml", with_replaced(read_file(plan), "topk=\"8\"", ""))),
        "needs topk");
}

TEST(what_cannot_apply_to_a_dispatch_is_refused)
{
    static const char *const cases[][2] = {
        {"sim --collective dispatch --tokens 8 --topk 2", "needs --hidden"},
        {"sim --collective alltoall --topk 2", "--topk has no effect on alltoall"},
        {"sim --acceptance --tokens 2", "--tokens has no place"},
        {"sim " DISPATCH "--sizes 1M", "leave out --sizes"},
        {"sim " DISPATCH "--algo best", "--algo has no effect"},
        {"sim " DISPATCH "--split 2", "--split"},
        {"sim " DISPATCH "-g 2", "-g has no effect"},
        {"sim " DISPATCH "--experts 4", "--topk"},
        {"sim " DISPATCH "--expert-groups 8", "add topk-groups"},
        {"sim " DISPATCH "--nodes 6 --topk-groups 4", "256 experts do not divide into 6 nodes"},
        {"sim " DISPATCH "--expert-groups 64 --topk-groups 1", "hold only 4"},
        {"sim " DISPATCH "--imbalance 9", "more than 8 times the mean"},
        {"sim " DISPATCH "--nodes 512", "past the limit of 1024"},
        {"compare --collective combine", "needs --tokens"},
        {"plan " DISPATCH "--emit tuner", "--emit is for NCCL's collectives"},
        {"run " DISPATCH "--device nccl", "NCCL has no dispatch"},
        {"run " DISPATCH "--op max", "--op has no effect"},
    };
    for (int32_t i = 0; i < FC_COUNT(cases); i++)
        assert_mentions(refusal("%s --node h100", cases[i][0]), cases[i][1]);
}

/* DeepSeek published only bandwidths for these, so the fit never saw them. They count a copy for each node that
 * a token reaches, its own included. */
SHARED_TEST(the_throughput_kernel_is_within_15_percent_of_deepseeks_bandwidths)
{
    g_auto(GStrv) lines = g_strsplit(read_file(SHARED "/measurements/experts.jsonl"), "\n", -1);
    int32_t checked = 0;
    for (char **text = lines; *text; text++) {
        json_auto_t *line = strstr(*text, "deepseek-h800-deepep-v1-normal") ? json_loads(*text, 0, NULL) : NULL;
        for (int32_t i = 0; line && !strstr(*text, "--nodes 1 ") && i < 2; i++, checked++) {
            const char *call = fc_collective_names[FC_DISPATCH + i];
            json_t *root = answer("sim --collective %s %s", call, string(line, "options"));
            const double copies = number(root, "results.0.network_copies") / (1 - 8 / number(root, "ranks"));
            assert_near(copies * 4096 * number(root, "results.0.token_bytes") /
                            number(root, "results.0.time_us") / 1e3,
                        number(line, text_of("%s_gbs", call)), 0.15);
        }
    }
    ck_assert_int_eq(checked, 6);
}

/* Every site weighs the same. The three with a hundred points or so give a sample of them. */
SLOW_SHARED_TEST(half_of_the_published_exchanges_are_predicted_within_20_percent)
{
    g_auto(GStrv) lines = g_strsplit(read_file(SHARED "/measurements/experts.jsonl"), "\n", -1);
    g_autoptr(GHashTable) sites = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (int32_t i = 0; lines[i] && *lines[i]; i++) {
        json_auto_t *line = json_loads(lines[i], 0, NULL);
        const char *site = string(line, "site");
        if (!json_is_true(field(line, "scored")) || (g_str_has_prefix(site, "nvidia-aic") && i % 7 > 0))
            continue;
        if (!g_hash_table_contains(sites, site))
            g_hash_table_insert(sites, g_strdup(site), FC_NEW(double, 3));
        double *counts = g_hash_table_lookup(sites, site); /* all, near, and within the range */
        for (FcCollective collective = FC_DISPATCH; collective <= FC_COMBINE; collective++) {
            json_t *result = field(
                answer("sim --collective %s %s", fc_collective_names[collective], string(line, "options")),
                "results.0");
            const double measured_us = number(line, text_of("%s_us", fc_collective_names[collective]));
            counts[0]++;
            counts[1] += fabs(log(number(result, "time_us") / measured_us)) <= log(1.2);
            counts[2] += number(result, "low_us") <= measured_us && measured_us <= number(result, "high_us");
        }
    }
    g_autoptr(GList) all = g_hash_table_get_values(sites);
    double near = 0;
    double within = 0;
    for (const GList *it = all; it; it = it->next) {
        const double *counts = it->data;
        near += counts[1] / counts[0] / g_hash_table_size(sites);
        within += counts[2] / counts[0] / g_hash_table_size(sites);
    }
    ck_assert_double_ge(near, 0.5);
    ck_assert_double_ge(within, 0.7);
}
