/* Under --algo best, more or better hardware is never slower. */
#include "tests/support.h"

/* The flow engine's estimate of queueing moves by a few parts in a thousand with the order of a link's
 * messages. */
#define QUEUEING_SLACK 1.01

static void check_no_slower(const char *call, const char *lesser, const char *better)
{
    const double lesser_us = time_us("%s %s --algo best", call, lesser);
    const double better_us = time_us("%s %s --algo best", call, better);
    ck_assert_msg(better_us <= QUEUEING_SLACK * lesser_us, "%s: %g us with \"%s\", but %g with \"%s\"", call,
                  lesser_us, lesser, better_us, better);
}

SLOW_TEST(better_hardware_is_never_slower)
{
    static const char *const upgrades[][2] = {
        {"--nics 1", "--nics 2"},
        {"--nics 3", "--nics 4"},
        {"--nic-gbps 100", "--nic-gbps 200"},
        {"--radix 16 --wiring tor --taper 4", "--radix 16 --wiring tor --taper 2"},
        {"--radix 16 --wiring tor --net roce", "--radix 16 --wiring tor --net roce --routing adaptive"},
        {"", "--sharp"},
        {"--fault nvls-off:node=1", ""},
        {"--fault nic-down:node=1,nic=0", ""},
        {"--fault nic-slow:node=1,nic=0", ""},
        {"--fault gpu-slow:node=1,gpu=0", ""},
        {"--fault pcie-narrow:node=1,gpu=0", ""},
        {"--fault nvlink-off:node=1,gpu=0", ""},
        {"--fault gdr-off:node=1", ""},
    };
    for (uint64_t seed = 0; seed < SWEPT(5) * G_N_ELEMENTS(upgrades); seed++) {
        FcRandom random = {.seed = seed};
        const char *node = PICK(&random, "h100", "a100", "b200", "gb200 --domain 4");
        const int32_t nodes = 2 + fc_random_below(&random, 3);
        const char *collective = fc_collective_names[fc_random_below(&random, FC_NCCL_COLLECTIVE_COUNT)];
        /* A send has no choice of NIC, and its relay to another rail shows in the smallest sizes. */
        const int32_t min_power = strcmp(collective, "sendrecv") == 0 ? 20 : 12;
        const int64_t bytes = INT64_C(1) << (min_power + fc_random_below(&random, 31 - min_power));
        const char *const *upgrade = upgrades[seed % G_N_ELEMENTS(upgrades)];
        check_no_slower(
            text_of("--node %s --nodes %d --collective %s --sizes %" PRId64, node, nodes, collective, bytes),
            upgrade[0], upgrade[1]);
        release_kept();
    }
}

TEST(a_larger_domain_is_never_slower)
{
    for (FcCollective collective = FC_ALLREDUCE; collective < FC_NCCL_COLLECTIVE_COUNT; collective++) {
        const char *call = text_of("--node gb200 --nodes 3 --collective %s --sizes %s",
                                   fc_collective_names[collective], collective % 2 ? "16K" : "64M");
        check_no_slower(call, "--domain 4", "--domain 8");
        check_no_slower(call, "--domain 8", "--domain 12");
    }
}

TEST(a_sound_domain_may_take_as_many_channels_as_nccl_gives_one_that_has_lost_a_link)
{
    check_no_slower("--node gb200 --domain 8 --nodes 2 --sizes 16M", "--fault nvlink-off:node=1,gpu=0,switch=0",
                    "");
}

TEST(a_broadcast_may_leave_nics_unused)
{
    const char *call = "--node h100 --nodes 8 --collective broadcast --sizes 4M";
    check_no_slower(call, "--nics 1", "--nics 2");
    ck_assert_str_eq(string(answer("sim %s --nics 2 --algo best", call), "results.0.algo"), "chain");
}

TEST(a_two_level_all_to_all_on_unequal_domains_is_right)
{
    const char *plan = scratch_file("plan.xml", NULL);
    answer("plan --node gb200 --nodes 5 --domain 12 --collective alltoall --algo hierarchical --sizes 1M "
           "--no-advice --output %s",
           plan);
    ck_assert(json_is_true(field(answer("verify %s", plan), "ok")));
}
