/* Mistakes that were reported against other simulators and libraries. */
#include "tests/support.h"

TEST(sizes_above_4_gib_take_as_long_as_their_bytes_need)
{
    const char *pair = "--node a100 --nodes 2 --gpus-per-node 1 --nics 1 --nic-gbps 100";
    const char *calls[] = {"allgather --sizes 6467616768", "reducescatter --sizes 12935233536"};
    const double sent_bytes[] = {3233808384, 6467616768};
    for (int32_t i = 0; i < FC_COUNT(calls); i++) {
        const double min_us = sent_bytes[i] / (100 * FC_GBPS) / FC_US;
        ck_assert_double_ge(time_us("%s --collective %s", pair, calls[i]), min_us);
        assert_near(time_us("%s --collective %s --profile ideal", pair, calls[i]), min_us, 0.01);
    }
}

TEST(time_does_not_fall_as_the_size_crosses_32_bits)
{
    json_t *run = answer("sim --node a100 --nodes 2 --sizes 2047M,2G,2049M,4095M,4G,4097M");
    for (int32_t i = 1; i < 6; i++)
        ck_assert_double_ge(number(run, text_of("results.%d.time_us", i)),
                            number(run, text_of("results.%d.time_us", i - 1)));
}

TEST(messages_smaller_than_the_group_take_the_latency)
{
    for (const char *const *collective = fc_nccl_collective_names; *collective; collective++) {
        json_t *run = answer("sim --node h100 --collective %s --sizes 1,4,7,1K,64K", *collective);
        for (int32_t i = 0; i < 5; i++) {
            const double took_us = number(run, text_of("results.%d.time_us", i));
            ck_assert_msg(took_us > 1 && took_us < 100, "%s takes %g us", *collective, took_us);
        }
    }
}

TEST(domains_of_six_among_32_ranks_gather_everything)
{
    const char *cluster = "--node gb200 --nodes 8 --domain 6";
    const FcJob *job = job_of(cluster);
    ck_assert_int_eq(job->island_count, 6);
    for (int32_t island = 0; island < 6; island++)
        ck_assert_int_eq(fc_job_island_size(job, island), island < 5 ? 6 : 2);
    const char *plan = scratch_file("plan.xml", NULL);
    json_t *run = answer("plan %s --collective allgather --sizes 32M --output %s", cluster, plan);
    ck_assert(json_is_true(field(answer("verify %s", plan), "ok")));
    /* The domain of two takes in 30 MiB through its node's four NICs at best. */
    ck_assert_double_ge(number(run, "results.0.time_us"), 30.0 * FC_MIB / (4 * 400 * FC_GBPS) / FC_US);
}

TEST(elements_that_do_not_divide_among_the_ranks_are_padded)
{
    const char *call =
        "--node a100-quad --profile ideal --collective reducescatter --proto simple --channels 1";
    ck_assert_double_gt(time_us("%s --sizes %d", call, 73 * 4), time_us("%s --sizes %d", call, 72 * 4));
    ck_assert_double_le(time_us("%s --sizes %d", call, 73 * 4), time_us("%s --sizes %d", call, 76 * 4));
}

static json_t *gpu_in_slot(const char *link)
{
    const char *text =
        text_of("<system version='1'><cpu numaid='0'>\n<pci class='0x030200' %s/></cpu></system>", link);
    return answer("topo %s --gpu l40s", scratch_file("slot.xml", text));
}

TEST(an_unreadable_pcie_speed_falls_back_to_12_gbs_with_a_warning)
{
    const char *unreadable[] = {"link_speed='Unknown' link_width='0'", "link_speed='' link_width=''"};
    const char *readable[] = {"link_speed='16 GT/s' link_width='16'",
                              "link_speed='16.0 GT/s PCIe' link_width='16'"};
    for (int32_t i = 0; i < 2; i++) {
        json_t *guessed = gpu_in_slot(unreadable[i]);
        ck_assert_double_eq(number(guessed, "node_types.0.gpus.0.pcie_planning_gbs"), 12);
        assert_mentions(string(guessed, "warnings"), "slot.xml:2: link_speed");
        json_t *read = gpu_in_slot(readable[i]);
        ck_assert_double_eq(number(read, "node_types.0.gpus.0.pcie_planning_gbs"), 24);
        ck_assert_str_eq(string(read, "warnings"), "");
    }
}

TEST(hosts_with_different_nics_are_flagged_and_bound_by_the_weaker)
{
    const char *cluster =
        scratch_file("unequal.xml", "<cluster format='1'><nodes node='h100' nics='2' names='two'/>"
                                    "<nodes node='h100' nics='1' names='one'/></cluster>");
    json_t *topology = answer("topo %s", cluster);
    ck_assert_double_eq(number(topology, "nics"), 3);
    assert_mentions(string(topology, "warnings"), "one has 1 usable NIC (400 Gb/s in all) and two has 2");
    assert_near(wire_busbw_gbs("%s", cluster), 50, 0.01);
}

TEST(one_rank_uses_no_link_and_divides_by_nothing)
{
    for (const char *const *collective = fc_nccl_collective_names; *collective; collective++) {
        json_t *run =
            answer("sim --node h100 --gpus-per-node 1 --collective %s --sizes 134217728", *collective);
        ck_assert_double_gt(number(run, "results.0.time_us"), 0);
        ck_assert_double_eq(number(run, "results.0.busbw_gbs"), 0);
        ck_assert_uint_eq(json_array_size(field(run, "results.0.busiest_links")), 0);
    }
}
