/* Scale-up domains: their sizes, their switches, and the cliques that split them. */
#include "tests/support.h"

#define UUID_A "7b1c9f3e-55aa-4d02-9c11-0123456789ab"
#define UUID_B "7b1c9f3e-55aa-4d02-9c11-0123456789ac"
#define ZEROS "00000000-0000-0000-0000-000000000000"

/* The GPUs in each island, as "72 36". */
static const char *islands_of(const char *options)
{
    const FcJob *job = job_of(options);
    GString *text = g_string_new(NULL);
    for (int32_t island = 0; island < job->island_count; island++)
        g_string_append_printf(text, "%s%d", island ? " " : "", fc_job_island_size(job, island));
    return keep(g_string_free(text, FALSE), g_free);
}

TEST(an_nvl72_keeps_the_in_server_bandwidth_until_a_node_leaves_the_clique)
{
    const double nics_gbs = 4 * 50;
    for (int32_t i = 0; i < 2; i++) {
        const char *call = i ? "--sizes 8G" : "--sizes 8G --algo ring";
        ck_assert_double_gt(busbw_gbs("nvl72 %s", call), 0.7 * busbw_gbs("--node gb200 %s", call));
        /* A ring carries its bus bandwidth through the lone node's NICs; a tree of two, the buffer once. */
        json_t *split = field(answer("sim nvl72 --fault clique-split:node=3 %s", call), "results.0");
        const double gbs =
            number(split, strcmp(string(split, "algo"), "ring") == 0 ? "busbw_gbs" : "algbw_gbs");
        ck_assert_double_le(gbs, nics_gbs);
        ck_assert_double_gt(gbs, 0.8 * nics_gbs);
        assert_mentions(string(split, "bottleneck"), "NIC port");
    }
}

TEST(domains_take_the_listed_sizes_and_the_last_repeats)
{
    ck_assert_str_eq(islands_of("--node gb200 --nodes 12 --domain 16,8,12"), "16 8 12 12");
    ck_assert_str_eq(islands_of("--node gb200 --nodes 5 --domain 6,2,8"), "6 2 8 4");
    ck_assert_double_eq(number(answer("topo --node gb200 --nodes 12 --domain 16,8,12"), "domain_sizes.2.count"),
                        2);
    /* The smallest domain has the fewest NICs. */
    assert_near(wire_busbw_gbs("--node gb200 --nodes 7 --domain 24,4"), 4 * 50, 0.01);
    assert_near(wire_busbw_gbs("--node gb200 --nodes 7 --domain 20,8"), 8 * 50, 0.01);
    assert_mentions(refusal("topo --node gb200 --nodes 4 --domain 8,x"), "--domain");
    assert_mentions(refusal("topo --node a100-quad --nodes 4 --domain 1,2"), "takes a scale-up switch");
    assert_mentions(warnings_from("topo --node gb200 --nodes 4 --domain 16,8"), "more sizes");
}

TEST(a_plan_over_unequal_domains_verifies)
{
    const char *plan = scratch_file("plan.xml", NULL);
    answer("plan --node gb200 --nodes 6 --domain 12,4,8 --sizes 1K,64M --output %s", plan);
    ck_assert(json_is_true(field(answer("verify %s", plan), "ok")));
}

/* An A100 with that many links to each of two switches. */
static const char *gpu_with(int32_t dev, int32_t first, int32_t second)
{
    return text_of("<pci busid='0:%d' device='0x20b2'><gpu dev='%d'>"
                   "<nvlink target='0000:C0:00.0' count='%d' tclass='0x068000'/>"
                   "<nvlink target='0000:c1:00.0' count='%d' tclass='0x068000'/></gpu></pci>",
                   dev, dev, first, second);
}

static const char *pair_file(int32_t a0, int32_t a1, int32_t b0, int32_t b1)
{
    return scratch_file("node.xml", text_of("<system version='1'><cpu>%s%s</cpu></system>", gpu_with(0, a0, a1),
                                            gpu_with(1, b0, b1)));
}

TEST(with_switches_apart_two_gpus_use_only_the_links_on_the_same_switch)
{
    const char *file = pair_file(8, 4, 2, 10);
    assert_near(wire_busbw_gbs("%s", file), 12 * 25, 0.01);
    assert_near(wire_busbw_gbs("%s --domain-switches merged", file), 12 * 25, 0.01);
    assert_near(wire_busbw_gbs("%s --domain-switches apart", file), (2 + 4) * 25, 0.01);
    assert_near(wire_busbw_gbs("%s --domain-switches apart --sizes 1G --engine step", file), (2 + 4) * 25,
                0.03);
    assert_mentions(
        string(answer("sim %s --domain-switches Apart --profile ideal --sizes 1G", pair_file(8, 4, 2, 4)),
               "results.0.bottleneck"),
        "NVSwitch ");
}

TEST(gpus_with_no_switch_in_common_are_refused_only_when_apart)
{
    const char *file = pair_file(12, 0, 0, 12);
    assert_near(wire_busbw_gbs("%s", file), 12 * 25, 0.01);
    assert_mentions(refusal("sim %s --domain-switches apart", file), "none of its switches");
}

TEST(even_links_take_the_same_time_apart_as_merged)
{
    static const char *const calls[] = {"--algo ring", "--algo tree", "--algo nvlstree",
                                        "--collective alltoall"};
    for (int32_t i = 0; i < FC_COUNT(calls); i++) {
        const char *line = text_of("--node gb200 --nodes 4 --domain 8 --sizes 256M %s", calls[i]);
        assert_near(time_us("%s --domain-switches apart", line), time_us("%s", line), 1e-6);
    }
}

TEST(links_lost_to_different_switches_add_up_when_apart)
{
    const char *rack = "--node gb200 --nodes 2 --fault nvlink-off:node=0,gpu=3,switch=0 "
                       "--fault nvlink-off:node=1,gpu=0,switch=1 --fault nvlink-off:node=0,gpu=1,switch=2";
    assert_near(wire_busbw_gbs("%s", rack), 17 * 50, 0.01);
    assert_near(wire_busbw_gbs("%s --domain-switches apart", rack), 16 * 50, 0.01);
    /* A reduction needs the switches that every GPU reaches. */
    const char *nvls = "--profile ideal --algo nvls --sizes 16G";
    assert_near(busbw_gbs("%s %s --domain-switches apart", rack, nvls) /
                    busbw_gbs("--node gb200 --nodes 2 %s", nvls),
                15 / 18.0, 0.01);
    assert_mentions(warnings_from("topo %s --domain-switches apart", rack), "assumed one for each");
    assert_mentions(warnings_from("topo nvl72 --fault nvlink-off:switch=18"), "no link to that switch");
}

TEST(rings_and_trees_visit_a_first_level_switch_once_whatever_the_placement)
{
    const char *domain = "--node gb200 --nodes 8 --domain-levels 2 --domain-group 8 --domain-taper 16";
    const char *scattered = "--hosts 6,0,2,4,7,1,3,5";
    assert_near(wire_busbw_gbs("%s %s", domain, scattered), 8 * 900 / 16.0, 0.01);
    assert_near(time_us("%s %s --algo tree --sizes 1G", domain, scattered),
                time_us("%s --algo tree --sizes 1G", domain), 1e-6);
    /* Two domains whose nodes are placed in different orders. */
    assert_near(
        time_us("%s --domain 16 --domain-taper 64 --hosts 0,2,1,3,4,5,6,7 --algo ring --sizes 1G", domain),
        time_us("%s --domain 16 --domain-taper 64 --algo ring --sizes 1G", domain), 1e-6);
    const char *plan = scratch_file("plan.xml", NULL);
    answer("plan %s %s --sizes 1K,64M --output %s", domain, scattered, plan);
    ck_assert(json_is_true(field(answer("verify %s", plan), "ok")));
}

TEST(a_split_clique_is_a_warning_or_without_fallback_an_error)
{
    const char *split = "nvl72 --fault clique-split:node=3";
    assert_mentions(warnings_from("topo %s", split), "tray04 has left the NVLink clique");
    assert_mentions(refusal("sim %s --no-net-fallback", split), "tray04 has left the NVLink clique");
    assert_mentions(refusal("sim nvl72 --fault nvlink-off:node=0,gpu=1 --no-net-fallback"), "tray01 has left");
    answer("topo %s --no-net-fallback --hosts tray[05-18]", split);
    ck_assert_str_eq(warnings_from("topo nvl72-x8 --no-net-fallback"), "");
    ck_assert_str_eq(warnings_from("topo nvl72 --no-net-fallback --env NCCL_MNNVL_ENABLE=0"), "");
}

/* A tray of two GPUs whose NVLinks lead off the host. */
static const char *tray(const char *hash, const char *uuid, const char *clique)
{
    const char *gpu = "<pci device='0x2330' link_speed='32 GT/s'><gpu cluster_uuid='%s' clique_id='%s'>"
                      "<nvlink target='fffffff:ff:ff.0' count='18' tclass='0x068000'/></gpu></pci>";
    const char *one = with_replaced(with_replaced(gpu, "%s", uuid), "%s", clique);
    return text_of("<cpu host_hash='%s'><pci link_speed='32 GT/s'>%s%s<pci link_speed='32 GT/s'><nic>"
                   "<net name='mlx5_0' speed='400000'/></nic></pci></pci></cpu>",
                   hash, one, one);
}

static const char *two_node_files(const char *uuid, const char *clique)
{
    scratch_file("a.xml", text_of("<system>%s</system>", tray("1", UUID_A, "32766")));
    scratch_file("b.xml", text_of("<system>%s</system>", tray("1", uuid, clique)));
    return scratch_file("rack.xml",
                        "<cluster format='1'><nodes node='a.xml' count='3'/><nodes node='b.xml'/></cluster>");
}

TEST(node_files_are_one_domain_only_if_uuid_and_clique_agree)
{
    const char *rack = two_node_files("7B1C9F3E55AA4D029C110123456789AB", "0x7ffe");
    ck_assert_str_eq(islands_of(text_of("%s --no-net-fallback", rack)), "8");
    assert_near(wire_busbw_gbs("%s", rack), 450, 0.01);

    rack = two_node_files(UUID_A, "1");
    ck_assert_str_eq(islands_of(rack), "6 2");
    assert_near(wire_busbw_gbs("%s", rack), 50, 0.01);
    assert_mentions(warnings_from("topo %s", rack), "differ in their clique id");
    ck_assert_str_eq(islands_of(text_of("%s --clique-id 5", rack)), "8");

    rack = two_node_files(UUID_B, "32766");
    ck_assert_str_eq(islands_of(rack), "6 2");
    assert_mentions(refusal("topo %s --no-net-fallback", rack), "node3 differ in their cluster UUID");
    assert_mentions(refusal("topo %s", two_node_files("N/A", "1")), "b.xml:1: ");
}

TEST(hosts_of_one_file_are_split_by_their_cliques)
{
    const char *file = scratch_file("dump.xml", text_of("<system>%s%s%s</system>", tray("1", UUID_A, "1"),
                                                        tray("2", UUID_A, "2"), tray("3", UUID_A, "1")));
    ck_assert_str_eq(islands_of(file), "4 2");
}

TEST(a_uuid_of_zeros_joins_nothing_and_turns_nvlink_between_nodes_off)
{
    const char *servers = "--node h100 --nodes 2 --clique-id 32766 --cluster-uuid " ZEROS;
    ck_assert_str_eq(islands_of(servers), "8 8");
    ck_assert_str_eq(warnings_from("topo %s", servers), "");
    ck_assert_str_eq(islands_of("--node h100 --nodes 2 --clique-id 32766"), "8 8");
    const char *rack = two_node_files(ZEROS, "0");
    ck_assert_str_eq(islands_of(rack), "2 2 2 2");
    assert_mentions(warnings_from("topo %s", rack), "node3 has a cluster UUID of zeros");
    ck_assert_str_eq(islands_of(text_of("%s --use-nodes 3", rack)), "6");
}

TEST(a_domain_that_cannot_be_built_is_refused)
{
    assert_mentions(refusal("topo --node l40s --nodes 2 --cluster-uuid " UUID_A),
                    "no link to a scale-up switch");
    assert_mentions(refusal("topo nvl72 --clique-id -1"), "not a clique id");
    assert_mentions(
        refusal("topo %s",
                scratch_file("levels.xml", "<cluster format='1' node='gb200' cluster-uuid='" UUID_A
                                           "'><nodes count='2' domain-levels='2'/><nodes/></cluster>")),
        "differ in their switch levels");
}
