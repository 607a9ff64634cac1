/* Sizes, groups and matching in profiler traces, and what is refused. */
#include "tests/traces/kineto_support.h"

static const char *call(double start, const char *args)
{
    return launched("ncclDevKernel_SendRecv", (int32_t)start, start, 20, start, start + 100, args);
}

static const char *on_pair(double start, const char *collective, int64_t elements)
{
    return call(start, call_args(collective, elements, "0", "[0, 1]"));
}

static const char *refusal_of(const char *text)
{
    return workload_refusal(scratch_file("bad.json", text), 0);
}

TEST(profiler_sizes_become_those_of_nccl_tests)
{
    const Reading read = read_workload(
        write_rank(0, 2,
                   events_of(on_pair(0, "_allgather_base", INT64_C(3) << 30),
                             on_pair(200, "reduce_scatter_tensor_coalesced", 8), on_pair(400, "all_to_allv", 6),
                             on_pair(600, "reduce", 0), on_pair(800, "gather", 5))),
        0);
    const GPtrArray *calls = ops_of(read.workload, 0, FC_OP_COLLECTIVE);
    const FcCollective collectives[] = {FC_ALLGATHER, FC_REDUCESCATTER, FC_ALLTOALL, FC_REDUCE};
    const int64_t bytes[] = {24 * FC_GIB, 32, 24, 0};
    ck_assert_int_eq(FC_LEN(calls), 4);
    for (int32_t i = 0; i < 4; i++) {
        ck_assert_int_eq(OP_AT(calls, i)->collective, collectives[i]);
        ck_assert_int_eq(OP_AT(calls, i)->bytes, bytes[i]);
    }
    ck_assert_int_eq(read.workload->collectives_read, 5);
    assert_mentions(read.said, "not modelled");
}

TEST(a_kernel_without_arguments_is_sized_by_the_annotation_around_its_launch)
{
    const char *shapes = ", \"Input Dims\": [[3.0, 5], []], \"Input type\": [\"c10::BFloat16\", \"long int\"]";
    const Reading read = read_workload(
        write_rank(0, 4,
                   events_of(host_event("user_annotation", "nccl:all_to_all", 0, 5, 15, shapes), call(10, ""),
                             call(200, ""),
                             launched("multimem_all_reduce_kernel<float>", 400, 400, 7, 400, 410, ""))),
        0);
    const GPtrArray *calls = ops_of(read.workload, 0, FC_OP_COLLECTIVE);
    ck_assert_int_eq(FC_LEN(calls), 1);
    ck_assert_int_eq(OP_AT(calls, 0)->bytes, 38);
    ck_assert_int_eq(fc_workload_process_groups(read.workload, OP_AT(calls, 0)->process_groups)->size, 4);
    const GPtrArray *opaque = ops_of(read.workload, 0, FC_OP_OPAQUE);
    ck_assert_int_eq(FC_LEN(opaque), 2);
    assert_near(OP_AT(opaque, 0)->duration_s, 100 * FC_US, 1e-9);
    assert_mentions(read.said, "assumed to span all 4 ranks");
    assert_mentions(read.said, "(0.100 ms, 25.0% of the traced time)");
    assert_mentions(read.said, "without NCCL");
}

TEST(one_ranks_groups_are_completed_into_group_sets)
{
    const Reading read =
        read_workload(write_rank(5, 256,
                                 events_of(call(0, call_args("allreduce", 1, "mesh_tp", "[4, 5, 6, 7]")),
                                           call(200, text_of("%s, \"Group size\": 32.0",
                                                             call_args("allreduce", 1, "DATA_PARALLEL_GROUP",
                                                                       "[1, 5, 9, ..., 125]"))),
                                           call(400, call_args("allreduce", 1, "embedding", "[5, 197]")))),
                      0);
    const GPtrArray *calls = ops_of(read.workload, 0, FC_OP_COLLECTIVE);
    ck_assert_int_eq(FC_LEN(calls), 2);
    const FcProcessGroups *tensor = fc_workload_process_groups(read.workload, OP_AT(calls, 0)->process_groups);
    const FcProcessGroups *data = fc_workload_process_groups(read.workload, OP_AT(calls, 1)->process_groups);
    ck_assert(tensor->dimension == FC_DIMENSION_TENSOR && tensor->group_count == 64 &&
              tensor->ranks[255] == 255);
    ck_assert(data->dimension == FC_DIMENSION_DATA && data->size == 32 && data->group_count == 8);
    ck_assert(data->ranks[33] == 5 && data->ranks[128] == 128 && data->ranks[255] == 255);
    ck_assert(read.workload->program_of[0] == 0 && read.workload->program_of[255] == 0);
    assert_mentions(read.said, "1 of 256 ranks");
    assert_mentions(read.said, "give every rank's trace");
}

TEST(calls_outside_a_peers_capture_window_keep_their_time_and_clocks_are_aligned)
{
    write_rank(
        0, 2,
        events_of(on_pair(0, "allreduce", 1), on_pair(200, "allreduce", 2), on_pair(400, "broadcast", 3)));
    const Reading read =
        read_workload(write_rank(1, 2,
                                 events_of(on_pair(9200, "allreduce", 2), on_pair(9400, "broadcast", 3),
                                           on_pair(9600, "allreduce", 4))),
                      0);
    for (int32_t program = 0; program < 2; program++) {
        const GPtrArray *calls = ops_of(read.workload, program, FC_OP_COLLECTIVE);
        ck_assert(FC_LEN(calls) == 2 && OP_AT(calls, 0)->bytes == 8);
        ck_assert_int_eq(FC_LEN(ops_of(read.workload, program, FC_OP_OPAQUE)), 1);
    }
    assert_near(read.workload->recorded_span_s, 700 * FC_US, 1e-9);
    assert_near(step_us(read.workload, 1), 700, 1e-9);
    assert_mentions(read.said, "lack the matching calls");
}

TEST(identical_calls_are_matched_by_when_they_end)
{
    write_rank(
        0, 2,
        events_of(on_pair(0, "allreduce", 1), on_pair(200, "allreduce", 1), on_pair(900, "allreduce", 1)));
    const Reading read = read_workload(
        write_rank(1, 2, events_of(on_pair(5200, "allreduce", 1), on_pair(5900, "allreduce", 1))), 0);
    ck_assert_int_eq(OP_AT(ops_of(read.workload, 0, FC_OP_OPAQUE), 0)->line, 2);
}

TEST(one_call_that_agrees_by_chance_matches_nothing)
{
    write_rank(
        0, 2,
        events_of(on_pair(0, "allreduce", 1), on_pair(200, "allreduce", 2), on_pair(400, "allreduce", 3)));
    const char *folder = write_rank(
        1, 2,
        events_of(on_pair(0, "allreduce", 3), on_pair(200, "allreduce", 4), on_pair(400, "allreduce", 5)));
    ck_assert_int_eq(FC_LEN(ops_of(read_workload(folder, 0).workload, 0, FC_OP_OPAQUE)), 3);
}

TEST(waiting_for_a_slow_rank_is_not_transfer_time)
{
    /* Rank 0 spends 5100 us in the call, 5000 of them until rank 1 has computed. */
    const char *args = call_args("allreduce", 256, "0", "[0, 1]");
    const char *folder = write_rank(0, 2, launched("nccl", 2, 0, 20, 0, 5100, args));
    const double call_us = time_us("--node h100 --gpus-per-node 2 --sizes 1K");
    const char *replay = text_of("replay --trace %s --node h100 --gpus-per-node 2", folder);
    assert_near(number(answer("%s", replay), "step_s") / FC_US, call_us, 0.01);
    write_rank(1, 2,
               events_of(launched("gemm", 1, 0, 7, 0, 5000, ""), launched("nccl", 2, 0, 20, 5000, 5100, args)));
    assert_near(number(answer("%s", replay), "step_s") / FC_US - 5000, call_us, 0.01);
}

TEST(an_uneven_all_to_all_takes_the_largest_size_on_all_ranks)
{
    write_rank(0, 2, on_pair(0, "all_to_all", 10));
    const Reading read = read_workload(write_rank(1, 2, on_pair(0, "all_to_all", 30)), 0);
    ck_assert_int_eq(OP_AT(ops_of(read.workload, 0, FC_OP_COLLECTIVE), 0)->bytes, 120);
    assert_mentions(read.said, "uneven");
}

TEST(a_send_meets_its_receive_only_when_both_ranks_are_traced)
{
    const char *folder =
        write_rank(0, 2, call(0, text_of("%s, \"Dst Rank\": 1", call_args("send", 4, "pp", "[0, 1]"))));
    ck_assert_int_eq(FC_LEN(ops_of(read_workload(folder, 0).workload, 0, FC_OP_OPAQUE)), 1);
    write_rank(1, 2, call(0, text_of("%s, \"Src Rank\": 0", call_args("recv", 4, "pp", "[0, 1]"))));
    const FcWorkload *workload = read_workload(folder, 0).workload;
    const FcOp *send = OP_AT(ops_of(workload, 0, FC_OP_SEND), 0);
    const FcOp *receive = OP_AT(ops_of(workload, 1, FC_OP_RECEIVE), 0);
    ck_assert(send->process_groups == receive->process_groups && send->peer == 1 && receive->peer == 1 &&
              receive->bytes == 16);
    ck_assert(number(answer("replay --trace %s --node h100 --gpus-per-node 2", folder), "step_s") < 50 * FC_US);
}

TEST(old_categories_are_read_and_a_second_gpu_is_reported)
{
    const char *events = events_of(
        with_replaced(gpu_event("a", 1, 7, 0, 10, ""), "kernel", "Kernel"), gpu_event("b", 2, 7, 10, 30, ""),
        with_replaced(gpu_event("c", 3, 7, 0, 90, ""), "\"device\": 0", "\"device\": 1"));
    const Reading read = read_workload(write_rank(0, 1, events), 0);
    assert_near(step_us(read.workload, 1), 30, 1e-9);
    assert_mentions(read.said, "only GPU 0 is replayed");
}

TEST(fractions_of_a_microsecond_survive_an_epoch_time)
{
    const char *text = with_replaced(
        trace_text(0, 1, events_of(gpu_event("a", 1, 7, 1, 2, ""), gpu_event("b", 2, 7, 3, 4, ""))), "1.000",
        "1694128201436255.001");
    text = with_replaced(text, "3.000", "1694128201436257.042");
    assert_near(read_workload(scratch_file("t.json", text), 0).workload->recorded_span_s, 3.041e-6, 1e-9);
}

TEST(a_bad_profiler_trace_is_refused_with_its_line)
{
    const char *good = trace_text(0, 2, on_pair(0, "allreduce", 77));
    assert_mentions(refusal_of(text_of("%.100s", good)), "bad.json:2: the file is cut off");
    assert_mentions(refusal_of(with_replaced(good, "{\"ph\": \"i\"}", "oops")),
                    "bad.json:4: this is not valid JSON");
    assert_mentions(refusal_of(with_replaced(good, "100.000", "-1")), "bad.json:2: \"dur\" is -1");
    assert_mentions(refusal_of(with_replaced(good, "\"ts\"", "\"t\"")), "bad.json:2: \"ts\" is missing");
    assert_mentions(refusal_of(with_replaced(good, "77", "9000000000000000000")), "1 TiB");
    assert_mentions(refusal_of(with_replaced(good, "[0, 1]", "[0, 2]")), "bad.json:2: the ranks of this call");
    assert_mentions(refusal_of(with_replaced(good, "\"rank\": 0", "\"rank\": 2")),
                    "rank 2 is not in a job of 2");
    assert_mentions(refusal_of(text_of("{\"traceEvents\": %s", (char *)keep(g_strnfill(64, '['), g_free))),
                    "64 deep");
    assert_mentions(
        refusal_of(text_of("{\"traceEvents\": \"%s", (char *)keep(g_strnfill(17 * FC_MIB, 'a'), g_free))),
        "16 MiB");
    assert_mentions(refusal_of(trace_text(
                        0, 2, events_of(on_pair(0, "allreduce", 1), gpu_event("late", 9, 7, 1e12, 1e12, "")))),
                    "bad.json:2: this GPU event starts over a day");
    assert_mentions(refusal_of(trace_text(0, 2, "")), "ProfilerActivity.CUDA");
}

TEST(a_folder_holds_one_job_and_each_rank_once)
{
    const char *events = on_pair(0, "allreduce", 1);
    const char *folder = write_rank(0, 2, events);
    scratch_file("again.json", trace_text(0, 2, events));
    assert_mentions(workload_refusal(folder, 0), "rank 0 is also in");
    scratch_file("again.json", trace_text(1, 4, events));
    assert_mentions(workload_refusal(folder, 0), "keep one job a folder");
}

#define SAMPLES SHARED "/samples/"

static int32_t count_of(const GPtrArray *calls, FcCollective collective)
{
    int32_t count = 0;
    for (int32_t i = 0; i < FC_LEN(calls); i++)
        count += OP_AT(calls, i)->collective == collective ? 1 : 0;
    return count;
}

/* Checks one row of expected.tsv, and returns whether it holds a fact that a workload keeps. */
static bool check_fact(const FcWorkload *workload, const char *key, const char *value)
{
    const GPtrArray *calls = ops_of(workload, 0, FC_OP_COLLECTIVE);
    int64_t input_bytes = 0;
    for (int32_t i = 0; i < FC_LEN(calls); i++) {
        const FcOp *op = OP_AT(calls, i);
        input_bytes += op->bytes / (op->collective == FC_ALLGATHER
                                        ? fc_workload_process_groups(workload, op->process_groups)->size
                                        : 1);
    }
    const GPtrArray *opaque = ops_of(workload, 0, FC_OP_OPAQUE);
    if (strcmp(key, "world_size") == 0)
        ck_assert_str_eq(text_of("%d", workload->rank_count), value);
    else if (strcmp(key, "nccl_kernels") == 0)
        ck_assert_str_eq(text_of("%" PRId64, workload->collectives_read), value);
    else if (strcmp(key, "kernel_in_bytes") == 0 ||
             (strcmp(key, "annotation_in_bytes") == 0 && FC_LEN(opaque) == 0))
        ck_assert_str_eq(text_of("%" PRId64, input_bytes), value);
    else
        return false;
    return true;
}

SHARED_TEST(gpu_profiler_samples_have_their_expected_counts_and_spans)
{
    const GPtrArray *rows = tsv_rows(SAMPLES "expected.tsv");
    const char *file = "";
    const FcWorkload *workload = NULL;
    int32_t checked = 0;
    for (int32_t i = 0; i < FC_LEN(rows); i++) {
        char **row = rows->pdata[i];
        if (!g_str_has_prefix(row[0], "kineto/") || strstr(row[0], "gloo"))
            continue;
        if (!workload || strcmp(row[0], file) != 0) {
            file = row[0];
            workload = read_workload(text_of(SAMPLES "%s", file), 0).workload;
            assert_near(step_us(workload, 1), workload->recorded_span_s / FC_US, 0.03);
        }
        checked += check_fact(workload, row[1], row[2]) ? 1 : 0;
        if (strstr(file, "2xA100") && strcmp(row[1], "collectives") == 0) {
            const GPtrArray *calls = ops_of(workload, 0, FC_OP_COLLECTIVE);
            ck_assert_str_eq(text_of("allreduce=%d,broadcast=%d", count_of(calls, FC_ALLREDUCE),
                                     count_of(calls, FC_BROADCAST)),
                             row[2]);
        }
        if (strstr(file, "MI300X") && strcmp(row[1], "nccl_kernels_with_args") == 0)
            ck_assert(FC_LEN(ops_of(workload, 0, FC_OP_COLLECTIVE)) == 12 &&
                      FC_LEN(ops_of(workload, 0, FC_OP_OPAQUE)) == 5);
    }
    ck_assert_int_ge(checked, 39);
}

SHARED_TEST(all_to_alls_that_run_as_sendrecv_kernels_match_on_all_eight_ranks)
{
    const FcWorkload *workload = read_workload(SAMPLES "kineto/dlrm-8xV100", 0).workload;
    for (int32_t program = 0; program < 8; program++) {
        const GPtrArray *calls = ops_of(workload, program, FC_OP_COLLECTIVE);
        ck_assert(count_of(calls, FC_ALLTOALL) == 5 && count_of(calls, FC_ALLREDUCE) == 3);
    }
    ck_assert_int_eq(workload->collectives_read, 64);
    assert_near(step_us(workload, 1), workload->recorded_span_s / FC_US, 0.03);
}

SHARED_TEST(a_gloo_trace_says_what_it_lacks)
{
    assert_mentions(workload_refusal(SAMPLES "kineto/gloo-3ranks-cpu", 0),
                    "its 6 Gloo calls name no process group");
}
