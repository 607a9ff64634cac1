/* The catalogue's model against published measurements, and the effects that buyers expect of it. */
#include "tests/support.h"

TEST(large_allreduce_is_within_a_tenth_of_published_bus_bandwidths)
{
    static const struct {
        const char *options;
        double gbs;
    } published[] = {
        {"--node a100", 235},
        {"--node h200 --algo ring", 368},
        {"--node h200 --algo nvls", 482},
        {"--node b200 --algo ring", 682},
        {"--node b200 --algo nvls", 838},
        {"--node gb300 --nodes 16", 930},
        {"--node b200 --nodes 8 --qps 2 --algo ring", 389},
        {"--node b200 --nodes 8 --qps 2 --algo tree", 195},
    };
    for (int32_t i = 0; i < FC_COUNT(published); i++)
        assert_near(busbw_gbs("%s --sizes 16G", published[i].options), published[i].gbs, 0.1);
}

TEST(a_tree_is_bound_by_its_thread_blocks)
{
    assert_mentions(
        string(answer("sim --node b200 --nodes 8 --qps 2 --algo tree --sizes 16G"), "results.0.bottleneck"),
        "thread blocks");
}

TEST(at_4096_gpus_a_tree_wins_small_sizes_by_over_20_times)
{
    ck_assert_double_gt(time_us("superpod-4096 --algo ring --sizes 1K"),
                        20 * time_us("superpod-4096 --algo tree --sizes 1K"));
}

TEST(a_slow_or_lost_nic_slows_a_ring)
{
    const char *ring = "--node h100 --nodes 8 --algo ring --sizes 16G";
    ck_assert_double_gt(time_us("%s --fault nic-slow:node=3,nic=0,gbps=100", ring), 3 * time_us("%s", ring));
    ck_assert_double_gt(time_us("%s --fault nic-down:node=3,nic=0", ring), time_us("%s", ring));
}

TEST(a_taper_costs_a_scattered_ring_dearly_and_a_packed_one_nothing)
{
    const char *ring = "--node h100 --nodes 256 --algo ring --sizes 16G";
    assert_near(time_us("%s --taper 4", ring), time_us("%s", ring), 0.01);
    ck_assert_double_gt(time_us("%s --taper 4 --placement random", ring), 2.5 * time_us("%s", ring));
}

TEST(hash_collisions_slow_ecmp_and_queue_pairs_thin_them)
{
    const char *sends = "--node host --nodes 256 --nic-gbps 400 --placement random --profile ideal "
                        "--collective sendrecv --channels 1 --sizes 1G";
    const double adaptive_us = time_us("%s", sends);
    const double one_us = time_us("%s --routing ecmp", sends);
    ck_assert_double_gt(one_us, 2.5 * adaptive_us);
    ck_assert_double_lt(time_us("%s --routing ecmp --qps 16", sends), one_us / 1.8);
}

TEST(a_range_is_wider_where_nothing_was_measured)
{
    json_t *measured = field(answer("sim --node h100 --nodes 64 --sizes 1G"), "results.0");
    json_t *hashed = field(answer("sim --node h100 --nodes 64 --sizes 1G --routing ecmp"), "results.0");
    ck_assert_double_lt(number(measured, "low_us"), number(measured, "time_us"));
    ck_assert_double_gt(number(measured, "high_us"), number(measured, "time_us"));
    ck_assert_double_gt(number(hashed, "high_us") / number(hashed, "low_us"),
                        number(measured, "high_us") / number(measured, "low_us"));
}
