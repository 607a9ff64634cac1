#include "tests/support.h"

#define IDEAL "--proto simple --profile ideal --sizes 8G"
#define BYTES (8.0 * FC_GIB)

/* A100: NVLink carries 300 GB/s, and each of 8 NICs 25. */
TEST(rings_at_two_levels_take_the_sum_of_their_phases)
{
    const double seconds = 2 * BYTES * (7.0 / 8 / 300e9 + 3.0 / 4 / 8 / 25e9);
    assert_near(time_us("--node a100 --nodes 4 --levels node=ring,cluster=ring " IDEAL), seconds / FC_US, 1e-3);
    assert_near(time_us("--node a100 --nodes 4 --levels node=ring,cluster=ring --collective allgather " IDEAL),
                seconds / 2 / FC_US, 1e-3);
}

TEST(halving_moves_what_a_ring_does_at_any_count)
{
    for (int32_t nodes = 2; nodes <= 15; nodes++)
        assert_near(time_us("--node host --nodes %d --nic-gbps 8 --levels cluster=halving " IDEAL, nodes),
                    2 * BYTES * (nodes - 1) / nodes / 1e9 / FC_US, 1e-3);
}

/* Each leaf's uplink carries the data once each way, where a ring sends it 2 * 7 / 8 times. */
TEST(a_level_at_the_leaves_spares_their_uplinks)
{
    const char *cluster = "--node host --nodes 16 --use-nodes 8 --nic-gbps 8 --wiring tor --radix 8 --taper 4 "
                          "--fault link-slow:leaf=0,uplink=0,gbps=1";
    assert_near(time_us("%s --algo ring " IDEAL, cluster), 1.75 * BYTES / 0.125e9 / FC_US, 1e-3);
    assert_near(time_us("%s --levels leaf=ring,cluster=ring " IDEAL, cluster),
                (1 / 0.125e9 + 1.5 / 1e9) * BYTES / FC_US, 1e-3);
}

TEST(one_shot_sends_everything_to_everyone_and_two_shot_what_a_ring_does)
{
    assert_near(time_us("--node a100 --algo oneshot " IDEAL), 7 * BYTES / 300e9 / FC_US, 1e-3);
    assert_near(time_us("--node a100 --algo twoshot " IDEAL), 1.75 * BYTES / 300e9 / FC_US, 1e-3);
    assert_mentions(refusal("sim --node a100 --nodes 2 --algo oneshot"), "one node or scale-up domain");
}

TEST(all_to_all_in_two_levels_crosses_nvlink_and_then_the_rails)
{
    assert_near(time_us("--node a100 --nodes 4 --collective alltoall --algo hierarchical " IDEAL),
                BYTES * (7.0 / 8 / 300e9 + 3.0 / 4 / 25e9) / FC_US, 1e-3);
}

TEST(levels_that_cannot_run_are_refused_with_the_reason)
{
    static const char *const cases[][2] = {
        {"--levels node=ring,pod=tree", "this job has the levels node, cluster"},
        {"--levels node=ring", "needs a method"},
        {"--levels node=rign,cluster=tree", "did you mean \"ring\""},
        {"--levels node", "write it like"},
        {"--levels node=ring,node=tree", "twice"},
        {"--levels node=ring,cluster=switch", "SHARP"},
        {"--levels node=ring,cluster=direct", "each other's memory"},
        {"--levels node=switch,cluster=tree --proto ll", "only simple"},
        {"--levels node=ring,cluster=tree --collective allgather", "no tree"},
        {"--levels node=ring,cluster=tree --collective broadcast", "does not serve"},
        {"--levels node=ring,cluster=tree --algo ring", "--algo hierarchical"},
        {"--env NCCL_ALGO=hierarchical", "no algorithm that NCCL has"},
    };
    for (int32_t i = 0; i < FC_COUNT(cases); i++)
        assert_mentions(refusal("sim --node h100 --nodes 4 --sizes 1M %s", cases[i][0]), cases[i][1]);
}

TEST(a_saved_hierarchical_plan_gives_the_same_time)
{
    const char *path = scratch_file("plan.xml", NULL);
    json_t *planned = field(answer("plan --node h100 --nodes 3 --fault nic-slow:node=1,nic=0,gbps=25 --levels "
                                   "node=switch,cluster=tree --sizes 64M --output %s",
                                   path),
                            "results.0");
    json_t *reopened = field(answer("sim --plan %s --sizes 64M", path), "results.0");
    ck_assert_str_eq(string(reopened, "levels"), "node=switch,cluster=tree");
    ck_assert(json_is_true(field(reopened, "balanced")));
    ck_assert_double_eq(number(reopened, "time_us"), number(planned, "time_us"));
}
