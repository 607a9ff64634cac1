/* `validate` on what `run` prints. */
#include "tests/support.h"

#define HOSTS "--node host --nodes 3 --net tcp --nic-gbps 10"

static const char *saved_run(const char *options, const char *format)
{
    const char *path = scratch_file(text_of("run%s", format), NULL);
    const ShellRun run = shell_run("fabricast run %s -w 0 -n 1 %s >%s", options, format, path);
    ck_assert_msg(run.status == 0, "%s", run.err);
    return path;
}

static const char *plan_file(void)
{
    return scratch_file("plan.xml",
                        "<plan format='1'><cluster format='1'><nodes node='host'/></cluster>"
                        "<recipe collective='allreduce' ranks='3' min-bytes='0' max-bytes='9999' algo='ring' "
                        "proto='simple' channels='1'/>"
                        "<recipe collective='allreduce' ranks='3' min-bytes='10000' max-bytes='1G' algo='tree' "
                        "proto='simple' channels='3' chunk-bytes='4096' order='packed'/></plan>");
}

static const char *const formats[] = {"", "--json", "--csv"};

TEST(each_format_of_run_is_predicted_with_the_recipes_that_ran)
{
    const char *options = text_of(HOSTS " --transport tcp --plan %s --sizes 1000,1M", plan_file());
    json_t *simulated = answer("sim " HOSTS " --plan %s --sizes 1000,1M", plan_file());
    assert_near(number(shell_json("fabricast run %s -n 1 --json", options), "results.1.predicted_us"),
                number(simulated, "results.1.time_us"), 1e-9);
    for (int32_t i = 0; i < FC_COUNT(formats); i++) {
        json_t *result =
            answer("validate %s --node host --net tcp --nic-gbps 10", saved_run(options, formats[i]));
        ck_assert(number(result, "runs.0.nodes") == 3 && number(result, "runs.0.rows") == 2);
        for (int32_t row = 0; row < 2; row++)
            assert_near(number(result, text_of("results.%d.predicted_us", row)),
                        number(simulated, text_of("results.%d.time_us", row)), 1e-9);
    }
}

TEST(a_row_keeps_every_part_of_its_recipe)
{
    static const char *const recipes[] = {
        "collective='allreduce' algo='hierarchical' levels='node=direct,cluster=tree' chunk-bytes='4096'",
        "collective='allreduce' algo='ring' balanced='true'",
        "collective='alltoall' algo='direct' thread-blocks='1'",
    };
    const char *cluster = "--node h100 --nodes 2 --gpus-per-node 2 --fault nic-slow:node=0,nic=0,gbps=10";
    for (int32_t i = 0; i < FC_COUNT(recipes); i++) {
        const char *plan = scratch_file(
            "plan.xml",
            text_of("<plan format='1'><cluster format='1'><nodes node='h100'/></cluster>"
                    "<recipe %s ranks='4' min-bytes='0' max-bytes='1G' proto='simple' channels='4'/></plan>",
                    recipes[i]));
        const char *options = text_of("%s --plan %s --sizes 4M", cluster, plan);
        for (int32_t format = 0; format < FC_COUNT(formats); format++)
            assert_near(
                number(answer("validate %s %s",
                              saved_run(text_of("%s --device host", options), formats[format]), cluster),
                       "results.0.predicted_us"),
                time_us("%s", options), 1e-9);
    }
}

TEST(an_emulated_time_is_never_offered_as_validation)
{
    const char *cluster = "--node h100 --gpus-per-node 2";
    for (int32_t i = 0; i < FC_COUNT(formats); i++) {
        const char *path = saved_run(text_of("%s --device host --algo nvls --sizes 1K", cluster), formats[i]);
        const ShellRun run = shell_run("fabricast validate %s %s", path, cluster);
        ck_assert_int_eq(run.status, 2);
        assert_mentions(run.err, "software stood in for a switch");
    }
}

TEST(a_run_on_other_hardware_has_no_prediction_and_validate_says_so)
{
    static const char *const cases[][2] = {
        {"--node h100 --gpus-per-node 2 --device host", "ranks ran on the host"},
        {HOSTS, "shared one machine's memory"},
        {"--node host --nodes 2 --transport tcp", "network is ib, and the ranks talked over tcp"},
        {HOSTS " --nics 2 --transport tcp", "fewer adapters"},
    };
    for (int32_t i = 0; i < FC_COUNT(cases); i++) {
        json_t *result = answer("run %s --sizes 8 -n 1", cases[i][0]);
        ck_assert(json_is_null(field(result, "results.0.predicted_us")));
        assert_mentions(string(result, "no_prediction"), cases[i][1]);
    }
    assert_mentions(warnings_from("validate %s", saved_run(HOSTS " --sizes 8", "")),
                    "shared one machine's memory");
    assert_mentions(warnings_from("validate %s " HOSTS, saved_run(HOSTS " --sizes 8", "--csv")),
                    "not on the hardware");
}

TEST(a_run_keeps_its_rows_under_prefixes_and_loses_only_one_that_is_cut)
{
    const char *path = saved_run(HOSTS " --transport tcp --collective alltoall --sizes 1K,2K,4K --traffic", "");
    const char *mangled = scratch_file("mangled", NULL);
    shell_run(
        "cat %s %s | sed 's/^/[1,0]<stdout>: /; s/$/\\r/' | grep -v '#   rank' | head -n -2 | head -c -30 >%s",
        path, path, mangled);
    json_t *result = answer("validate %s --net tcp", mangled);
    ck_assert(number(result, "runs.0.rows") == 3 && number(result, "runs.1.rows") == 2);
    ck_assert_str_eq(string(result, "runs.1.collective"), "alltoall");
    assert_mentions(string(result, "warnings"), "is not whole");
}

TEST(nccl_tests_output_after_a_run_without_heading_or_end_is_another_run)
{
    const char *path = saved_run(HOSTS " --transport tcp --collective alltoall --sizes 1K", "");
    static const char *const lines[] = {"# Collective test starting: all_reduce_perf\n",
                                        "# nThread 1 nGpus 1 minBytes 8\n",
                                        "# Rank 0 Group 0 Pid 7 on a device 0 [0x1b] NVIDIA H100\n"
                                        "# Rank 1 Group 0 Pid 7 on b device 0 [0x1b] NVIDIA H100\n"
                                        "# Rank 2 Group 0 Pid 7 on c device 0 [0x1b] NVIDIA H100\n"
                                        "# Rank 3 Group 0 Pid 7 on d device 0 [0x1b] NVIDIA H100\n"
                                        "1000000 250000 float sum -1 1000.0 1.00 1.50 0\n",
                                        NULL};
    for (int32_t first = 0; lines[first]; first++) {
        g_autofree char *text = g_strjoinv("", (char **)lines + first);
        const char *both = scratch_file("both", NULL);
        shell_run("grep -e 'run:' -e ' float ' %s | cat - %s >%s", path, scratch_file("foreign", text), both);
        json_t *result = answer("validate %s --node host --net tcp", both);
        ck_assert_str_eq(string(result, "runs.0.collective"), "alltoall");
        ck_assert_str_eq(string(result, "runs.1.collective"), "allreduce");
        ck_assert(number(result, "runs.0.ranks") == 3 && number(result, "runs.1.ranks") == 4);
        ck_assert(number(result, "runs.0.rows") == 1 && number(result, "runs.1.rows") == 1);
    }
}
