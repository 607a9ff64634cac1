/* Listed fabrics: they behave as the generated ones that they were written from, and every command takes them.
 */
#include "tests/support.h"

#define STORED "tests/data/cluster-format-2.xml"

static const char *const designs[] = {
    "--node a100 --nodes 12 --radix 8",
    "--node a100 --nodes 16 --radix 16 --taper 2 --wiring tor",
    "--node a100 --nodes 16 --nics 4 --radix 8 --pod 4",
};

static void check_same_times(const char *design, const char *listed)
{
    static const char *const calls[] = {"--collective allreduce", "--collective alltoall",
                                        "--collective allgather --placement random"};
    for (int32_t i = 0; i < FC_COUNT(calls); i++)
        for (const char *const *size = FC_NAMES("8K", "1G"); *size; size++)
            assert_near(time_us("%s %s --sizes %s", listed, calls[i], *size),
                        time_us("%s %s --sizes %s", design, calls[i], *size), 1e-6);
}

static void check_same_graph(const char *design, const char *listed)
{
    json_t *built = answer("topo %s --against '%s'", listed, design);
    ck_assert_msg(json_array_size(field(built, "differences")) == 0, "%s: %s", design,
                  string(built, "differences.0.what"));
    ck_assert_uint_eq(json_array_size(field(built, "trouble")), 0);
    ck_assert(json_equal(field(built, "switches"), field(answer("topo %s", design), "switches")));
}

TEST(a_generated_fabric_written_out_and_read_back_is_the_same)
{
    for (int32_t i = 0; i < FC_COUNT(designs); i++) {
        const char *path = scratch_file("fabric.net", NULL);
        answer("topo %s --output %s", designs[i], path);
        check_same_graph(designs[i], text_of("%s --node a100", path));
        check_same_times(designs[i], text_of("%s --node a100", path));
    }
}

TEST_WITH("ibsim", an_hdr_fabric_loaded_into_ibsim_and_dumped_by_ibnetdiscover_is_the_same)
{
    const char *net = scratch_file("fabric.net", NULL);
    const char *dump = scratch_file("dump.txt", NULL);
    answer("topo %s --output %s", designs[0], net);
    const ShellRun run = shell_run("tests/topologies/through-ibsim %s >%s", net, dump);
    ck_assert_msg(run.status == 0, "%s", run.err);
    assert_mentions(read_file(dump), "Topology file: generated");
    assert_mentions(read_file(dump), "4xHDR");
    check_same_graph(designs[0], text_of("%s --node a100", dump));
    check_same_times(designs[0], text_of("%s --node a100", dump));
    const char *again = scratch_file("again.net", NULL);
    answer("topo %s --node a100 --output %s", dump, again);
    ck_assert_str_eq(shell_run("sort %s", again).out, shell_run("sort %s", net).out);
}

TEST(a_stored_cluster_of_format_2_opens_whole_and_is_written_back)
{
    json_t *topology = answer("topo " STORED " --output %s", scratch_file("copy.xml", NULL));
    assert_near(number(topology, "nics"), 12, 0);
    assert_near(number(topology, "switches.spine"), 2, 0);
    assert_near(wire_busbw_gbs(STORED " --algo ring"), 100, 0.01);
    assert_near(time_us("%s --sizes 1G", scratch_file("copy.xml", NULL)), time_us(STORED " --sizes 1G"), 0);
}

TEST(every_command_works_on_an_irregular_fabric)
{
    const char *text =
        with_replaced(read_file(STORED), "<cable port=\"3\" node=\"2\" nic=\"1\" gbps=\"400\"/>", "");
    const char *path = scratch_file(
        "worn.xml", with_replaced(text, "far-port=\"2\" gbps=\"400\"", "far-port=\"2\" gbps=\"100\""));
    const char *plan = scratch_file("plan.xml", NULL);
    const char *model = "--model llama3-8b --tp 4 --seq 512";
    const double planned_us =
        number(answer("plan %s --sizes 64M --output %s", path, plan), "results.0.time_us");
    answer("verify %s", plan);
    assert_near(time_us("--plan %s --sizes 64M", plan), planned_us, 1e-9);
    assert_near(time_us("%s --sizes 64M --engine step", path), time_us("%s --sizes 64M", path), 0.1);
    assert_near(number(answer("parts %s", path), "cables.node"), 11, 0);
    ck_assert_double_gt(number(answer("replay %s %s", path, model), "step_s"),
                        number(answer("replay " STORED " %s", model), "step_s"));
    json_t *both = answer("compare " STORED " %s --sizes 1G", path);
    ck_assert_double_gt(number(both, "designs.1.time_s"), number(both, "designs.0.time_s"));
    ck_assert_double_gt(number(answer("size %s --sizes 1G --min-busbw 20", path), "designs.0.time_s"), 0);
    assert_near(
        number(shell_json("fabricast run %s --device host --gpus-per-node 1 --sizes 4K -n 1 -w 0 --json", path),
               "results.0.wrong"),
        0, 0);
}

TEST(faults_and_pinned_routes_hold_on_a_listed_fabric)
{
    const char *path = scratch_file("fabric.net", NULL);
    const char *design = "--node host --nic-gbps 200 --nodes 8 --radix 4 --wiring tor";
    answer("topo %s --output %s", design, path);
    static const char *const changes[] = {"--fault link-down:leaf=0,uplink=0", "--fault switch-down:spine=1",
                                          "--fault link-slow:leaf=1,uplink=1,gbps=20", "--routing static"};
    for (int32_t i = 0; i < FC_COUNT(changes); i++)
        assert_near(time_us("%s --node host %s --collective alltoall --sizes 1G", path, changes[i]),
                    time_us("%s %s --collective alltoall --sizes 1G", design, changes[i]), 1e-6);
}

TEST(against_lists_what_differs_from_the_design)
{
    json_t *built = answer("topo " STORED " --against '--node h100-quad --nodes 8 --nic-gbps 800'");
    const char *text = keep(json_dumps(field(built, "differences"), 0), free);
    assert_mentions(text, "\"what\": \"nodes\", \"built\": \"6\", \"design\": \"8\"");
    assert_mentions(text, "800");
    ck_assert_double_lt(number(built, "bandwidths.0.built_busbw_gbs"),
                        number(built, "bandwidths.0.design_busbw_gbs") / 1.9);
}

TEST_WITH("dot", a_picture_keeps_a_users_text_as_text)
{
    const char *path = scratch_file(
        "odd.xml", with_replaced(read_file(STORED), "name=\"leaf-0\"", "name=\"a&quot;];x-&gt;y[b\\\""));
    const char *picture = scratch_file("odd.svg", NULL);
    answer("topo %s --draw %s", path, picture);
    assert_mentions(read_file(picture), "a&quot;];x&#45;&gt;y[b\\");
    answer("topo --node h100 --draw %s", picture);
    assert_mentions(read_file(picture), "up switch");
}

TEST(a_picture_sets_a_troubled_leaf_apart_and_counts_scale_up_domains)
{
    const char *picture = scratch_file("fabric.dot", NULL);
    answer("topo superpod-1024 --fault link-down:leaf=3,uplink=0 --draw %s", picture);
    assert_mentions(read_file(picture), "penwidth=2, label=\"1 leaf");
    assert_mentions(read_file(picture), "\", shape=box3d, label=\"31 leaves");
    answer("topo nvl72-x8 --draw %s", picture);
    assert_mentions(read_file(picture), "in 8 scale-up domains");
    ck_assert_ptr_null(strstr(read_file(picture), "penwidth"));
}

TEST(two_leaves_that_are_cabled_to_each_other_are_both_sound)
{
    const char *path = scratch_file(
        "pair.xml", "<cluster format='2'><nodes node='h100-quad' nics='1' count='2'/><network>"
                    "<switch name='a' ports='2'><cable port='1' node='0' nic='0' gbps='400'/>"
                    "<cable port='2' switch='b' far-port='2' gbps='400'/></switch>"
                    "<switch name='b' ports='2'><cable port='1' node='1' nic='0' gbps='400'/></switch>"
                    "</network></cluster>");
    const FcFabric *fabric = job_of(path)->cluster->fabric;
    ck_assert(!fabric->is_leaf_degraded[0] && !fabric->is_leaf_degraded[1]);
}

TEST(a_declared_fault_is_a_difference_from_the_design)
{
    json_t *built = answer("topo superpod-256 --fault link-down:leaf=3,uplink=0 --against superpod-256");
    ck_assert_str_eq(string(built, "differences.0.what"), "faults");
    ck_assert_str_eq(string(built, "differences.0.built"), "1 x link-down");
}

TEST(nics_that_are_faster_than_the_listed_cables_draw_a_warning)
{
    assert_mentions(warnings_from("topo " STORED " --nic-gbps 1600"),
                    "the listed cables hold the 1600 Gb/s NICs");
    ck_assert_ptr_null(strstr(warnings_from("topo " STORED), "the listed cables"));
}
