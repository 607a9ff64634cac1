/* Each kind of trouble is planted in an inventory, found, and priced as `sim` times it. */
#include "tests/topologies/inventories.h"

#define STORED "tests/data/cluster-format-2.xml"
#define H100 "NVIDIA H100 80GB HBM3"
#define UUID "aaaaaaaa-0000-0000-0000-000000000001"

static const char *h100_matrix(const char *fault)
{
    return text_of("%s --gpu h100", scratch_file("matrix.txt", matrix_of(text_of("--node h100 %s", fault))));
}

static void check_cost(json_t *trouble, const char *sound, const char *troubled)
{
    const char *call = text_of("--collective %s --sizes 8G", string(trouble, "cost.collective"));
    assert_near(number(trouble, "cost.healthy_busbw_gbs"), busbw_gbs("%s %s", sound, call), 0.01);
    assert_near(number(trouble, "cost.busbw_gbs"), busbw_gbs("%s %s", troubled, call), 0.01);
    ck_assert_double_gt(number(trouble, "cost.share"), 0.02);
}

static void check_node_cost(json_t *trouble, const char *fault)
{
    const char *sound = text_of("--node h100 --nodes %.0f", number(trouble, "cost.nodes"));
    check_cost(trouble, sound, text_of("%s %s", sound, fault));
}

TEST(no_preset_and_no_ready_cluster_has_trouble)
{
    static const char *const clusters[] = {"--node v100",
                                           "--node a100",
                                           "--node h100",
                                           "--node b300",
                                           "--node gb200 --nodes 36",
                                           "--node a100-quad",
                                           "--node gh200-quad",
                                           "--node a100-pcie",
                                           "--node l40s",
                                           "--node rtx4090",
                                           "--node ascend-910c",
                                           "--node host --nodes 2",
                                           "superpod-256",
                                           "lab-8x2x100",
                                           STORED};
    for (int32_t i = 0; i < FC_COUNT(clusters); i++)
        ck_assert_msg(json_array_size(field(answer("topo %s", clusters[i]), "trouble")) == 0, "%s",
                      clusters[i]);
}

TEST(a_gpu_on_the_wrong_root_complex_is_found)
{
    json_t *trouble = only_trouble("gpu-far", h100_matrix("--fault gpu-far:gpu=2"));
    assert_mentions(string(trouble, "where"), "GPU 2");
    check_node_cost(trouble, "--fault gpu-far:gpu=2");
}

TEST(a_nic_across_the_cpu_link_is_found)
{
    json_t *trouble = only_trouble("nic-far", h100_matrix("--fault nic-far:nic=5"));
    assert_mentions(string(trouble, "where"), "NIC 5");
    check_node_cost(trouble, "--fault nic-far:nic=5");
}

TEST(a_misplaced_nic_that_two_gpus_share_is_one_item)
{
    json_t *trouble = only_trouble("nic-far", h100_matrix("--nics 4 --fault nic-far:nic=0"));
    assert_mentions(string(trouble, "where"), "NIC 0");
}

TEST(a_link_of_x8_among_x16_is_found)
{
    const char *query = with_replaced(smi_query(H100, 8, "N/A", 0), "Current                   : 16x",
                                      "Current                   : 8x");
    json_t *trouble = only_trouble("pcie-narrow", scratch_file("query.txt", query));
    assert_mentions(string(trouble, "evidence"), "x8, where its peers have PCIe 5 x16");
    check_node_cost(trouble, "--fault pcie-narrow:gpu=0");
}

TEST(nvlinks_that_are_down_cost_their_share)
{
    json_t *trouble = only_trouble("nvlink-off", scratch_file("links.txt", smi_nvlinks(3, 9)));
    assert_mentions(string(trouble, "evidence"), "GPU 3 has 9 of 18");
    assert_near(number(trouble, "cost.share"), 0.5, 0.1);
}

TEST(a_port_below_its_rate_or_down_is_found)
{
    const char *node = h100_matrix("");
    json_t *slow =
        only_trouble("nic-slow", text_of("%s %s", scratch_file("slow.txt", ibstat_of(6, 100)), node));
    assert_mentions(string(slow, "evidence"), "mlx5_6 runs at 100 Gb/s, and its peers at 400");
    ck_assert_double_gt(number(slow, "cost.share"), 0.5);
    json_t *down = only_trouble("nic-down", text_of("%s %s", scratch_file("down.txt", ibstat_of(6, 0)), node));
    check_node_cost(down, "--fault nic-down:nic=6");
}

TEST(a_node_outside_its_clique_is_found)
{
    const char *text = "";
    for (int32_t i = 0; i < 4; i++)
        text = text_of("%s%s", text,
                       with_prefix(smi_query("NVIDIA GB200", 4, UUID, i == 2 ? 9 : 7), text_of("tray%d: ", i)));
    json_t *trouble = only_trouble("clique-split", scratch_file("rack.txt", text));
    ck_assert_str_eq(string(trouble, "where"), "tray2");
    check_cost(trouble, "--node gb200 --nodes 4", "--node gb200 --nodes 4 --fault clique-split:node=2");
}

TEST(cables_on_the_wrong_rail_are_found)
{
    const char *text = with_replaced(read_file(STORED), "node=\"3\" nic=\"1\"", "node=\"3\" nic=\"x\"");
    text = with_replaced(with_replaced(text, "node=\"3\" nic=\"0\"", "node=\"3\" nic=\"1\""), "nic=\"x\"",
                         "nic=\"0\"");
    const char *path = scratch_file("swapped.xml", text);
    json_t *trouble = only_trouble("wrong-rail", path);
    ck_assert_str_eq(string(trouble, "where"), "n4");
    assert_near(number(trouble, "cost.healthy_busbw_gbs"),
                busbw_gbs(STORED " --collective %s --sizes 8G", string(trouble, "cost.collective")), 1e-9);
}

TEST(a_missing_or_slow_uplink_is_found_and_priced)
{
    const char *design = "--node host --nic-gbps 200 --nodes 32 --radix 16 --taper 2 --wiring tor";
    const char *net = scratch_file("fabric.net", NULL);
    const char *path = scratch_file("fabric.xml", NULL);
    answer("topo %s --output %s", design, net);
    answer("topo %s --node host --output %s", net, path);
    const char *text = read_file(path);
    const char *cable = "<cable port=\"9\" switch=\"spine-0\" far-port=\"1\" gbps=\"200\"/>";
    json_t *missing =
        only_trouble("uneven-uplinks", scratch_file("missing.xml", with_replaced(text, cable, "")));
    ck_assert_str_eq(string(missing, "where"), "leaf-0");
    check_cost(missing, design, text_of("%s --fault link-down:leaf=0,uplink=0", design));
    json_t *slow = only_trouble(
        "link-slow", scratch_file("slow.xml", with_replaced(text, cable, with_replaced(cable, "200", "50"))));
    check_cost(slow, design, text_of("%s --fault link-slow:leaf=0,uplink=0,gbps=50", design));
}

TEST(slow_nvlinks_count_as_their_share_and_joined_outputs_keep_every_gpu)
{
    const char *text = smi_nvlinks(0, 0);
    const char *slow = with_replaced(with_replaced(text, "26.562", "13.281"), "26.562", "13.281");
    assert_mentions(string(only_trouble("nvlink-off", scratch_file("slow.txt", slow)), "evidence"),
                    "GPU 0 has 17 of 18");
    assert_near(number(answer("topo %s",
                              scratch_file("joined.txt", text_of("%.*s%s", (int)strlen(text) - 1, text, text))),
                       "gpus"),
                16, 0);
}
