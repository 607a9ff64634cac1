/* NCCL graph XML, read and written. */
#include "planner/nccl/graph_xml.h"
#include "planner/nccl/graph_plan.h"
#include "tests/support.h"

#define TOPOLOGIES SHARED "/samples/nccl-topo"
#define QUAD "--node gb200 --domain 4"

/* One ring through four GPUs, by the second NIC. */
static const char ring[] =
    "<graphs version='1'>\n"
    "<graph id='0' pattern='4' crossnic='0' nchannels='1' speedintra='20' speedinter='20' "
    "typeintra='NVL' typeinter='PXN' samechannels='1'>\n"
    "<channel><net dev='0x1'/>\n"
    "<gpu dev='1'/><gpu dev='0x3'/>\n"
    "<gpu dev='0'/><gpu dev='2'/>\n"
    "<net dev='1'/></channel>\n"
    "</graph></graphs>\n";

static const char *exported(const char *options)
{
    g_autoptr(GError) error = NULL;
    char *text = fc_export_graph(planner_of(job_of(options), FC_ALLREDUCE)->graphs, &error);
    return text ? keep(text, g_free) : text_of("%s", error->message);
}

TEST(a_given_ring_stands_in_for_the_search_and_the_tree_is_still_searched)
{
    const char *options = text_of(QUAD " --nodes 2 --graph %s", scratch_file("graph.xml", ring));
    const FcIslandGraph *graph =
        fc_graphs_of(planner_of(job_of(options), FC_ALLREDUCE)->graphs, 1, FC_GRAPH_RING);
    ck_assert(memcmp(graph->orders, (int32_t[]){1, 3, 0, 2}, 4 * sizeof(int32_t)) == 0);
    assert_near(wire_busbw_gbs("%s", options), 50, 0.01);
    assert_near(wire_busbw_gbs("%s --fault nic-slow:nic=0", options), 50, 0.01);
    assert_near(wire_busbw_gbs("%s --fault nic-slow:nic=1", options), 25, 0.01);
    json_t *graphs = field(answer("topo %s", options), "nccl_graphs");
    ck_assert(json_is_true(field(graphs, "ring.given")) && json_is_false(field(graphs, "tree.given")));
    ck_assert_double_eq(number(graphs, "tree.channels"), 1);
}

TEST(option_variable_and_cluster_file_give_the_same_graphs)
{
    const char *path = scratch_file("graph.xml", ring);
    const char *ways[] = {"<job graph='graph.xml'/>", "<env name='NCCL_GRAPH_FILE' value='graph.xml'/>", ring};
    for (int32_t i = 0; i < FC_COUNT(ways); i++) {
        const char *file = scratch_file(
            "cluster.xml",
            text_of("<cluster format='1' node='gb200' domain='4' nodes='2'>%s</cluster>", ways[i]));
        assert_near(wire_busbw_gbs("%s", file), 50, 0.01);
        ck_assert_str_eq(warnings_from("topo %s", file), "");
        assert_near(wire_busbw_gbs("%s --env NCCL_GRAPH_FILE=", file), 200, 0.01);
    }
    assert_near(wire_busbw_gbs(QUAD " --nodes 2 --env NCCL_GRAPH_FILE=%s", path), 50, 0.01);
    assert_mentions(refusal("topo " QUAD " --graph %s --env NCCL_GRAPH_FILE=%s", path, path), "keep one");
    assert_mentions(refusal("topo " QUAD " --env NCCL_GRAPH_FILE=%s.gone", path), "graph.xml.gone");
    assert_mentions(
        warnings_from("topo %s",
                      scratch_file("far.xml", "<cluster format='1' node='h100'>"
                                              "<env name='NCCL_GRAPH_FILE' value='gone.xml'/></cluster>")),
        "searched for");
}

TEST(a_saved_plan_holds_its_graphs)
{
    const char *path = scratch_file("graph.xml", ring);
    const char *plan = scratch_file("plan.xml", NULL);
    const double planned_us =
        number(answer("plan " QUAD " --nodes 2 --graph %s --algo ring --sizes 64M --output %s", path, plan),
               "results.0.time_us");
    scratch_file("graph.xml", "changed");
    assert_near(time_us("--plan %s --sizes 64M", plan), planned_us, 1e-9);
    ck_assert(json_is_true(field(answer("verify %s", plan), "ok")));
}

TEST(an_export_reads_back_to_the_same_graphs_and_times)
{
    static const char *const clusters[] = {
        "--node h100",
        "--node v100 --nodes 3",
        "--node h100 --nodes 4 --sharp",
        "--node a100 --nodes 3 --env NCCL_CROSS_NIC=1",
        "--node gb200 --nodes 6 --domain 12 --sharp",
        "--node gb200 --nodes 4 --domain-levels 2 --domain-group 8 --hosts 0,2,1,3",
        "--node a100 --nodes 2 --env NCCL_IB_HCA=^mlx5_2",
        "--node h100 --nodes 3 --gpus-per-node 1",
    };
    for (int32_t i = 0; i < FC_COUNT(clusters); i++) {
        const char *text = exported(clusters[i]);
        const char *given = text_of("%s --graph %s", clusters[i], scratch_file("graph.xml", text));
        ck_assert_msg(strcmp(exported(given), text) == 0, "%s reads back differently", clusters[i]);
        FcPlanner *planners[] = {planner_of(job_of(clusters[i]), FC_ALLREDUCE),
                                 planner_of(job_of(given), FC_ALLREDUCE)};
        ck_assert_ptr_nonnull(fc_given_graph(planners[1]->job->cluster, FC_GRAPH_RING));
        for (FcAlgorithmId algorithm = 0; algorithm < FC_ALGORITHM_COUNT; algorithm++) {
            if (fc_algorithm_nccl_number(algorithm) == FC_NONE)
                continue;
            ck_assert(!planners[0]->refusals[algorithm] == !planners[1]->refusals[algorithm]);
            const char *call = text_of("--algo %s --sizes 64M", fc_algorithm_name(algorithm));
            if (!planners[0]->refusals[algorithm])
                assert_near(time_us("%s %s", given, call), time_us("%s %s", clusters[i], call), 1e-9);
        }
        assert_near(time_us("%s --sizes 1M", given), time_us("%s --sizes 1M", clusters[i]), 1e-9);
    }
}

TEST(a_server_that_nccl_splits_has_no_export_and_the_remedies_work)
{
    for (int32_t nodes = 1; nodes <= 2; nodes++)
        assert_mentions(refusal("plan --node a100-pcie --nodes %d --emit graph --whole-nodes", nodes),
                        "NCCL treats node0 as several nodes, since GPU 4");
    assert_mentions(exported("--node a100-pcie --gpus-per-node 4"), "<graphs");
    ck_assert_int_eq(shell_run("fabricast plan --node a100-pcie --sizes 1M --emit tuner").status, 0);
}

TEST(nodes_that_need_different_channels_have_no_export)
{
    assert_mentions(exported("--node h100 --nodes 4 --fault nic-down:node=2,nic=0"),
                    "rank 16 on node2 need different");
    assert_mentions(exported("--node h100 --nodes 4 --fault nic-slow:node=2,nic=0"), "<graphs");
}

TEST(a_wrong_graph_is_refused_with_its_line)
{
    static const char *const mistakes[][3] = {
        {"<gpu dev='2'/>", "<gpu dev='1'/>", "graph.xml:5: the channel visits GPU 0x1 twice"},
        {"<gpu dev='2'/>", "", "graph.xml:3: the channel leaves out GPU 0x2"},
        {"<gpu dev='2'/>", "<gpu dev='10'/>", "graph.xml:5: the job has no GPU 0x10"},
        {"<gpu dev='2'/>", "<gpu dev='two'/>", "graph.xml:5: "},
        {"<gpu dev='2'/>", "<gpu/>", "graph.xml:5: <gpu> has no dev"},
        {"<net dev='1'/>", "<net dev='4'/>", "graph.xml:6: node0, where"},
        {"<net dev='1'/>", "", "graph.xml:3: <channel> has 1 <net>"},
        {"nchannels='1'", "nchannels='2'", "graph.xml:2: <graph> lists 1"},
        {"nchannels='1'", "nchannels='33'", "graph.xml:2: "},
        {"pattern='4'", "pattern='1'", "does not go with id 0"},
        {"speedintra='20'", "speedintra='0'", "speedintra"},
        {"speedintra='20'", "", "has no speedintra"},
        {"typeintra", "typeintro", "did you mean"},
        {"version='1'", "version='2'", "graph.xml:1: "},
    };
    for (int32_t i = 0; i < FC_COUNT(mistakes); i++)
        assert_mentions(refusal("sim " QUAD " --nodes 2 --graph %s",
                                scratch_file("graph.xml", with_replaced(ring, mistakes[i][0], mistakes[i][1]))),
                        mistakes[i][2]);
    assert_mentions(refusal("sim " QUAD " --graph %s", scratch_file("node.xml", "<system/>")), "<graphs>");
}

TEST(what_a_job_cannot_use_of_a_graph_is_not_dropped_in_silence)
{
    assert_mentions(warnings_from("topo " QUAD " --graph %s", scratch_file("graph.xml", ring)),
                    "<net> is not used");
    const char *bare = with_replaced(with_replaced(ring, "<net dev='1'/>", ""), "<net dev='0x1'/>", "");
    assert_mentions(warnings_from("topo " QUAD " --nodes 2 --graph %s", scratch_file("graph.xml", bare)),
                    "first NIC");
    const char *crossing = scratch_file("graph.xml", with_replaced(ring, "crossnic='0'", "crossnic='1'"));
    assert_near(wire_busbw_gbs(QUAD " --nodes 2 --graph %s --env NCCL_CROSS_NIC=0", crossing), 200, 0.01);
}

TEST(a_rank_wins_over_its_dev_on_one_node)
{
    const char *ranked = with_replaced(with_replaced(ring, "<gpu dev='1'", "<gpu dev='1' rank='3'"),
                                       "dev='0x3'", "dev='3' rank='1'");
    const char *options = text_of(QUAD " --graph %s", scratch_file("graph.xml", ranked));
    ck_assert_int_eq(
        fc_graphs_of(planner_of(job_of(options), FC_ALLREDUCE)->graphs, 0, FC_GRAPH_RING)->orders[0], 3);
    assert_mentions(warnings_from("topo %s --nodes 2", options), "dev= is used");
}

/* The number of recipes that the file's stand-in plan proves. */
static int32_t proved_recipes(const char *path)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(FcXml) root = fc_xml_read(path, &error);
    g_autoptr(FcPlan) plan = fc_graph_plan(root, &error);
    ck_assert_msg(plan, "%s", error ? error->message : "");
    const char *saved = scratch_file("plan.xml", NULL);
    ck_assert(fc_plan_write(saved, plan->spec, plan->entries, NULL));
    json_t *verdict = answer("verify %s", saved);
    ck_assert(json_is_true(field(verdict, "ok")));
    ck_assert_str_eq(string(verdict, "warnings"), "");
    return (int32_t)json_array_size(field(verdict, "results"));
}

TEST(a_graph_file_is_verified_without_its_cluster)
{
    ck_assert_int_eq(proved_recipes(scratch_file("graph.xml", ring)), 1);
    ck_assert_int_eq(proved_recipes(scratch_file("graph.xml", exported("--node h100 --nodes 2 --sharp"))), 5);
    ck_assert_int_eq(proved_recipes(scratch_file("graph.xml", exported("--node gb200 --nodes 6 --domain 12"))),
                     3);
    g_autoptr(GError) error = NULL;
    g_autoptr(FcXml) root =
        fc_xml_parse(with_replaced(ring, "<gpu dev='2'/>", "<gpu dev='1'/>"), "graph.xml", NULL);
    ck_assert_ptr_null(fc_graph_plan(root, &error));
    ck_assert_int_eq(error->code, FC_ERROR_CHECK);
}

SHARED_TEST(real_graph_files_verify_and_simulate_on_their_nodes)
{
    static const struct {
        const char *graph;
        const char *cluster;
        int32_t rings;
    } files[] = {
        {"azure-ncv4", TOPOLOGIES "/azure-ncv4.xml", 2},
        {"azure-nc48v4", TOPOLOGIES "/azure-nc48v4.xml", 2},
        {"rtx3090-8gpu", TOPOLOGIES "/rtx3090-8gpu.xml --nodes 2", 1},
        {"v100-4gpu-mesh", TOPOLOGIES "/v100-4gpu-mesh.xml", 6},
        {"msccl", "--node a100-pcie --gpus-per-node 4", 2},
    };
    for (int32_t i = 0; i < FC_COUNT(files); i++) {
        const char *path = text_of(TOPOLOGIES "/graph-%s.xml", files[i].graph);
        ck_assert_int_eq(proved_recipes(path), 2);
        const char *options = text_of("%s --graph %s", files[i].cluster, path);
        ck_assert_double_eq(number(answer("topo %s", options), "nccl_graphs.ring.channels"), files[i].rings);
        ck_assert_double_gt(busbw_gbs("%s --sizes 1G", options), 1);
    }
    /* NCCL's own search and ours fill the mesh alike. */
    assert_near(wire_busbw_gbs("%s --graph " TOPOLOGIES "/graph-v100-4gpu-mesh.xml", files[3].cluster),
                wire_busbw_gbs("%s", files[3].cluster), 0.01);
}
