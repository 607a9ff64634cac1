#include "tests/validate/synthetic.h"

#define STORED "tests/data/contract-format-1.json"

static json_t *test_of(json_t *contract, const char *level, const char *collective)
{
    for (size_t i = 0; i < json_array_size(field(contract, "tests")); i++) {
        json_t *test = json_array_get(field(contract, "tests"), i);
        if (strcmp(string(test, "level"), level) == 0 && strcmp(string(test, "collective"), collective) == 0)
            return test;
    }
    ck_abort_msg("there is no test of %s on a %s", collective, level);
}

TEST(each_level_has_the_figures_that_sim_gives_it)
{
    static const char *const levels[][2] = {
        {"node", "1"}, {"pair", "2"}, {"leaf-group", "4"}, {"cluster", "8"}};
    const char *cluster = "--node h100 --nodes 8 --radix 8 --taper 4";
    json_t *contract = answer("sim %s --acceptance", cluster);
    for (int32_t i = 0; i < FC_COUNT(levels); i++) {
        json_t *test = test_of(contract, levels[i][0], "alltoall");
        json_t *result =
            field(answer("sim %s --use-nodes %s --collective alltoall --sizes 8G", cluster, levels[i][1]),
                  "results.0");
        assert_near(number(test, "expected_gbs"), number(result, "busbw_gbs"), 1e-9);
        assert_near(number(test, "warning_gbs"),
                    number(result, "busbw_gbs") * number(result, "time_us") / number(result, "high_us"), 1e-9);
        ck_assert_double_lt(number(test, "reject_gbs"), number(test, "warning_gbs"));
        assert_mentions(string(test, "command"),
                        text_of("srun -N %s --ntasks-per-node 8 alltoall_perf -b 8G -e 8G", levels[i][1]));
    }
    assert_near(number(test_of(contract, "nic", "sendrecv"), "expected_gbs"), 50, 0.03);
}

TEST(in_a_rack_the_pair_tests_the_network_and_the_domain_nvlink)
{
    json_t *contract = answer("sim nvl72-x8 --use-nodes 36 --acceptance --collective allreduce");
    assert_mentions(string(test_of(contract, "pair", "allreduce"), "command"), "NCCL_MNNVL_ENABLE=0 srun -N 2");
    ck_assert_double_lt(number(test_of(contract, "pair", "allreduce"), "expected_gbs"), 4 * 100);
    assert_near(number(test_of(contract, "domain", "allreduce"), "expected_gbs"), busbw_gbs("nvl72 --sizes 8G"),
                1e-9);
}

TEST(validate_passes_a_healthy_cluster_and_fails_a_faulty_one)
{
    const char *cluster = "--node h100 --nodes 2 --sizes 4G";
    const char *contract =
        scratch_file("contract.json", shell_run("fabricast sim %s --acceptance --json", cluster).out);
    const char *node = synthetic_run("node.log", "all_reduce", 1, "");
    const char *sound = synthetic_run("sound.log", "all_reduce", 2, "");
    const char *slow = synthetic_run("slow.log", "all_reduce", 2, "--fault nic-slow:node=1,nic=0,gbps=100");
    for (const char *const *way =
             FC_NAMES(text_of("--contract %s", contract), text_of("--acceptance %s", cluster));
         *way; way++) {
        json_t *passed = printed_json(0, text_of("validate %s %s %s", node, sound, *way));
        ck_assert_str_eq(string(passed, "verdict"), "pass");
        ck_assert(json_is_false(field(passed, "complete")));
        json_t *failed = printed_json(1, text_of("validate %s %s %s", node, slow, *way));
        ck_assert_str_eq(string(test_of(failed, "node", "allreduce"), "verdict"), "pass");
        ck_assert_str_eq(string(test_of(failed, "cluster", "allreduce"), "verdict"), "reject");
    }
}

TEST(a_stored_contract_holds_whatever_the_run_excuses_itself_with)
{
    const char *ring = read_file(synthetic_run("ring.log", "all_reduce", 1, "--algo ring"));
    json_t *warned =
        printed_json(0, text_of("validate %s --contract " STORED,
                                scratch_file("ring.log", text_of("+ export NCCL_ALGO=Ring\n%s", ring))));
    ck_assert_str_eq(string(warned, "verdict"), "warning");
    const char *wrong = with_replaced(read_file(synthetic_run("run.log", "all_reduce", 1, "")), "# Avg",
                                      "# Out of bounds values : 4 FAILED\n# Avg");
    ck_assert_str_eq(
        string(printed_json(1, text_of("validate %s --contract " STORED, scratch_file("wrong.log", wrong))),
               "verdict"),
        "reject");
}

TEST(a_contract_or_an_option_that_cannot_be_followed_is_refused)
{
    const char *run = synthetic_run("run.log", "all_reduce", 1, "");
    static const char *const flaws[][3] = {{"\"format\": 1", "\"format\": 2", "newer fabricast"},
                                           {"300.0", "500.0", "must rise"},
                                           {"reject_gbs", "rejects_gbs", "reject_gbs"},
                                           {"\"tests\"", "\"test\"", "no \"tests\""},
                                           {"450.0,", "450.0", "flawed.json:14"}};
    for (int32_t i = 0; i < FC_COUNT(flaws); i++)
        assert_mentions(
            refusal("validate %s --contract %s", run,
                    scratch_file("flawed.json", with_replaced(read_file(STORED), flaws[i][0], flaws[i][1]))),
            flaws[i][2]);
    assert_mentions(refusal("validate %s --contract " STORED, synthetic_run("other.log", "all_gather", 1, "")),
                    "no run is one of the tests");
    assert_mentions(refusal("validate %s --acceptance --node h100-quad --nodes 2 --sizes 4G", run),
                    "no run is one of the tests");
    assert_mentions(refusal("validate %s --contract " STORED " --node a100", run), "--node has no effect");
    assert_mentions(refusal("sim --node h100 --acceptance --algo ring"), "--algo has no place");
}

TEST(a_command_carries_what_makes_nccl_behave_as_described)
{
    assert_mentions(
        string(answer("sim --node h100 --no-nvls --env NCCL_BUFFSIZE=8M --acceptance"), "tests.0.command"),
        "NCCL_BUFFSIZE=8388608 NCCL_NVLS_ENABLE=0 srun");
}
