/* Reading and combining inventories. */
#include <sys/stat.h>

#include "tests/topologies/inventories.h"

#define UUID_A "aaaaaaaa-0000-0000-0000-000000000001"
#define UUID_B "bbbbbbbb-0000-0000-0000-000000000002"
#define UUID_C "cccccccc-0000-0000-0000-000000000003"

static const char *tray(const char *host, const char *uuid, int32_t clique)
{
    return with_prefix(smi_query("NVIDIA GB200", 4, uuid, clique), text_of("%s: ", host));
}

TEST(hosts_of_one_clique_id_in_three_fabrics_are_three_domains)
{
    const char *apart =
        text_of("%s%s%s", tray("t1", UUID_A, 32766), tray("t2", UUID_B, 32766), tray("t3", UUID_C, 32766));
    assert_near(number(answer("topo %s", scratch_file("apart.txt", apart)), "domains"), 3, 0);
    const char *joined = text_of("%s%s%s", tray("t1", UUID_A, 7), tray("t2", UUID_A, 7), tray("t3", UUID_A, 7));
    json_t *rack = answer("topo %s", scratch_file("joined.txt", joined));
    assert_near(number(rack, "domains"), 1, 0);
    assert_near(number(rack, "gpus"), 12, 0);
}

TEST(a_matrix_that_topo_prints_reads_back_to_the_same_matrix_and_time)
{
    static const char *const nodes[] = {"h100", "v100", "a100-pcie", "h100-quad"};
    for (int32_t i = 0; i < FC_COUNT(nodes); i++) {
        const char *matrix = matrix_of(text_of("--node %s", nodes[i]));
        const char *options = text_of("%s --gpu %s", scratch_file("matrix.txt", matrix),
                                      string(answer("topo --node %s", nodes[i]), "node_types.0.gpus.0.model"));
        ck_assert_str_eq(matrix_of(options), matrix);
        assert_near(time_us("%s --sizes 1G", options), time_us("--node %s --sizes 1G", nodes[i]), 0.01);
    }
}

TEST(nccl_xml_that_topo_writes_reads_back_to_the_same_time)
{
    static const char *const nodes[] = {"h100", "v100", "a100", "gh200-quad", "l40s"};
    for (int32_t i = 0; i < FC_COUNT(nodes); i++) {
        const char *path = scratch_file("node.xml", NULL);
        answer("topo --node %s --output %s --as nccl", nodes[i], path);
        assert_near(time_us("%s --nodes 4 --sizes 1G", path),
                    time_us("--node %s --nodes 4 --sizes 1G", nodes[i]), 1e-9);
    }
}

TEST(several_outputs_of_one_host_combine_from_files_or_from_one_transcript)
{
    const char *const parts[] = {matrix_of("--node h100"), smi_query("NVIDIA H100 80GB HBM3", 8, "N/A", 0),
                                 smi_nvlinks(0, 0), ibstat_of(0, 400)};
    const char *files = "";
    for (int32_t i = 0; i < FC_COUNT(parts); i++)
        files = text_of("%s %s", files, scratch_file(text_of("part%d.txt", i), parts[i]));
    const char *transcript = scratch_file(
        "all.txt", text_of("$ nvidia-smi topo -m\n%s$ nvidia-smi -q\n%s$ nvidia-smi nvlink -s\n%s$ ibstat\n%s",
                           parts[0], parts[1], parts[2], parts[3]));
    const double usual_us = time_us("--node h100 --nodes 4 --sizes 1G");
    assert_near(time_us("%s --nodes 4 --sizes 1G", files), usual_us, 0.01);
    assert_near(time_us("%s --nodes 4 --sizes 1G", transcript), usual_us, 0.01);
    ck_assert_uint_eq(json_array_size(field(answer("topo %s", files), "trouble")), 0);
}

TEST(what_a_file_does_not_say_is_listed_as_assumed)
{
    json_t *topology = answer("topo %s", scratch_file("matrix.txt", matrix_of("--node h100")));
    ck_assert_uint_ge(json_array_size(field(topology, "assumed")), 2);
    assert_mentions(string(topology, "warnings"), "assumed");
}

TEST(the_xml_form_of_a_query_gives_what_its_text_gives)
{
    const char *gpu = "<gpu id=\"00000008:0%d:00.0\"><product_name>NVIDIA "
                      "GB200</product_name><pci><pci_gpu_link_info><pcie_gen>"
                      "<max_link_gen>5</max_link_gen></pcie_gen><link_widths><current_link_width>16x</"
                      "current_link_width></link_widths>"
                      "</pci_gpu_link_info></pci><fabric><state>Completed</state><status>Success</"
                      "status><cliqueId>7</cliqueId>"
                      "<clusterUuid>" UUID_A "</clusterUuid></fabric></gpu>\n";
    const char *text = "<?xml version=\"1.0\" ?>\n<!DOCTYPE nvidia_smi_log SYSTEM "
                       "\"nvsmi_device_v13.dtd\">\n<nvidia_smi_log><attached_gpus>4</attached_gpus>\n";
    for (int32_t i = 0; i < 4; i++)
        text = text_of("%s%s", text, with_replaced(gpu, "%d", text_of("%d", i)));
    json_t *xml = answer("topo %s", scratch_file("q.xml", text_of("%s</nvidia_smi_log>\n", text)));
    json_t *plain = answer("topo %s", scratch_file("q.txt", smi_query("NVIDIA GB200", 4, UUID_A, 7)));
    ck_assert(json_equal(field(xml, "node_types"), field(plain, "node_types")));
    assert_near(number(xml, "inventories.0.facts.clique_id"), 7, 0);
}

static const char hwloc[] =
    "<?xml version=\"1.0\"?>\n<!DOCTYPE topology SYSTEM \"hwloc2.dtd\">\n<topology version=\"2.0\">\n"
    "<object type=\"Machine\" cpuset=\"0x3\" nodeset=\"0x1\" gp_index=\"1\">\n"
    " <object type=\"Package\" cpuset=\"0x3\" nodeset=\"0x1\" gp_index=\"2\">\n"
    "  <info name=\"CPUVendor\" value=\"AuthenticAMD\"/>\n"
    "  <object type=\"NUMANode\" os_index=\"0\" cpuset=\"0x3\" nodeset=\"0x1\" gp_index=\"3\"/>\n"
    "  <object type=\"Bridge\" bridge_type=\"0-1\" gp_index=\"4\">\n"
    "   <object type=\"Bridge\" bridge_type=\"1-1\" pci_busid=\"0000:00:01.0\" pci_type=\"0604 [1022:1483]\" "
    "pci_link_speed=\"31.507692\">\n"
    "    <object type=\"PCIDev\" gp_index=\"6\" pci_busid=\"0000:01:00.0\" pci_type=\"0302 [10de:20b0] "
    "[10de:134f] a1\" pci_link_speed=\"31.507692\">\n"
    "     <object type=\"OSDev\" gp_index=\"7\" name=\"nvml0\" osdev_type=\"1\"/></object></object>\n"
    "   <object type=\"Bridge\" bridge_type=\"1-1\" pci_busid=\"0000:00:02.0\" pci_type=\"0604 [1022:1483]\" "
    "pci_link_speed=\"31.507692\">\n"
    "    <object type=\"PCIDev\" gp_index=\"8\" pci_busid=\"0000:02:00.0\" pci_type=\"0302 [10de:20b0] "
    "[10de:134f] a1\" pci_link_speed=\"31.507692\">\n"
    "     <object type=\"OSDev\" gp_index=\"9\" name=\"nvml1\" osdev_type=\"1\"/></object></object>\n"
    "   <object type=\"Bridge\" bridge_type=\"1-1\" pci_busid=\"0000:00:03.0\" pci_type=\"0604 [1022:1483]\" "
    "pci_link_speed=\"31.507692\">\n"
    "    <object type=\"PCIDev\" pci_busid=\"0000:03:00.0\" pci_type=\"0207 [15b3:101b] [15b3:0007] 00\" "
    "pci_link_speed=\"31.507692\">\n"
    "     <object type=\"OSDev\" name=\"mlx5_0\" osdev_type=\"3\"><info name=\"Port1State\" "
    "value=\"4\"/></object></object></object>\n"
    "  </object></object></object>\n"
    "<distances2 type=\"NUMANode\" nbobjs=\"1\" kind=\"5\" name=\"NUMALatency\" indexing=\"os\"/>\n"
    "<distances2hetero nbobjs=\"2\" kind=\"25\" name=\"NVLinkBandwidth\"><indexes length=\"16\">OSDev:7 "
    "OSDev:9 </indexes>\n"
    "<u64values length=\"30\">1000000 100000 100000 1000000 </u64values></distances2hetero>\n"
    "</topology>\n";

TEST(hwloc_xml_gives_gpus_by_their_pci_ids_with_their_nvlinks)
{
    json_t *topology = answer("topo %s", scratch_file("hwloc.xml", hwloc));
    assert_near(number(topology, "inventories.0.facts.numa_nodes"), 1, 0);
    assert_near(number(topology, "gpus"), 2, 0);
    assert_near(number(topology, "nics"), 1, 0);
    ck_assert_str_eq(string(topology, "node_types.0.gpus.1.model"), "a100-40gb");
    assert_near(number(topology, "node_types.0.gpus.1.nvlink_gbs"), 100, 1e-9);
    ck_assert_str_eq(string(topology, "node_types.0.gpus.0.nic_paths.0"), "PHB");
}

TEST(a_slurm_tree_in_either_syntax_places_the_hosts_under_their_leaves)
{
    const char *const paths[] = {
        scratch_file("topology.conf", "# two leaves\nSwitchName=top Switches=s[0-1]\nswitchname=s0 "
                                      "Nodes=n[01-03]\nSwitchName=s1 Nodes=n[04-05],m7 LinkSpeed=900\n"),
        scratch_file(
            "topology.yaml",
            "---\n- topology: main\n  cluster_default: true\n  tree:\n    switches:\n      - switch: top\n     "
            "   children: s[0-1]\n"
            "      - switch: s0\n        nodes: n[01-03]\n      - switch: s1\n        nodes: n[04-05],m7\n")};
    for (int32_t i = 0; i < FC_COUNT(paths); i++) {
        const char *options =
            text_of("%s --node host --nic-gbps 100 --taper 3 --collective alltoall --sizes 1G --profile ideal",
                    paths[i]);
        assert_near(number(answer("topo %s --node host", paths[i]), "nodes"), 6, 0);
        /* Each of three hosts sends half its buffer through a leaf's one link's worth of uplinks. */
        assert_near(time_us("%s", options), 1.5 * (double)FC_GIB / 12.5e9 / FC_US, 0.01);
        assert_near(time_us("%s --hosts n[01-03]", options), 2.0 / 3 * (double)FC_GIB / 12.5e9 / FC_US, 0.01);
    }
}

TEST(slurm_blocks_are_domains_and_read_back_from_what_topo_writes)
{
    const char *path = scratch_file("topology.conf", NULL);
    answer("topo nvl72-x8 --output %s --as slurm-blocks", path);
    assert_mentions(read_file(path), "Nodes=rack8-tray[01-18]");
    assert_near(time_us("%s --node gb200 --use-nodes 36 --sizes 1G", path),
                time_us("nvl72-x8 --use-nodes 36 --sizes 1G"), 1e-9);
    answer("topo superpod-1024 --output %s", path);
    json_t *tree = answer("topo %s --node h100", path);
    assert_near(number(tree, "nodes"), 128, 0);
    assert_near(number(tree, "inventories.0.facts.leaf_switches"), 4, 0);
}

static const char *server(int32_t number)
{
    return text_of("{\"server_id\": \"s%d\", \"device\": [{\"device_id\": \"0\", \"super_device_id\": \"%d\", "
                   "\"rank_id\": \"%d\"},"
                   " {\"device_id\": \"1\", \"super_device_id\": \"%d\", \"rank_id\": \"%d\"}]}",
                   number, 2 * number, 2 * number, 2 * number + 1, 2 * number + 1);
}

TEST(a_rank_tables_superpods_are_domains)
{
    const char *table =
        text_of("{\"version\": \"1.2\", \"server_count\": \"3\", \"server_list\": [%s, %s, %s],\n"
                "\"super_pod_list\": [{\"super_pod_id\": \"0\", \"server_list\": [{\"server_id\": \"s0\"}, "
                "{\"server_id\": \"s1\"}]},\n"
                "{\"super_pod_id\": \"1\", \"server_list\": [{\"server_id\": \"s2\"}]}]}\n",
                server(0), server(1), server(2));
    json_t *topology = answer("topo %s", scratch_file("ranks.json", table));
    assert_near(number(topology, "gpus"), 6, 0);
    assert_near(number(topology, "domains"), 2, 0);
    assert_near(number(topology, "domain_sizes.0.gpus"), 4, 0);
    assert_mentions(
        refusal("topo %s", scratch_file("stray.json", with_replaced(table, "{\"server_id\": \"s2\"}]",
                                                                    "{\"server_id\": \"s9\"}]"))),
        "s9");
}

TEST(iblinkinfo_gives_each_links_real_width_and_rate)
{
    const char *text = "Switch: 0x0000000000000010 leaf:\n";
    for (int32_t i = 1; i <= 4; i++)
        text = text_of(
            "%s    5   %d[  ] ==( %dX   106.25 Gbps Active/  LinkUp)==>  1%d  1[  ] \"n%d mlx5_0\" ( )\n", text,
            i, i == 3 ? 2 : 4, i, i);
    const char *path = scratch_file(
        "links.txt",
        text_of("%s    5   5[  ] ==(                Down/ Polling)==>             [  ] \"\" ( )\n", text));
    const char *options = text_of("%s --node host", path);
    assert_mentions(string(only_trouble("nic-slow", options), "where"), "n3");
    assert_near(wire_busbw_gbs("%s --algo ring", options), 25, 0.01);
    assert_near(wire_busbw_gbs("%s --algo ring --exclude n3", options), 50, 0.01);
}

TEST(an_excluded_host_needs_no_cables_however_its_name_is_spelt)
{
    const char *text = "Switch: 0x0000000000000001 leaf:\n";
    for (int32_t port = 1; port <= 9; port++)
        text = text_of(
            "%s    5   %d[  ] ==( 4X   106.25 Gbps Active/  LinkUp)==>  1%d  1[  ] \"n%d mlx5_%d\" ( )\n", text,
            port, port, (port + 1) / 2, (port + 1) % 2);
    const char *options = text_of("%s --node host", scratch_file("links.txt", text));
    assert_mentions(string(only_trouble("nic-down", options), "where"), "n5");
    for (const char *const *name = FC_NAMES("n5", "N5", "n5.site.example"); *name; name++)
        ck_assert_uint_eq(json_array_size(field(answer("topo %s --exclude %s", options, *name), "trouble")), 0);
}

TEST(an_inventory_that_is_cut_off_or_at_odds_with_another_says_so)
{
    const char *matrix = matrix_of("--node h100");
    assert_mentions(refusal("topo %s", scratch_file("cut.txt", text_of("%.400s", matrix))), "cut off");
    const char *query = smi_query("NVIDIA H100 80GB HBM3", 8, "N/A", 0);
    assert_mentions(refusal("topo %s", scratch_file("cut-query.txt", text_of("%.1500s", query))), "cut off");
    assert_mentions(
        refusal("topo %s", scratch_file("cut-ibstat.txt", text_of("%sCA 'mlx5_8'\n", ibstat_of(0, 400)))),
        "cut off");
    const char *conf = scratch_file("a.conf", "SwitchName=s0 Nodes=n[1-2]\n");
    assert_mentions(refusal("topo %s %s", conf, scratch_file("b.conf", read_file(conf))),
                    "both list the network");
    assert_mentions(
        refusal("topo %s", scratch_file("loop.conf", "SwitchName=s0 Switches=s1\nSwitchName=s1 Switches=s0\n")),
        "loop.conf");
}

TEST(a_matrix_whose_two_directions_differ_in_kind_or_in_links_is_refused)
{
    static const char *const ways_back[] = {"SYS", "NV1", "NV9"};
    const char *start = "GPU0 GPU1 CPU Affinity\nGPU0 X NV2 0\nGPU1";
    json_t *sound = answer("topo %s", scratch_file("sound.txt", text_of("%s NV2 X 0\n", start)));
    assert_near(number(sound, "gpus"), 2, 0);
    for (int32_t i = 0; i < FC_COUNT(ways_back); i++)
        assert_mentions(
            refusal("topo %s", scratch_file("odd.txt", text_of("%s %s X 0\n", start, ways_back[i]))),
            "odd.txt:3: the path from GPU1 to GPU0 is not that of the way back");
}

TEST(detect_describes_this_machine_and_what_it_writes_reads_back)
{
    const char *path = scratch_file("here.xml", NULL);
    json_t *here = shell_json("fabricast topo --detect --output %s --json", path);
    ck_assert_double_ge(number(here, "cpus"), 1);
    assert_near(number(answer("topo %s", path), "gpus"), number(here, "gpus"), 0);
}

TEST(detect_asks_nvidia_smi_where_there_is_one)
{
    const char *tool = scratch_file(
        "nvidia-smi",
        text_of("#!/bin/sh\ncase $1 in\n-q) cat %s;;\ntopo) cat %s;;\nnvlink) cat %s;;\nesac\n",
                scratch_file("q.txt", smi_query("NVIDIA H100 80GB HBM3", 8, "N/A", 0)),
                scratch_file("m.txt", matrix_of("--node h100")), scratch_file("l.txt", smi_nvlinks(5, 2))));
    json_t *here = shell_json("chmod +x %s && export PATH=$(dirname %s):$PATH HWLOC_SYNTHETIC='pack:2 pu:1' && "
                              "fabricast topo --detect --json",
                              tool, tool);
    assert_near(number(here, "gpus"), 8, 0);
    assert_mentions(string(here, "trouble.0.evidence"), "GPU 5 has 16 of 18");
}

TEST_WITH("threads/libcuda.so.1", detect_asks_the_cuda_driver_where_there_is_no_nvidia_smi)
{
    json_t *here = shell_json(
        "export PATH=/nowhere HWLOC_SYNTHETIC='pack:1 pu:1' LD_LIBRARY_PATH=%s; %s topo --detect --json",
        build_path("threads"), program_path());
    ck_assert_double_ge(number(here, "inventories.0.facts.gpus"), 2);
}

TEST(every_form_of_a_listing_gives_the_same_two_hosts)
{
    static const char *const listings[] = {
        "CA     1  1 0x00000000000000a1 4x EDR - SW     9  1 0x00000000000000f0 ( 'n1 HCA-1' - 'leaf' )\n"
        "CA     2  1 0x00000000000000a2 4x EDR - SW     9  2 0x00000000000000f0 ( 'n2 HCA-1' - 'leaf' )\n",
        "vendid=0x2c9\nSwitch\t36 \"S-00000000000000f0\"\t\t# \"MF0;leaf:MSB7700/U1\" enhanced port 0 lid 9 "
        "lmc 0\n"
        "[1]\t\"H-00000000000000a1\"[1](a1) \t\t# \"n1 mlx5_0\" lid 1 4xEDR\n"
        "[2]\t\"H-00000000000000a2\"[1](a2) \t\t# \"n2 mlx5_0\" lid 2 4xEDR\n\n"
        "Ca\t1 \"H-00000000000000a1\"\t\t# \"n1 mlx5_0\"\n[1](a1) \t\"S-00000000000000f0\"[1]\t\t# lid 1 lmc 0 "
        "\"leaf\" lid 9 4xEDR\n\n"
        "Ca\t1 \"H-00000000000000a2\"\t\t# \"n2 mlx5_0\"\n[1](a2) \t\"S-00000000000000f0\"[2]\t\t# lid 2 lmc 0 "
        "\"leaf\" lid 9 4xEDR\n",
        "CA: n1 mlx5_0:\n  0x00000000000000a1  1  1[  ] ==( 4X 25.78125 Gbps Active/  LinkUp)==>  9  1[  ] "
        "\"leaf\" ( )\n"
        "CA: n2 mlx5_0:\n  0x00000000000000a2  2  1[  ] ==( 4X 25.78125 Gbps Active/  LinkUp)==>  9  2[  ] "
        "\"leaf\" ( )\n"};
    for (int32_t i = 0; i < FC_COUNT(listings); i++)
        assert_near(wire_busbw_gbs("%s --node host --hosts n[1-2] --algo ring",
                                   scratch_file("listing.txt", listings[i])),
                    12.5, 0.01);
}

TEST(every_form_of_an_ascend_inventory_gives_its_two_devices)
{
    static const char *const texts[] = {
        "     NPU0  NPU1  CPU Affinity\nNPU0 X     HCCS  0-23\nNPU1 HCCS  X     24-47\n",
        "{\"group_count\": \"1\", \"group_list\": [{\"instance_list\": [{\"server_id\": \"a\", \"devices\": "
        "[{\"device_id\": \"0\"}]},\n"
        " {\"server_id\": \"b\", \"devices\": [{\"device_id\": \"1\"}]}]}]}\n",
        "{\"version\": \"2.0\", \"rank_count\": 2, \"rank_list\": [{\"rank_id\": 0, \"level_list\": "
        "[{\"net_instance_id\": \"pod0\"}]},\n"
        " {\"rank_id\": 1, \"level_list\": [{\"net_instance_id\": \"pod0\"}]}]}\n"};
    for (int32_t i = 0; i < FC_COUNT(texts); i++) {
        json_t *topology = answer("topo %s", scratch_file("ascend.txt", texts[i]));
        assert_near(number(topology, "gpus"), 2, 0);
        assert_mentions(string(topology, "node_types.0.gpus.0.model"), "ascend");
    }
}

TEST(nothing_that_an_inventory_says_is_lost_on_the_way)
{
    const char *ports = scratch_file("ibstat.txt", ibstat_of(2, 100));
    const char *profile = scratch_file("mine.ini", "format = 1\n[node mine]\nlike = h100\n");
    assert_near(number(answer("topo %s --node mine --profile %s", ports, profile), "node_types.0.nics.2.gbps"),
                100, 0);
    const char *old =
        scratch_file("fdr10.txt", with_replaced(ibstat_of(0, 40), "Rate: 40", "Rate: 40 (FDR10)"));
    assert_near(number(answer("topo %s --node h100", old), "node_types.0.nics.0.gbps"), 40, 0);
    const char *slow = scratch_file("slow.txt", with_replaced(smi_nvlinks(0, 0), "26.562", "13.281"));
    assert_mentions(warnings_from("topo --node %s", slow), "links of 13.281 GB/s");
    const char *header = keep(g_strnfill(5000, '#'), g_free);
    const char *yaml = text_of(
        "%s\n- topology: t\n  tree:\n    switches:\n      - switch: s\n        nodes: n[1-3]\n", header);
    assert_near(
        number(answer("sim %s --node host --exclude n[1-2],n1 --sizes 8", scratch_file("long.yaml", yaml)),
               "ranks"),
        1, 0);
}

/* Two racks of 18 trays, named t01 to t36, under one switch. */
static const char *two_racks(void)
{
    return scratch_file("tree.conf", "SwitchName=s Nodes=t[01-36]\n");
}

TEST(one_hosts_clique_does_not_join_the_racks_that_are_taken_to_be_like_it)
{
    const char *blocks =
        scratch_file("blocks.conf", "BlockName=a Nodes=t[01-18]\nBlockName=b Nodes=t[19-36]\n");
    const char *const described[] = {
        smi_query("NVIDIA GB200", 4, UUID_A, 7),
        tray("t05", UUID_A, 7),
        text_of("%s%s", tray("t01", UUID_A, 7), tray("t02", UUID_A, 7)),
        text_of("%s%s", tray("t01", UUID_A, 7), tray("t19", UUID_B, 7)),
        text_of("%s%s%s", tray("t01", UUID_A, 7), tray("t02", UUID_A, 7), tray("t36", UUID_B, 7)),
    };
    const double due_us = time_us("%s %s --node gb200 --sizes 8G", two_racks(), blocks);
    for (int32_t i = 0; i < 2 * FC_COUNT(described); i++) {
        const char *files =
            text_of("%s %s %s", scratch_file("query.txt", described[i / 2]), two_racks(), i % 2 ? blocks : "");
        json_t *racks = answer("topo %s", files);
        assert_near(number(racks, "domains"), 2, 0);
        ck_assert_int_eq(strstr(string(racks, "warnings"), "which nodes share NVLink") == NULL, i % 2);
        assert_near(time_us("%s --sizes 8G", files), due_us, 1e-9);
    }
}

TEST(a_node_of_which_only_some_gpus_report_a_uuid_of_zeros_is_one_domain)
{
    const char *zeros = smi_query("NVIDIA H100 80GB HBM3", 8, "00000000-0000-0000-0000-000000000000", 0);
    const char *path =
        scratch_file("query.txt", with_replaced(zeros, "00000000-0000-0000-0000-000000000000", "N/A"));
    assert_near(number(answer("topo %s", path), "domains"), 1, 0);
    assert_near(time_us("%s --sizes 1G", path), time_us("--node h100 --sizes 1G"), 1e-9);
}

SLOW_TEST(a_piped_description_serves_a_command_that_opens_it_several_times)
{
    const char *path = scratch_file("four.xml", "<cluster format=\"1\" node=\"h100\" nodes=\"4\"/>");
    const char *command = "fabricast diagnose docs/examples/all_reduce.log --csv --cluster";
    const ShellRun piped = shell_run("cat %s | %s /dev/stdin", path, command);
    ck_assert_msg(piped.status == 0, "%s", piped.err);
    ck_assert_str_eq(piped.out, shell_run("%s %s", command, path).out);
    assert_mentions(shell_run("%s superpod-256 --cluster %s", command, path).err, "given twice");
}

TEST(a_pipe_in_a_folder_is_refused_and_not_waited_for)
{
    const char *path = scratch_file("gpu01.txt", NULL);
    ck_assert_int_eq(mkfifo(path, 0600), 0);
    g_autofree char *folder = g_path_get_dirname(path);
    assert_mentions(refusal("topo %s", folder), "gpu01.txt: this is not a plain file");
}
