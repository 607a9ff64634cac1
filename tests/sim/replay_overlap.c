/* What calls cost the kernels beside them, against closed forms. */
#include "tests/support.h"
#include "tests/traces/kineto_support.h"

/* Two GPUs of 100 SMs and 12 GB/s of memory bandwidth, joined at 1 GB/s. An all-reduce of 1 GB takes 1 s, and
 * with three passes over memory it takes a quarter of the bandwidth. */
#define GPUS                                                                                                   \
    "--node h100 --gpus-per-node 1 --nics 1 --wiring tor --profile ideal --algo ring --set "                   \
    "gpu.h100.sm_count=100 "                                                                                   \
    "--set gpu.h100.memory_gbs=12 --set overlap.calls.max_share=0.75"
#define PAIR GPUS " --nodes 2 --nic-gbps 8"
#define GB "1000000000"
#define SUM "allreduce " GB " stream=1"

static json_t *replay(const char *cluster, const char *body)
{
    return answer("replay %s --trace %s", cluster,
                  scratch_file("step.txt", text_of("fabricast workload 1\n%s\n", body)));
}

static double lost_s(const char *cluster, const char *body)
{
    return number(replay(cluster, body), "interference_s");
}

/* NCCL's count depends on the NIC's rate. */
static double blocks_on(const char *cluster, const char *collective)
{
    return number(answer("sim %s --collective %s --sizes " GB, cluster, collective), "results.0.thread_blocks");
}

static double blocks_of(const char *collective)
{
    return blocks_on(PAIR, collective);
}

TEST(arithmetic_loses_the_share_of_sms_that_a_call_holds)
{
    const double share = blocks_of("allreduce") / 100;
    json_t *step = replay(PAIR, "program\ncompute 2s\n" SUM);
    ck_assert_double_gt(share, 0);
    assert_near(number(step, "step_s"), 2 + share, 1e-6);
    assert_near(number(step, "compute_s"), 2 + share, 1e-6);
    assert_near(number(step, "interference_s"), share, 1e-6);
    assert_near(number(replay(PAIR, "program\ncompute 0.5s\n" SUM), "compute_s"), 0.5 / (1 - share), 1e-6);
}

TEST(a_memory_bound_kernel_loses_the_bandwidth_that_a_call_takes)
{
    const double share = blocks_of("allreduce") / 100;
    assert_near(lost_s(PAIR, "program\ncompute 2s memory=1\n" SUM), 0.25, 1e-6);
    assert_near(number(replay(PAIR, "program\ncompute 0.5s memory=0.25\n" SUM), "compute_s"),
                0.5 * (0.75 / (1 - share) + 0.25 / 0.75), 1e-6);
}

TEST(a_slower_call_holds_its_sms_longer_and_moves_the_same_bytes)
{
    const char *slow = GPUS " --nodes 2 --nic-gbps 4";
    assert_near(lost_s(slow, "program\ncompute 3s\n" SUM), 2 * blocks_on(slow, "allreduce") / 100, 1e-6);
    assert_near(lost_s(slow, "program\ncompute 3s memory=1\n" SUM), 0.25, 1e-6);
}

/* Two pairs share an uplink, so each moves its data at half speed. */
TEST(a_call_takes_memory_bandwidth_at_its_present_speed)
{
    json_t *step = replay(GPUS " --nodes 16 --nic-gbps 8 --radix 8 --taper 4",
                          "ranks 8\ngroup a 0,4\ngroup b 1,5\nprogram 0,4\ncompute 1s memory=1\nallreduce " GB
                          " a stream=1\nprogram 1,5\nallreduce " GB " b");
    assert_near(number(step, "compute_s"), 1 / (1 - 0.125) * 2 / 8, 1e-6);
}

TEST(copy_engines_hold_no_sms_and_pass_over_memory_twice)
{
    ck_assert_double_eq(lost_s(PAIR, "program\ncompute 2s\n" SUM " copy-engines"), 0);
    assert_near(lost_s(PAIR, "program\ncompute 2s memory=1\nallreduce " GB " copy-engines stream=1"), 2.0 / 12,
                1e-6);
}

/* With two experts a token on two ranks, a token reaches 1.5 ranks on average. A combine's numbers have 2
 * bytes. */
TEST(an_exchange_of_tokens_passes_each_copy_through_memory)
{
    assert_near(lost_s(PAIR, "program\ncompute 9s memory=1\ncombine tokens=4096 hidden=4096 topk=2 stream=1"),
                3 * 1.5 * 4096 * 4096 * 2 / 12e9, 1e-6);
}

TEST(a_call_costs_nothing_away_from_kernels_or_in_the_ideal_profile)
{
    ck_assert_double_eq(lost_s(PAIR, "program\ncompute 1s\nallreduce " GB "\ncompute 1s memory=1"), 0);
    ck_assert_double_eq(lost_s("--node h100 --profile ideal", "program\ncompute 1s memory=0.5\n" SUM), 0);
}

/* The second rank comes 2 s late. Only the first computes, so the mean over the ranks is half of its loss. */
TEST(a_collective_holds_its_sms_while_it_waits_and_a_posted_receive_does_not)
{
    assert_near(lost_s(PAIR, "program 0\ncompute 4s\n" SUM "\nprogram 1\nidle 2s\nallreduce " GB),
                3 * blocks_of("allreduce") / 100 / 2, 1e-6);
    assert_near(lost_s(PAIR, "program 0\ncompute 4s\nrecv " GB " from=1 stream=1\nprogram 1\nidle 2s\nsend " GB
                             " to=0"),
                1 * blocks_of("sendrecv") / 100 / 2, 1e-6);
}

TEST(a_call_that_is_queued_behind_another_of_its_group_holds_nothing)
{
    assert_near(lost_s(PAIR, "program\ncompute 4s\n" SUM "\nallreduce " GB " stream=2"),
                2 * blocks_of("allreduce") / 100, 1e-6);
}

TEST(a_send_and_a_receive_share_their_thread_blocks)
{
    assert_near(lost_s(PAIR, "program\ncompute 2s\nsend " GB " to=+1 stream=1\nrecv " GB " from=-1 grouped"),
                blocks_of("sendrecv") / 100, 1e-6);
}

/* The two calls share the link, and run for 2 s. */
TEST(calls_at_once_add_up_to_a_bound)
{
    const char *body = "group b 0-1\nprogram\ncompute 1s\n" SUM "\nallreduce " GB " b stream=2";
    assert_near(number(replay(PAIR, body), "compute_s"), 1 / (1 - 2 * blocks_of("allreduce") / 100), 1e-6);
    assert_near(number(replay(PAIR " --set gpu.h100.sm_count=1", body), "step_s"), 2 + (1 - 2 * 0.25), 1e-6);
}

/* By 0.5 s the kernel has done 0.375 s of its work. It then runs at half speed, and at 3/4 of that until 1 s.
 */
TEST(a_fault_in_mid_step_multiplies_what_calls_cost)
{
    assert_near(
        number(replay(PAIR " --fault gpu-slow:node=1,factor=2,at=0.5", "program\ncompute 1s memory=1\n" SUM),
               "step_s"),
        1 + 2 * (1 - 0.375 - 0.1875), 1e-6);
}

/* A kernel of 3 s, and beside its first second an all-reduce of 1 GB. */
static const char *recording(const char *kernel, double blocks)
{
    const char *call =
        text_of("%s, \"grid\": [%.0f, 1, 1]", call_args("allreduce", 250000000, "dp", "[0, 1]"), blocks);
    return write_rank(
        0, 2,
        events_of(launched("ncclDevKernel", 1, 0, 2, 0, 1e6, call), launched(kernel, 2, 0, 1, 0, 3e6, "")));
}

TEST(a_trace_is_not_charged_twice_on_its_own_cluster)
{
    for (const char *const *kernel = FC_NAMES("sgemm", "elementwise", "Memcpy HtoD"); *kernel; kernel++) {
        const char *trace = recording(*kernel, blocks_of("allreduce"));
        assert_near(number(answer("replay " PAIR " --trace %s", trace), "step_s"), 3, 1e-6);
        json_t *recorded = answer("replay --recorded --trace %s", trace);
        assert_near(number(recorded, "step_s"), 3, 1e-9);
        ck_assert_double_eq(number(recorded, "interference_s"), 0);
    }
}

TEST(a_traced_kernel_gains_on_a_faster_fabric_and_loses_on_a_slower)
{
    const double share = blocks_of("allreduce") / 100;
    const char *trace = recording("sgemm", 100 * share);
    const char *fast = GPUS " --nodes 2 --nic-gbps 16";
    const char *slow = PAIR " --fault nic-slow:node=1,gbps=4,at=0.5";
    assert_near(number(answer("replay %s --trace %s", fast, trace), "step_s"),
                3 - share + 0.5 * blocks_on(fast, "allreduce") / 100, 1e-6);
    assert_near(number(answer("replay %s --trace %s", slow, trace), "step_s"), 3 + 0.5 * share, 1e-6);
}

TEST(what_is_taken_out_of_a_trace_follows_its_recorded_thread_blocks)
{
    const double share = blocks_of("allreduce") / 100;
    assert_near(number(answer("replay " PAIR " --trace %s", recording("sgemm", 50)), "step_s"), 3 - 0.5 + share,
                1e-6);
    assert_near(number(answer("replay " PAIR " --trace %s", recording("sgemm", 0)), "step_s"), 3 - 0.16 + share,
                1e-6);
}
