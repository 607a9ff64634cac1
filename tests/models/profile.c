#include "tests/support.h"

#define STORED "tests/data/profile-format-1.ini"

static const char *profile_file(const char *lines)
{
    return scratch_file("mine.ini", text_of("format = 1\n%s", lines));
}

static double launch_us(const char *options)
{
    return fc_job_gpu(job_of(options), 0)->model->launch_s / FC_US;
}

TEST(the_stored_profile_of_format_1_adds_a_gpu_a_nic_and_a_switch)
{
    const char *cluster = "--profile " STORED " --node x1 --nodes 2 --nic fast --switch wide";
    json_t *topology = answer("topo %s", cluster);
    ck_assert_str_eq(string(topology, "node_types.0.gpus.0.model"), "x1");
    assert_near(number(topology, "node_types.0.gpus.0.nvlink_gbs"), 10 * 12.5, 1e-9);
    ck_assert_double_eq(number(topology, "node_types.0.nics.0.gbps"), 300);
    ck_assert_double_eq(number(topology, "fabric.leaf_downlinks"), 16 * 600.0 / 300 / 2);
    ck_assert_str_eq(string(topology, "fabric.net"), "roce");
    ck_assert_double_gt(time_us("%s --sizes 8", cluster), 1000.5);
}

TEST(an_added_gpu_is_recognised_in_a_topology_by_its_id)
{
    const char *node =
        scratch_file("node.xml", "<system><cpu><pci class='0x030200' device='0x9999'/></cpu></system>");
    ck_assert_str_eq(string(answer("topo %s --profile " STORED, node), "node_types.0.gpus.0.model"), "x1");
}

TEST(set_alone_can_add_a_gpu_and_a_server)
{
    assert_near(wire_busbw_gbs("--set gpu.x2.like=h100 --set gpu.x2.links=6 --node x2"), 6 * 25, 0.01);
    ck_assert_int_eq(job_of("--set node.big.like=h100 --set node.big.gpus=16 --node big")->rank_count, 16);
}

TEST(a_part_inherits_what_is_set_on_the_part_it_is_like)
{
    assert_near(launch_us("--node h200 --set gpu.hopper.launch_us=77"), 77, 1e-9);
    assert_near(launch_us("--node h200 --set gpu.h200.launch_us=55 --set gpu.hopper.launch_us=77"), 55, 1e-9);
    ck_assert_double_eq(launch_us("--node a100 --set gpu.hopper.launch_us=77"), launch_us("--node a100"));
}

TEST(set_wins_over_a_profile_and_its_wildcards)
{
    const char *profile = profile_file("[gpu h100]\nlaunch_us = 11\n[gpu *]\nlaunch_us = 22\n");
    assert_near(launch_us(text_of("--node h100 --profile %s", profile)), 22, 1e-9);
    assert_near(launch_us(text_of("--set gpu.h100.launch_us=33 --node h100 --profile %s", profile)), 33, 1e-9);
    assert_near(launch_us(text_of("--set gpu.hopper.launch_us=44 --node h100 --profile %s", profile)), 44,
                1e-9);
}

TEST(a_profile_is_read_as_people_write_ini_files)
{
    const char *forms[] = {"[GPU H100]\r\nLaunch_us=7.5\r\n", "[gpu.h100]\n\tlaunch_us = \"7.5\"",
                           "gpu.h100.launch_us = 75e-1",
                           "; ours\n[ gpu h100 ] # ours\nlaunch_us = 7.5 ; measured\n"};
    for (int32_t i = 0; i < FC_COUNT(forms); i++)
        assert_near(launch_us(text_of("--node h100 --profile %s", profile_file(forms[i]))), 7.5, 1e-9);
}

TEST(a_wrong_profile_is_refused_with_its_line_and_a_remedy)
{
    const char *cases[][2] = {
        {"[gpu h100]\nlanch_us = 1",
         ":3: gpu.h100.lanch_us: a gpu has no key \"lanch_us\"; did you mean \"launch_us\"?"},
        {"[gpu h1000]\nlaunch_us = 1", ":3: the catalogue has no gpu \"h1000\""},
        {"[gup h100]\nlaunch_us = 1", "did you mean \"gpu\"?"},
        {"[net myrinet]\nlike = ib", ":3: there is no net \"myrinet\""},
        {"[h100]", ":2: a heading needs a kind and a name"},
        {"[gpu h100]\nlaunch_us: 1", ":3: \"launch_us: 1\" is neither"},
        {"[gpu h100]\nlaunch_us = 1,5", "with a decimal point"},
        {"[gpu h100]\nlink_gbs = 0", ":3: link_gbs=\"0\" cannot be used"},
        {"[gpu h100]\nlaunch_us = nan", ":3: launch_us=\"nan\" cannot be used"},
        {"[gpu h100]\nlinks = 1\nlinks = 2", ":4: gpu.h100.links was already set on line 3"},
        {"gpu.a.like = b\ngpu.b.like = a", "leads round in a circle"},
        {"node.h100.cpu = z80", ":2: cpu=\"z80\" is not in the catalogue"},
        {"launch_us = 1", ":2: \"launch_us\" is not a parameter"},
    };
    for (int32_t i = 0; i < FC_COUNT(cases); i++)
        assert_mentions(refusal("topo --node h100 --profile %s", profile_file(cases[i][0])), cases[i][1]);
}

TEST(a_profile_must_say_a_format_that_this_release_reads)
{
    assert_mentions(refusal("topo --node h100 --profile %s", scratch_file("none.ini", "")), "`format = 1`");
    assert_mentions(refusal("topo --node h100 --profile %s", scratch_file("later.ini", "format = 2")),
                    "upgrade fabricast");
}

TEST(pcie_rates_follow_the_line_code_of_each_generation)
{
    const double wire_gbs[] = {4, 8, 15.754, 31.508, 63.015, 121};
    for (int32_t generation = 1; generation <= FC_COUNT(wire_gbs); generation++) {
        assert_near(fc_pcie_bytes_per_s(generation, 16), wire_gbs[generation - 1] * FC_GBS, 1e-4);
        assert_near(fc_pcie_planning_bytes_per_s(generation, 16), 1.5 * (1 << generation) * FC_GBS, 1e-9);
    }
}
