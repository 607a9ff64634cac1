/* Presets, ready clusters, our cluster XML, and the options laid over them. */
#include "tests/support.h"
#include "topologies/spec_open.h"

#define STORED "tests/data/cluster-format-1.xml"

static const char *cluster_file(const char *inside)
{
    return scratch_file("cluster.xml", text_of("<cluster format='1'>%s</cluster>", inside));
}

TEST(every_preset_has_its_gpus_and_their_links)
{
    const struct {
        const char *name;
        int32_t gpus;
        int32_t nvlink_gbs;
        int32_t domains_in_two_nodes;
    } presets[] = {
        {"v100", 8, 150, 2},        {"a100", 8, 300, 2},       {"h100", 8, 450, 2},
        {"h200", 8, 450, 2},        {"h800", 8, 200, 2},       {"h20", 8, 450, 2},
        {"b200", 8, 900, 2},        {"b300", 8, 900, 2},       {"gb200", 4, 900, 1},
        {"gb300", 4, 900, 1},       {"v100-quad", 4, 150, 2},  {"a100-quad", 4, 300, 2},
        {"h100-quad", 4, 450, 2},   {"gh200-quad", 4, 450, 2}, {"a100-pcie", 8, 0, 2},
        {"h100-pcie", 8, 0, 2},     {"l40s", 8, 0, 2},         {"rtx4090", 8, 0, 2},
        {"ascend-910c", 8, 392, 2}, {"host", 0, 0, 2},
    };
    for (int32_t i = 0; i < FC_COUNT(presets); i++) {
        json_t *topology = answer("topo --node %s --nodes 2", presets[i].name);
        ck_assert_double_eq(number(topology, "gpus"), 2 * presets[i].gpus);
        ck_assert_double_eq(number(topology, "domains"), presets[i].domains_in_two_nodes);
        assert_near(number(topology, "node_types.0.gpus.0.nvlink_gbs"), presets[i].nvlink_gbs, 1e-9);
        ck_assert_double_eq(number(answer("sim --node %s --nodes 2 --sizes 1M", presets[i].name), "ranks"),
                            2 * MAX(presets[i].gpus, 1));
        if (presets[i].nvlink_gbs > 0)
            assert_near(wire_busbw_gbs("--node %s", presets[i].name), presets[i].nvlink_gbs, 0.01);
    }
}

TEST(every_ready_cluster_has_the_size_in_its_name)
{
    const struct {
        const char *name;
        int32_t gpus;
        int32_t domains;
    } clusters[] = {
        {"superpod-256", 256, 32},
        {"superpod-1024", 1024, 128},
        {"superpod-4096", 4096, 512},
        {"roce-pods-4096", 4096, 512},
        {"nvl72", 72, 1},
        {"nvl72-x8", 576, 8},
        {"supernode-384", 384, 1},
        {"lab-8x2x100", 64, 8},
    };
    g_auto(GStrv) names = fc_spec_ready_names();
    ck_assert_uint_eq(g_strv_length(names), G_N_ELEMENTS(clusters));
    for (int32_t i = 0; i < FC_COUNT(clusters); i++) {
        ck_assert_double_eq(number(answer("topo %s", clusters[i].name), "domains"), clusters[i].domains);
        ck_assert_double_eq(number(answer("sim %s --sizes 1K", clusters[i].name), "ranks"), clusters[i].gpus);
    }
    assert_near(wire_busbw_gbs("lab-8x2x100"), 2 * 12.5, 0.01);
    assert_mentions(refusal("topo superpod-255"), "did you mean \"superpod-256\"?");
}

TEST(the_stored_cluster_of_format_1_still_opens)
{
    json_t *topology = answer("topo " STORED);
    ck_assert_double_eq(number(topology, "gpus"), 6 * 8 + 2 * 2);
    ck_assert_double_eq(number(topology, "nics"), 6 * 4 + 2 * 1);
    ck_assert_str_eq(string(topology, "fabric.routing"), "static");
    ck_assert_str_eq(string(topology, "faults.0"), "nic-slow:node=3,nic=0,gbps=12.5");
    const FcJob *job = job_of(STORED);
    ck_assert_int_eq(job->rank_count, 6 * 8 + 2);
    ck_assert_int_eq(job->cluster->env.release, 21);
    ck_assert_int_eq(job->cluster->qps, 2);
    ck_assert_double_eq(job->cluster->network->efficiency, 0.5);
    ck_assert_str_eq(string(answer("sim " STORED " --sizes 8"), "results.0.algo"), "ring");
}

TEST(an_option_and_its_attribute_mean_the_same)
{
    const char *file =
        cluster_file("<nodes count='12' node='a100' nics='4' nic-gbps='100'/>"
                     "<fabric net='roce' radix='8' wiring='tor' taper='2' pod='4' qps='2'/>"
                     "<job placement='random' seed='5' gpus-per-node='4'/><fault kind='gdr-off' node='1'/>");
    ck_assert_double_eq(
        time_us("%s --sizes 64M", file),
        time_us("--nodes 12 --node a100 --nics 4 --nic-gbps 100 --net roce --radix 8 --wiring tor --taper 2 "
                "--pod 4 --qps 2 --placement random --seed 5 --gpus-per-node 4 --fault gdr-off:node=1 --sizes "
                "64M"));
}

TEST(options_override_the_file)
{
    assert_near(wire_busbw_gbs("lab-8x2x100 --nics 4 --nic-gbps 50"), 4 * 6.25, 0.01);
    assert_near(wire_busbw_gbs("superpod-256 --nodes 4 --nic cx6"), 8 * 25, 0.01);
    ck_assert(json_is_false(field(answer("topo superpod-256 --sharp=false"), "fabric.sharp")));
    json_t *replaced = answer("topo %s --node b200", cluster_file("<nodes gpu='h100'/>"));
    ck_assert_str_eq(string(replaced, "node_types.0.gpus.0.model"), "b200");
}

TEST(a_total_of_nodes_fills_the_groups_in_order)
{
    const char *file = cluster_file("<nodes node='h100' names='a[1-3]'/><nodes count='2' node='a100-quad'/>");
    ck_assert_double_eq(number(answer("topo %s --nodes 2", file), "gpus"), 2 * 8);
    ck_assert_double_eq(number(answer("topo %s --nodes 4", file), "gpus"), 3 * 8 + 4);
    ck_assert_double_eq(number(answer("topo %s --nodes 9", file), "gpus"), 3 * 8 + 6 * 4);
}

TEST(files_named_in_a_cluster_are_found_beside_it)
{
    scratch_file("node.xml", read_file("tests/data/switch-elements.xml"));
    scratch_file("slow.ini", "format = 1\nnet.ib.efficiency = 0.25");
    scratch_file("hosts", "node2\nnode0");
    const FcJob *job = job_of(
        cluster_file("<nodes count='3' node='node.xml'/><fabric profile='slow.ini'/><job placement='hosts'/>"));
    ck_assert_int_eq(job->rank_count, 4);
    ck_assert_int_eq(job->ranks[0].node, 2);
    ck_assert_double_eq(job->cluster->network->efficiency, 0.25);
}

TEST(a_job_may_use_part_of_the_cluster)
{
    ck_assert_int_eq(job_of("superpod-256 --use-nodes 3 --gpus-per-node 5")->rank_count, 15);
    assert_mentions(refusal("sim superpod-256 --use-nodes 33"), "from 1 to 32");
    assert_mentions(refusal("sim superpod-256 --gpus-per-node 9"), "from 1 to 8");
}

TEST(a_domain_uses_nvlink_inside_and_the_network_between)
{
    assert_near(wire_busbw_gbs("nvl72 --nic-gbps 1"), 900, 0.01);
    assert_near(wire_busbw_gbs("nvl72 --domain 4"), 4 * 50, 0.01);
    assert_near(wire_busbw_gbs("--node h100 --nodes 4 --domain 32 --nic-gbps 1"), 450, 0.01);
    assert_mentions(refusal("topo --node a100-quad --nodes 2 --domain 8"), "takes a scale-up switch");
}

TEST(a_taper_between_the_levels_of_a_domain_bounds_what_leaves_a_node)
{
    const char *domain = "--node gb200 --nodes 4 --domain-levels 2";
    assert_near(wire_busbw_gbs("%s", domain), 900, 0.01);
    assert_near(wire_busbw_gbs("%s --domain-taper 8", domain), 4 * 900 / 8.0, 0.01);
    assert_near(wire_busbw_gbs("%s --domain-taper 16 --domain-group 8", domain), 8 * 900 / 16.0, 0.01);
}

TEST(each_network_brings_its_own_model_and_routing)
{
    for (const char *const *net = fc_net_names; *net; net++) {
        const char *cluster = text_of("--node h100 --nodes 2 --net %s", *net);
        const bool is_ethernet = strcmp(*net, "roce") == 0 || strcmp(*net, "tcp") == 0;
        ck_assert_str_eq(string(answer("topo %s", cluster), "fabric.routing"),
                         is_ethernet ? "ecmp" : "adaptive");
        ck_assert_double_gt(time_us("%s --sizes 8 --set net.%s.latency_us=5000", cluster, *net), 5000);
    }
}

TEST(reduction_in_switches_follows_the_options)
{
    ck_assert_str_eq(
        string(answer("sim --node h100 --nodes 2 --sharp --algo collnetchain --sizes 1M"), "results.0.algo"),
        "collnetchain");
    assert_mentions(refusal("sim --node h100 --nodes 2 --algo collnetchain"), "SHARP");
    assert_mentions(refusal("topo --node h100 --nodes 2 --sharp --net roce"), "roce switches cannot");
    assert_mentions(refusal("sim --node h100 --no-nvls --algo nvls"), "NVLS");
}

TEST(a_wrong_cluster_file_is_refused_with_its_line_and_a_remedy)
{
    const char *cases[][2] = {
        {"\n<nodes node='h100' nic-gpbs='400'/>",
         ":2: <nodes> has no attribute \"nic-gpbs\"; did you mean \"nic-gbps\"?"},
        {"\n<node node='h100'/>", ":2: <cluster> cannot hold <node>; did you mean \"nodes\"?"},
        {"\n<nodes node='h1000'/>", ":2: node=\"h1000\" is not in the catalogue"},
        {"\n<nodes node='h100' count='0'/>", ":2: count=\"0\""},
        {"\n<nodes node='h100' nic-gbps='12,5'/>", "with a decimal point"},
        {"\n<nodes node='h100' count='3' names='a[1-2]'/>",
         ":2: names=\"a[1-2]\" names 2 nodes, and there are 3"},
        {"<nodes node='h100' names='a'/>\n<nodes node='h100' names='a'/>", ":2: two nodes are named \"a\""},
        {"<nodes node='h100'/><fabric net='ib'/>\n<fabric net='roce'/>",
         ":2: net=\"roce\" disagrees with line 1"},
        {"<fabric nics='4'/>\n<nodes node='h100' nics='8'/>", ":2: nics=\"8\" disagrees with line 1"},
        {"<nodes node='h100'/>\n<fault node='0'/>", ":2: <fault> has no kind"},
        {"<env name='A' value='1'/>\n<env name='A' value='2'/>", ":2: A was already set on line 1"},
        {"\n<nodes>8</nodes>", ":2: <nodes> holds the text \"8\""},
        {"", ":1: no node is described"},
    };
    for (int32_t i = 0; i < FC_COUNT(cases); i++)
        assert_mentions(refusal("topo %s", cluster_file(cases[i][0])), cases[i][1]);
}

TEST(a_cluster_must_say_a_format_that_this_release_reads)
{
    assert_mentions(refusal("topo %s", scratch_file("none.xml", "<cluster/>")), "add format=\"3\"");
    assert_mentions(refusal("topo %s", scratch_file("later.xml", "<cluster format='4' new='x'/>")),
                    "upgrade fabricast");
}
