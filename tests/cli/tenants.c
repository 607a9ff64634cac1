/* Jobs side by side, and the copies that fill a cluster. */
#include "tests/support.h"

#define STEP "--model llama3-8b --zero 3 --seq 2048 --global-batch 32 "
#define TAPERED "--node h100 --nodes 16 --radix 32 --wiring tor --taper 8 --placement random "
/* Leaves of four hosts, with one uplink each; every pair of hosts in this order spans two leaves. */
#define PAIRS                                                                                                  \
    "--node host --nodes 16 --radix 8 --taper 4 --profile ideal --hosts "                                      \
    "'node[0,4,1,5,2,6,3,7,8,12,9,13,10,14,11,15]' "

TEST(copies_of_a_collective_share_an_uplink_evenly)
{
    const char *work = PAIRS "--use-nodes 2 --collective sendrecv --sizes 1G,4G";
    json_t *filled = field(answer("compare %s", work), "designs.0");
    json_t *alone = field(answer("compare %s --alone", work), "designs.0");
    ck_assert(number(filled, "copies") == 8 && number(filled, "idle_nodes") == 0);
    ck_assert(number(alone, "copies") == 1 && number(alone, "idle_nodes") == 14);
    assert_near(number(alone, "results.0.time_us"), time_us("%s", work), 1e-9);
    for (int32_t i = 0; i < 2; i++)
        assert_near(number(filled, text_of("results.%d.time_us", i)),
                    4 * number(alone, text_of("results.%d.time_us", i)), 1e-6);
    assert_near(number(filled, "throughput"), 2 * number(alone, "throughput"), 1e-6);
    assert_near(number(filled, "tier_load.leaf_uplinks"), 1, 1e-6);
}

TEST(a_job_may_be_a_bare_collective_with_its_own_schedule)
{
    const char *work = "--collective allgather --sizes 64M --algo ring --channels 4 --use-nodes 2";
    json_t *result = answer("replay --node h100 --nodes 4 --job '%s' --job '" STEP "--use-nodes 2'", work);
    assert_near(number(result, "step_s"), FC_US * time_us("--node h100 --nodes 4 %s", work), 1e-6);
    assert_near(number(result, "busbw_gbs"), busbw_gbs("--node h100 --nodes 4 %s", work), 1e-6);
    ck_assert(json_is_null(field(result, "fits")) && json_is_true(field(result, "jobs.1.fits")));
    static const char *const refused[][2] = {{"--sizes 1M " STEP, "a --job of its own"},
                                             {"--sizes 1M --engine step", "flow engine"},
                                             {"--algo collnetchain", "SHARP"}};
    for (int32_t i = 0; i < FC_COUNT(refused); i++)
        assert_mentions(refusal("replay --node h100 --nodes 4 --job '%s --use-nodes 2'", refused[i][0]),
                        refused[i][1]);
}

TEST(a_filled_cluster_does_the_work_of_its_jobs_named_one_by_one)
{
    const char *job = "--job '" STEP "--use-nodes 4' ";
    json_t *jobs = field(answer("replay " TAPERED "%s%s%s%s", job, job, job, job), "jobs");
    double tokens_per_s = 0;
    for (size_t i = 0; i < 4; i++)
        tokens_per_s += number(json_array_get(jobs, i), "tokens_per_s");
    json_t *design = field(answer("compare " TAPERED STEP "--use-nodes 4 --seeds 1"), "designs.0");
    assert_near(number(design, "throughput"), tokens_per_s, 1e-9);
    assert_near(number(design, "time_s"),
                number(answer("replay " TAPERED STEP "--use-nodes 4 --fill"), "step_s"), 1e-9);
    assert_near(number(answer("compare " TAPERED "--seeds 1 %s", job), "designs.0.throughput"), tokens_per_s,
                1e-9);
    ck_assert_double_gt(number(design, "time_s"), 1.2 * number(jobs, "0.alone_s"));
}

TEST(a_taper_that_suits_a_lone_job_is_not_recommended_for_a_full_cluster)
{
    const char *work =
        "--node h200 --nodes 64 --placement random --use-nodes 4 --seeds 1 --model mixtral-8x7b --ep 8 "
        "--zero 3 --seq 4096 --global-batch 32";
    ck_assert_str_eq(string(answer("compare %s --vary taper=1,8 --alone", work), "best_value"), "taper=8");
    ck_assert_str_eq(string(answer("compare %s --vary taper=1,8", work), "best_value"), "taper=1");
    const char *fixed =
        "--switch qm9700 --wiring rail --planes 1 --nics 8 --pod-taper 1 --sharp=false --vary taper=1,8";
    ck_assert_str_eq(string(answer("size %s %s --alone", work, fixed), "chosen"), "taper=8");
    ck_assert_str_eq(string(answer("size %s %s", work, fixed), "chosen"), "full fabric");
}

TEST(unlike_jobs_count_by_their_share_of_the_ranks)
{
    json_t *designs = field(answer("compare --node h100 --nodes 16 --radix 32 --wiring tor --placement random "
                                   "--seeds 1 --vary taper=1,8 "
                                   "--job '--collective alltoall --use-nodes 6' --job '" STEP "--use-nodes 2'"),
                            "designs");
    ck_assert(number(designs, "0.jobs.0.copies") == 2 && number(designs, "0.jobs.1.copies") == 2);
    assert_near(number(designs, "0.throughput") / number(designs, "1.throughput"),
                pow(number(designs, "1.jobs.0.step_s") / number(designs, "0.jobs.0.step_s"), 0.75) *
                    pow(number(designs, "1.jobs.1.step_s") / number(designs, "0.jobs.1.step_s"), 0.25),
                1e-9);
    assert_mentions(
        refusal("compare --node h100 --nodes 4 --job '--sizes 1M --use-nodes 2' --mix '1 --sizes 1M'"),
        "keep one");
    assert_mentions(refusal("compare --node h100 --nodes 4 --job '--sizes 1M --use-nodes 2' --sizes 1G"),
                    "outside every --job");
}

TEST(copies_keep_to_a_rack_and_off_excluded_nodes)
{
    json_t *racks = answer("replay --node gb200 --nodes 54 --use-nodes 8 " STEP "--fill");
    ck_assert(number(racks, "copies") == 6 && number(racks, "idle_nodes") == 6);
    assert_near(number(racks, "slowest_copy_s"), number(racks, "alone_s"), 1e-9);
    json_t *listed =
        answer("replay --node h100 --nodes 9 --hosts 'node[3-4]' --exclude 'node[0-1]' " STEP "--fill");
    ck_assert(number(listed, "copies") == 3 && number(listed, "idle_nodes") == 3);
}

TEST(a_copy_runs_at_the_pace_of_its_own_gpus)
{
    const char *cluster = scratch_file("mixed.xml", "<cluster format='3'><nodes count='3' node='h100'/>"
                                                    "<nodes count='1' node='h20'/></cluster>");
    const double fast_s = number(answer("replay --node h100 " STEP), "step_s");
    const double slow_s = number(answer("replay --node h20 " STEP), "step_s");
    json_t *result = answer("replay %s --use-nodes 1 --fill " STEP, cluster);
    assert_near(number(result, "step_s"), 4 / (3 / fast_s + 1 / slow_s), 1e-9);
    assert_near(number(result, "slowest_copy_s"), slow_s, 1e-9);
}

TEST(a_fault_on_a_copys_node_shows_and_is_not_called_idle)
{
    const char *command =
        "compare --node h100 --nodes 8 --use-nodes 4 --vary 'fault=none;nic-slow:node=6,gbps=25' " STEP;
    json_t *result = answer("%s", command);
    ck_assert_double_gt(number(result, "designs.1.time_s"), 1.1 * number(result, "designs.0.time_s"));
    ck_assert_str_eq(string(result, "warnings"), "");
    assert_mentions(warnings_from("%s --alone", command), "does not use node 6");
}

TEST(copies_that_fill_the_cluster_lose_as_much_to_their_calls_as_the_job_alone)
{
    const char *line = "replay --node h100 --nodes 2 --use-nodes 1 --model llama3-8b --zero 3 --global-batch 8";
    const double alone_s = number(answer("%s", line), "interference_s");
    ck_assert_double_gt(alone_s, 0);
    assert_near(number(answer("%s --fill", line), "interference_s"), alone_s, 1e-9);
}
