/* Topology files as vendors, NCCL and tutorials write them. */
#include "tests/support.h"

#define TOPOLOGIES SHARED "/samples/nccl-topo"

static bool names_no_devices(const char *file)
{
    return strstr(file, "aws-g5-48xl") || strstr(file, "aws-p5.");
}

SHARED_TEST(every_sample_gives_its_expected_counts)
{
    const GPtrArray *rows = tsv_rows(SHARED "/samples/expected.tsv");
    int32_t checked = 0;
    for (int32_t i = 0; i < FC_LEN(rows); i++) {
        char **row = rows->pdata[i];
        if (!g_str_has_prefix(row[0], "nccl-topo/") || strcmp(row[1], "note") == 0 || names_no_devices(row[0]))
            continue;
        const char *path = strcmp(row[1], "nvlinks_per_gpu") == 0 ? "node_types.0.gpus.0.nvlinks" : row[1];
        const double count = number(answer("topo " SHARED "/samples/%s", row[0]), path);
        ck_assert_msg(count == g_ascii_strtod(row[2], NULL), "%s has %g %s, not %s", row[0], count, row[1],
                      row[2]);
        checked++;
    }
    ck_assert_int_ge(checked, 23L * 3);
}

/* Of two nodes, each must take in the whole buffer's worth through its NICs. */
static double min_network_us(json_t *topology, double bytes)
{
    double gbps = 0;
    for (size_t i = 0; i < json_array_size(field(topology, "node_types.0.nics")); i++)
        gbps += number(topology, text_of("node_types.0.nics.%zu.gbps", i));
    return bytes / (gbps * FC_GBPS) / FC_US;
}

SHARED_TEST(every_sample_simulates_on_one_node_and_two_within_its_hardware)
{
    g_autoptr(GDir) folder = g_dir_open(TOPOLOGIES, 0, NULL);
    int32_t checked = 0;
    for (const char *name; (name = g_dir_read_name(folder));) {
        if (!g_str_has_suffix(name, ".xml") || g_str_has_prefix(name, "graph-") || names_no_devices(name))
            continue;
        json_t *topology = answer("topo " TOPOLOGIES "/%s --nodes 2", name);
        json_t *one = answer("sim " TOPOLOGIES "/%s --sizes 8,1G", name);
        json_t *two = answer("sim " TOPOLOGIES "/%s --nodes 2 --sizes 8,1G", name);
        const double bound_us = min_network_us(topology, (double)FC_GIB);
        ck_assert_msg(number(two, "ranks") == number(topology, "gpus"), "%s", name);
        ck_assert_msg(number(one, "results.0.time_us") > 1 && number(two, "results.0.time_us") < 1000, "%s",
                      name);
        ck_assert_msg(number(two, "results.0.time_us") > number(one, "results.0.time_us"), "%s", name);
        ck_assert_msg(number(one, "results.1.algbw_gbs") > 1, "%s", name);
        ck_assert_msg(number(two, "results.1.time_us") > bound_us, "%s beats its NICs", name);
        ck_assert_msg(number(two, "results.1.time_us") < 20 * MAX(bound_us, number(one, "results.1.time_us")),
                      "%s", name);
        checked++;
    }
    ck_assert_int_ge(checked, 23);
}

SHARED_TEST(files_that_name_no_devices_are_refused_with_what_they_lack)
{
    assert_mentions(refusal("sim " TOPOLOGIES "/aws-g5-48xl.xml"), "9 innermost <pci> elements lack a class");
    const ShellRun run = shell_run("fabricast topo " TOPOLOGIES "/aws-p5.xml --gpu h100");
    ck_assert_int_eq(run.status, 2);
    assert_mentions(run.err, "names no GPUs or NICs");
}

SHARED_TEST(graph_xml_is_told_from_a_topology)
{
    assert_mentions(refusal("topo " TOPOLOGIES "/graph-msccl.xml"), "NCCL_TOPO_DUMP_FILE");
}

SHARED_TEST(a_pci_only_file_is_completed_from_the_gpu_and_says_so)
{
    const char *assumed = warnings_from("topo " TOPOLOGIES "/azure-ndv5.xml --gpu h100");
    assert_mentions(assumed, "18 NVLinks");
    assert_mentions(assumed, "assumed 400 Gb/s");
    assert_near(time_us(TOPOLOGIES "/azure-ndv5.xml --gpu h100 --nodes 4 --sizes 1G"),
                time_us("--node h100 --nodes 4 --sizes 1G"), 0.01);
}

SHARED_TEST(efa_devices_and_socket_interfaces_choose_the_network)
{
    ck_assert_str_eq(string(answer("topo " TOPOLOGIES "/aws-p4d.xml --nodes 2"), "fabric.net"), "efa");
    ck_assert_str_eq(string(answer("topo " TOPOLOGIES "/a6000-4gpu.xml --nodes 2"), "fabric.net"), "tcp");
    ck_assert_str_eq(string(answer("topo " TOPOLOGIES "/h800-8gpu.xml --nodes 2"), "fabric.net"), "ib");
}

TEST(nvswitch_elements_join_the_gpus_at_full_rate_with_a_warning)
{
    json_t *topology = answer("topo tests/data/switch-elements.xml --gpu a100");
    ck_assert_double_eq(number(topology, "gpus"), 2);
    assert_mentions(string(topology, "warnings"), "NCCL does not read <nvswitch>");
    assert_near(wire_busbw_gbs("tests/data/switch-elements.xml --gpu a100"), 12 * 25, 0.01);
}

TEST(classes_written_as_words_and_a_stray_nvlink_are_read)
{
    json_t *topology = answer("topo tests/data/word-classes.xml --gpu a100");
    ck_assert_double_eq(number(topology, "gpus"), 2);
    ck_assert_double_eq(number(topology, "nics"), 1);
    ck_assert_double_eq(number(topology, "node_types.0.nics.0.gbps"), 200);
    ck_assert(json_is_true(field(topology, "node_types.0.nics.0.rdma")));
    assert_mentions(string(topology, "warnings"), ":13: <nvlink> stands outside any GPU");
    assert_mentions(string(topology, "warnings"), "read as 6 links");
    assert_near(wire_busbw_gbs("tests/data/word-classes.xml --gpu a100"), 6 * 25, 0.01);
}

TEST(node_elements_are_read_as_hosts_with_a_warning)
{
    json_t *topology = answer("topo tests/data/node-elements.xml --gpu a100");
    ck_assert_double_eq(number(topology, "gpus"), 1);
    ck_assert_double_eq(number(topology, "nics"), 1);
    assert_mentions(string(topology, "warnings"), "not NCCL's layout");
    const char *slower = with_replaced(read_file("tests/data/node-elements.xml"), "25GB/s", "25Gb/s");
    assert_near(wire_busbw_gbs("tests/data/node-elements.xml --gpu a100 --nodes 2"), 25, 0.01);
    assert_near(wire_busbw_gbs("%s --gpu a100 --nodes 2", scratch_file("bits.xml", slower)), 25.0 / 8, 0.01);
}

TEST(an_unclosed_element_is_named_with_its_line)
{
    assert_mentions(refusal("topo tests/data/unclosed.xml --gpu a100"), "unclosed.xml:8: <net>");
}

TEST(a_misspelt_attribute_is_named_with_its_line_and_the_right_spelling)
{
    const char *warnings = warnings_from("topo tests/data/misspelt.xml --gpu a100");
    assert_mentions(warnings, "misspelt.xml:6: <pci> has no attribute \"link_widht\"");
    assert_mentions(warnings, "did you mean \"link_width\"?");
}
