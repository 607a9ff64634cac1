/* Plans saved by `plan`, proved by `verify` and replayed by `sim`. */
#include "tests/support.h"

#define STORED "tests/data/plan-format-1.xml"

static const char *tampered(const char *part, const char *replacement)
{
    return scratch_file("tampered.xml", with_replaced(read_file(STORED), part, replacement));
}

TEST(a_saved_plan_verifies_and_replays_to_the_same_times)
{
    const char *clusters[] = {
        "superpod-256 --nodes 3",
        "lab-8x2x100 --nodes 10 --hosts node9,lab2 --collective alltoall",
        "tests/data/cluster-format-1.xml --use-nodes 2",
        "tests/data/word-classes.xml --gpu a100 --nodes 5 --placement random --seed 3 --collective allgather",
        "--node x1 --nodes 2 --profile tests/data/profile-format-1.ini --set gpu.*.launch_us=50 --net roce",
        "--node h100 --no-nvls",
        text_of("--node host --nodes 9 --fault nic-slow:node=4 --placement %s",
                scratch_file("hosts", "# a\n7\n\n4\n1\n")),
    };
    const char *plan = scratch_file("plan.xml", NULL);
    for (int32_t i = 0; i < FC_COUNT(clusters); i++) {
        json_t *planned = answer("plan %s --sizes 1K,64M --output %s", clusters[i], plan);
        ck_assert(json_is_true(field(answer("verify %s", plan), "ok")));
        json_t *replayed = answer("sim --plan %s --sizes 1K,64M", plan);
        ck_assert_double_eq(number(replayed, "results.0.time_us"), number(planned, "results.0.time_us"));
        ck_assert_double_eq(number(replayed, "results.1.time_us"), number(planned, "results.1.time_us"));
    }
}

TEST(the_stored_plan_of_format_1_still_opens)
{
    ck_assert_uint_eq(json_array_size(field(answer("verify " STORED), "results")), 3);
    json_t *run = answer("sim --plan " STORED " --sizes 1048575,1M");
    ck_assert_str_eq(string(run, "results.0.algo"), "tree");
    ck_assert_double_eq(number(run, "results.0.channels"), 3);
    ck_assert_str_eq(string(run, "results.1.algo"), "ring");
    ck_assert_str_eq(string(run, "results.1.order"), "packed");
    ck_assert_str_eq(
        string(answer("sim --plan " STORED " --collective allgather --sizes 1G"), "results.0.proto"), "ll128");
    ck_assert_double_eq(number(answer("topo " STORED), "gpus"), 16);
}

TEST(the_stored_plan_of_format_2_still_opens)
{
    ck_assert(json_is_true(field(answer("verify tests/data/plan-format-2.xml"), "ok")));
    json_t *stored = answer("sim --plan tests/data/plan-format-2.xml");
    json_t *asked = answer(
        "sim --node h100 --nodes 2 --collective dispatch --tokens 128 --hidden 7168 --experts 64 --topk 8");
    ck_assert_double_eq(number(stored, "results.0.time_us"), number(asked, "results.0.time_us"));
}

TEST(a_plan_can_be_tried_on_another_cluster)
{
    assert_near(busbw_gbs("--plan " STORED " --node a100 --nodes 2 --nic-gbps 8 --profile ideal --sizes 1G"), 8,
                0.02);
    assert_mentions(refusal("sim --plan " STORED " --node a100 --sizes 1G"),
                    "no recipe for allreduce on 8 ranks");
    assert_mentions(refusal("sim --plan " STORED " --algo ring"), "keep one");
}

TEST(a_plan_that_cannot_run_fails_the_check_at_its_line)
{
    const char *cases[][3] = {
        {"algo=\"tree\" proto=\"ll\"", "algo=\"collnetchain\" proto=\"simple\"", ":9: CollNet needs SHARP"},
        {"algo=\"tree\"", "algo=\"nvlstree\"", ":9: "},
        {"algo=\"ring\" proto=\"ll128\"", "algo=\"tree\" proto=\"ll128\"", ":11: "},
        {"ranks=\"16\"", "ranks=\"15\"", ":9: the recipe is for 15 ranks"},
        {"\"nic-slow\" node=\"1\" nic=\"0\"", "\"nic-down\" node=\"1\"", "node1 has no usable NIC"},
    };
    for (int32_t i = 0; i < FC_COUNT(cases); i++) {
        const ShellRun run = shell_run("fabricast verify %s --json", tampered(cases[i][0], cases[i][1]));
        ck_assert_int_eq(run.status, 1);
        assert_mentions(run.out, "\"ok\": false");
        assert_mentions(run.err, cases[i][2]);
    }
}

TEST(a_damaged_plan_is_refused_as_bad_input_at_its_line)
{
    const char *cases[][3] = {
        {"<plan format=\"1\"", "<plan format=\"3\"", "upgrade fabricast"},
        {"algo=\"tree\"", "algo=\"tre\"", ":9: algo=\"tre\" is not known"},
        {" channels=\"3\"", "", ":9: <recipe> has no channels"},
        {"channels=\"3\"", "channels=\"0\"", ":9: channels=\"0\""},
        {"chunk-bytes", "chunk", ":10: <recipe> has no attribute \"chunk\""},
        {"\"1048575\"", "\"1048576\"", ":10: this recipe's sizes overlap those on line 9"},
        {"</plan>", "", "it was cut off"},
    };
    for (int32_t i = 0; i < FC_COUNT(cases); i++)
        assert_mentions(refusal("verify %s", tampered(cases[i][0], cases[i][1])), cases[i][2]);
    assert_mentions(refusal("verify tests/data/cluster-format-1.xml"), "not <plan>");
    assert_mentions(refusal("verify"), "needs a file");
}
