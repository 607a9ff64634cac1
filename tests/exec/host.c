#include <sys/socket.h>

#include "tests/exec/schedules.h"

static void assert_exact_on_host(const char *transport)
{
    static const int32_t counts[] = {2, 3, 5, 8, 16};
    for (int32_t i = 0; i < FC_COUNT(counts); i++)
        assert_every_schedule_is_exact(counts[i], counts[i] < 8 ? "4,20003,1000003" : "4,10003", "simple",
                                       text_of("--device host --transport %s", transport));
}

SLOW_TEST(every_schedule_is_exact_over_shared_memory)
{
    assert_exact_on_host("shm");
}

SLOW_TEST(every_schedule_is_exact_over_tcp)
{
    assert_exact_on_host("tcp");
}

TEST(every_type_and_operator_is_exact_in_and_out_of_place)
{
    json_t *result = answer("run --node h100 --gpus-per-node 2 --nodes 3 --device host --transport tcp --qps 3 "
                            "--algo tree --sizes 30002 -d all -o all -w 0 -n 2 -c 2");
    ck_assert_uint_eq(json_array_size(field(result, "results")), (size_t)5 * 4);
    for (int32_t i = 0; i < 5 * 4; i++) {
        ck_assert(number(result, text_of("results.%d.wrong", i)) == 0);
        ck_assert(number(result, text_of("results.%d.in_place_us", i)) > 0);
    }
    ck_assert_str_eq(string(result, "results.19.type"), "double");
    ck_assert_str_eq(string(result, "results.19.redop"), "max");
}

TEST(seeded_clusters_with_faults_run_exactly)
{
    for (uint64_t seed = 0, runs = 0; runs < 12; seed++) {
        const RandomCase sample = random_case(seed);
        if (sample.planner->job->rank_count <= 12 && sample.outcome.bytes <= 4 * FC_MIB) {
            json_t *result = answer("run %s --device host --transport tcp -w 0 -n 1", sample.command);
            ck_assert_str_eq(string(result, "results.0.algo"),
                             fc_algorithm_name(sample.outcome.recipe.algorithm));
            ck_assert(number(result, "results.0.wrong") == 0);
            runs++;
        }
        release_kept();
    }
}

TEST(one_rank_and_no_bytes_are_runs_too)
{
    ck_assert(number(answer("run --node host --sizes 0,1M -n 1"), "results.1.wrong") == 0);
    ck_assert(number(answer("run --node host --nodes 3 --transport tcp --sizes 0 -n 1"), "results.0.count") ==
              0);
}

TEST(the_bytes_that_hosts_send_are_the_footprint)
{
    assert_traffic_is_the_footprint("--device host --transport tcp");
}

/* The linker sends every recv of this program here, and ranks are forked from it. Each rank skips some reads of
 * payload and then flips one bit in the next ones. Payload is known by its length, which no other read has. */
static int32_t reads_to_corrupt;
static int32_t reads_to_skip;

ssize_t real_recv(int descriptor, void *data, size_t bytes, int flags) __asm__("__real_recv");
ssize_t corrupting_recv(int descriptor, void *data, size_t bytes, int flags) __asm__("__wrap_recv");

ssize_t corrupting_recv(int descriptor, void *data, size_t bytes, int flags)
{
    const ssize_t got = real_recv(descriptor, data, bytes, flags);
    if (got == 4004 && reads_to_skip-- <= 0 && reads_to_corrupt-- > 0)
        ((char *)data)[2000] ^= 1;
    return got;
}

TEST(one_corrupted_bit_is_caught_and_ends_with_status_1)
{
    reads_to_skip = 1; /* the timed call */
    reads_to_corrupt = 1;
    const Outcome *outcome =
        ask("run --node host --nodes 2 --transport tcp --collective broadcast --sizes 4004 -w 0 -n 1 --json");
    const GError *error = outcome->error;
    ck_assert_ptr_nonnull(error);
    ck_assert_int_eq(error->code, FC_ERROR_CHECK);
    assert_mentions(error->message, "1 element of the results is wrong");
    ck_assert(number(outcome->report.json, "results.0.wrong") == 1);
}

TEST(every_rank_can_be_the_root)
{
    static const char *const collectives[] = {"broadcast", "reduce"};
    for (int32_t i = 0; i < FC_COUNT(collectives); i++) {
        json_t *result =
            answer("run --node h100 --gpus-per-node 2 --nodes 2 --device host --collective %s -r all "
                   "--channels 1 --sizes 10001 -w 0 -n 1 --traffic",
                   collectives[i]);
        /* A chain of four: the root of a broadcast receives nothing, and that of a reduce sends nothing. */
        for (int32_t root = 0; root < 4; root++)
            for (int32_t pair = 0; pair < 3; pair++)
                ck_assert(number(result, text_of("results.%d.traffic.%d.%s", root, pair, i ? "from" : "to")) !=
                          root);
    }
}
