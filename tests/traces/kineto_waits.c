/* What waits for what in a profiler trace: each case is timed by hand on a slower and a faster network. */
#include "tests/traces/kineto_support.h"

enum {
    MAIN = 7,
    NETWORK = 20,
    SIDE = 24,
};

static const char *compute(int32_t order, double launch, double start, double end)
{
    return launched("gemm", order, launch, MAIN, start, end, "");
}

static const char *allreduce(int32_t order, double launch, int32_t stream, double start, double end)
{
    return launched("ncclDevKernel_Generic", order, launch, stream, start, end,
                    call_args("allreduce", 1000, text_of("%d", stream), "[0, 1]"));
}

static const char *runtime(const char *name, int32_t order, double start, double end)
{
    return host_event("cuda_runtime", name, order, start, end, "");
}

static const char *stream_wait(int32_t order, double time)
{
    return runtime("cudaStreamWaitEvent", order, time, time);
}

static const char *recorded_wait(int32_t order, int32_t stream, int32_t awaited, int32_t record)
{
    return events_of(
        stream_wait(order, 0),
        host_event(
            "cuda_sync", "Stream Wait Event", order, 0, 0,
            text_of(", \"stream\": %d, \"wait_on_stream\": %d, \"wait_on_cuda_event_record_corr_id\": %d",
                    stream, awaited, record)));
}

static const FcWorkload *job(const char *events)
{
    const FcWorkload *workload = read_workload(write_rank(0, 2, events), 0).workload;
    assert_near(step_us(workload, 1), workload->recorded_span_s / FC_US, 1e-9);
    return workload;
}

TEST(compute_that_stood_still_for_a_call_follows_it)
{
    const FcWorkload *workload =
        job(events_of(compute(1, 0, 0, 1000), allreduce(2, 0, NETWORK, 1000, 3000), compute(3, 0, 3000, 3500)));
    assert_near(step_us(workload, 1), 3500, 1e-9);
    assert_near(step_us(workload, 2), 5500, 1e-9);
    assert_near(step_us(workload, 0.5), 2500, 1e-9);
}

TEST(a_hidden_call_shows_only_once_it_outlasts_the_compute_before_its_wait)
{
    const FcWorkload *workload =
        job(events_of(compute(1, 0, 0, 1000), allreduce(2, 0, NETWORK, 1000, 1500), compute(3, 0, 1000, 3000),
                      stream_wait(4, 0), compute(5, 0, 3000, 3500)));
    assert_near(step_us(workload, 0), 3500, 1e-9);
    assert_near(step_us(workload, 4), 3500, 1e-9);
    assert_near(step_us(workload, 10), 6500, 1e-9);
}

TEST(a_call_waits_for_the_compute_launched_before_it_even_where_the_host_was_later)
{
    /* Ten times as slow, the first call ends at 1000, the compute at 1100 and the second call at 2100. */
    const FcWorkload *workload = job(events_of(allreduce(1, 0, NETWORK, 0, 100), compute(2, 0, 100, 200),
                                               allreduce(3, 500, SIDE, 500, 600)));
    assert_near(step_us(workload, 10), 2100, 1e-9);
}

TEST(a_wait_for_one_group_does_not_expose_the_overlapped_call_of_another)
{
    const FcWorkload *workload =
        job(events_of(allreduce(1, 0, SIDE, 0, 500), compute(2, 0, 0, 1000), stream_wait(3, 0),
                      allreduce(4, 0, NETWORK, 1000, 1100), stream_wait(5, 0), compute(6, 0, 1100, 9000)));
    assert_near(step_us(workload, 10), 9900, 1e-9);
}

TEST(nccls_own_waits_within_an_annotation_hold_back_no_compute)
{
    const FcWorkload *workload =
        job(events_of(host_event("user_annotation", "nccl:all_reduce", 0, 0, 20, ""),
                      allreduce(1, 0, NETWORK, 0, 100), stream_wait(2, 10), compute(3, 500, 500, 2000)));
    assert_near(step_us(workload, 10), 2000, 1e-9);
}

TEST(a_faster_network_cannot_outrun_the_host)
{
    const FcWorkload *workload = job(events_of(allreduce(1, 0, MAIN, 0, 2000), compute(2, 1490, 2000, 2500)));
    assert_near(step_us(workload, 0), 2000, 1e-9);
}

TEST(a_host_that_synchronises_moves_with_the_network)
{
    const char *const names[] = {"cudaDeviceSynchronize", "hipStreamSynchronize", "cudaEventSynchronize"};
    for (int32_t i = 0; i < FC_COUNT(names); i++) {
        const FcWorkload *workload = job(events_of(
            allreduce(1, 0, NETWORK, 0, 2000), runtime(names[i], 2, 100, 2000), compute(3, 2300, 2300, 2400)));
        assert_near(step_us(workload, 2), 4400, 1e-9);
        assert_near(step_us(workload, 0), 500, 1e-9);
    }
}

TEST(a_blocking_copy_holds_the_host)
{
    const FcWorkload *workload = job(events_of(
        allreduce(1, 0, MAIN, 0, 2000), runtime("cudaMemcpyAsync", 2, 90, 2050),
        gpu_event("Memcpy DtoH (Device -> Pageable)", 2, MAIN, 2000, 2050, ""), compute(3, 2300, 2300, 2400)));
    assert_near(step_us(workload, 2), 4400, 1e-9);
    assert_near(step_us(workload, 0), 500, 1e-9);
}

TEST(launches_that_a_full_queue_held_up_follow_the_gpu)
{
    /* 2000 calls of 100 us. From the 1000th on, a launch returns when a call ends. */
    g_autoptr(GString) events = g_string_new(NULL);
    for (int32_t i = 0; i < 2000; i++) {
        g_string_append(events, gpu_event("nccl", i, MAIN, i * 100, (i + 1) * 100,
                                          call_args("allreduce", 1, "0", "[0, 1]")));
        g_string_append(events, runtime("cudaLaunchKernel", i, MAX(i - 1000, 0) * 100, MAX(i - 999, 0) * 100));
    }
    assert_near(step_us(job(events->str), 0.25), 50000, 1e-3);
}

TEST(recorded_waits_are_followed_through_streams_and_replace_guesses)
{
    /* The main stream waits for the first call through stream 30, and never for the second. */
    const FcWorkload *workload = job(events_of(allreduce(1, 0, NETWORK, 0, 100), allreduce(3, 0, SIDE, 0, 200),
                                               recorded_wait(4, 30, NETWORK, 2), recorded_wait(6, MAIN, 30, 5),
                                               compute(7, 500, 500, 5000)));
    assert_near(step_us(workload, 10), 5500, 1e-9);
}

TEST(kernels_that_overlap_on_one_stream_do_not_lengthen_the_step)
{
    assert_near(step_us(job(events_of(compute(1, 0, 0, 100), compute(2, 0, 60, 200))), 1), 200, 1e-9);
}
