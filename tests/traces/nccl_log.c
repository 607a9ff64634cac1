#include "tests/traces/workloads.h"

/* Process `pid` of host "n" drives device `pid`. */
static const char *init(int32_t pid, int32_t comm, int32_t rank, int32_t size, const char *identity)
{
    const char *record =
        text_of("n:%d:9 [%d] NCCL INFO comm 0x%x rank %d nranks %d cudaDev %d busId 7000 %s- Init", pid, pid,
                comm, rank, size, pid, identity);
    return text_of("%s START\n%s COMPLETE\n", record, record);
}

/* Of `count` 4-byte numbers. Each communicator has a CUDA stream of its own. */
static const char *call(int32_t pid, int32_t comm, int32_t size, const char *operation, int32_t count,
                        int32_t root)
{
    return text_of("n:%d:9 [%d] NCCL INFO %s: opCount 0 sendbuff 0x1 recvbuff (nil) count %d datatype 7 op 0 "
                   "root %d comm 0x%x [nranks=%d] stream 0x%x\n",
                   pid, pid, operation, count, root, comm, size, comm);
}

#define LOG(...) scratch_file("nccl.log", keep(g_strconcat(__VA_ARGS__, NULL), g_free))
#define PAIR init(0, 0xa, 0, 2, "commId 0xf1 "), init(1, 0xb, 1, 2, "commId 0xf1 ")

TEST(calls_are_lined_up_by_order_when_opcount_stays_0)
{
    const char *both =
        text_of("%s%s", call(0, 0xa, 2, "AllReduce", 256, 0), call(1, 0xb, 2, "AllReduce", 256, 0));
    json_t *step = answer("replay --node h100 --trace %s", LOG(PAIR, both, both, both));
    ck_assert_double_eq(number(step, "collectives"), 6);
    ck_assert_double_eq(number(step, "ranks"), 2);
    ck_assert_double_eq(number(step, "costliest.0.calls"), 3);
    assert_near(number(step, "step_s") / FC_US, 3 * time_us("--node h100 --gpus-per-node 2 --sizes 1024"),
                1e-6);
    assert_mentions(string(step, "warnings"), "record no compute");
}

TEST(a_communicator_of_one_rank_uses_no_link)
{
    json_t *step = answer("replay --node h100 --trace %s", LOG(call(0, 0xa, 1, "AllReduce", 33554432, 5)));
    ck_assert_double_eq(number(step, "collectives"), 1);
    ck_assert_double_eq(number(step, "costliest.0.bytes"), 134217728);
    ck_assert_double_eq(number(step, "costliest.0.group_size"), 1);
    ck_assert_int_eq((int64_t)json_array_size(field(step, "busiest_links")), 0);
    ck_assert_double_lt(number(step, "step_s"), 1e-3);
}

TEST(logged_ranks_that_both_send_first_are_taken_as_grouped)
{
    const char *path = LOG(PAIR, call(0, 0xa, 2, "Send", 1 << 24, 1), call(0, 0xa, 2, "Recv", 1 << 24, 1),
                           call(1, 0xb, 2, "Send", 1 << 24, 0), call(1, 0xb, 2, "Recv", 1 << 24, 0),
                           call(0, 0xa, 2, "Reduce", 1, 0), call(1, 0xb, 2, "Reduce", 1, 0));
    ck_assert_str_eq(program_text(read_workload(path, 2).workload, 1),
                     "send 67108864 comm 1 +1 s1; recv 67108864 comm 1 +1 s2; reduce 4 comm 1 <0 <1");
    ck_assert_double_gt(number(answer("replay --node h100 --trace %s", path), "step_s"), 0);
}

TEST(split_communicators_are_joined_by_parent_and_colour)
{
    g_autoptr(GString) log = g_string_new(NULL);
    for (int32_t pid = 0; pid < 4; pid++) {
        g_string_append(log, init(pid, 0xa, 3 - pid, 4, "commId 0xf1 "));
        g_string_append(log,
                        init(pid, 0xb, pid / 2, 2, text_of("parent 0xa childCount 1 color %d key 0", pid % 2)));
        g_string_append(log, call(pid, 0xb, 2, pid % 2 ? "AllGather" : "ReduceScatter", 10, 0));
    }
    const FcWorkload *workload = read_workload(LOG(log->str), 4).workload;
    ck_assert_str_eq(process_groups_text(workload, "comm 2"), "3,1");
    ck_assert_str_eq(program_text(workload, 1), "reducescatter 80 comm 2");
    ck_assert_str_eq(program_text(workload, 2), "allgather 80 comm 4");
}

TEST(one_hosts_log_stands_for_the_job_with_the_spacing_that_it_shows)
{
    const Reading reading =
        read_workload(LOG(init(0, 0xa, 0, 8, "commId 0xf1 "), init(1, 0xa, 1, 8, "commId 0xf1 "),
                          init(0, 0xb, 0, 2, "commId 0xf2 "), init(1, 0xb, 1, 2, "commId 0xf2 "),
                          init(0, 0xc, 0, 4, "commId 0xf3 "), call(0, 0xb, 2, "AllReduce", 1, 0),
                          call(0, 0xc, 4, "Broadcast", 2, 0), call(1, 0xb, 2, "AllReduce", 1, 0)),
                      64);
    ck_assert_str_eq(process_groups_text(reading.workload, "comm 3"), "0,1 2,3 4,5 6,7");
    ck_assert_str_eq(process_groups_text(reading.workload, "comm 5"), "0,2,4,6 1,3,5,7");
    ck_assert_str_eq(program_text(reading.workload, 7), "allreduce 4 comm 3; broadcast 8 comm 5");
    assert_mentions(reading.said, "the 2 calls of n:0 [0] stand for each of 8 ranks");
    assert_mentions(reading.said, "taken to be 4 ranks, 2 apart");
}

TEST(records_are_found_behind_prefixes_and_colours_and_without_their_own)
{
    const char *first = call(0, 0xa, 2, "AllReduce", 1, 0);
    const char *second = call(1, 0xb, 2, "AllReduce", 1, 0);
    const Reading reading =
        read_workload(LOG("Model loaded\r\n", PAIR, " 8: ", first, "\033[36m(Worker pid=1)\033[0m", second,
                          "   12.5  -1", first, strstr(second, "AllReduce"), "n:7:7 [2] NCCL INFO ", first,
                          with_replaced(with_replaced(second, "\n", ""), ": ", ":\xc2\xa0")),
                      2);
    ck_assert_int_eq(reading.workload->ranks_read, 2);
    ck_assert_ptr_null(strstr(reading.said, "stand for"));
    ck_assert_str_eq(program_text(reading.workload, 1),
                     "allreduce 4 comm 1; allreduce 4 comm 1; allreduce 4 comm 1");
}

TEST(what_a_cut_log_leaves_unmatched_is_reported)
{
    const char *first = call(0, 0xa, 2, "AllReduce", 1, 0);
    const char *second = call(1, 0xb, 2, "AllReduce", 1, 0);
    json_t *step = answer("replay --node h100 --trace %s", LOG(PAIR, first, second, first));
    ck_assert_double_eq(number(step, "costliest.0.calls"), 1);
    assert_mentions(string(step, "warnings"), "nccl.log:7: 1 calls are never made by another rank");

    const Reading cut =
        read_workload(LOG(PAIR, first, with_replaced(second, " datatype", "\n"), first, second), 2);
    assert_mentions(cut.said, "nccl.log:6: 1 records are cut off");
    ck_assert_str_eq(program_text(cut.workload, 1), "allreduce 4 comm 1; allreduce 4 comm 1");
}

TEST(a_log_that_cannot_be_timed_says_what_it_lacks)
{
    assert_mentions(workload_refusal(LOG(PAIR), 2), "records no whole call; run with NCCL_DEBUG=INFO");
    assert_mentions(workload_refusal(LOG(call(0, 0xa, 2, "Send", 1, 1)), 2), "lacks the Init lines");
    const char *sum = call(0, 0xa, 2, "AllReduce", 1, 0);
    assert_mentions(workload_refusal(LOG(with_replaced(sum, "datatype 7", "datatype 40")), 2),
                    "datatype that is not simulated");
    assert_mentions(workload_refusal(LOG(with_replaced(sum, "[nranks=2] ", "")), 2),
                    "members cannot be worked out");
    assert_mentions(workload_refusal(LOG(with_replaced(sum, "count 1", "count 99999999999999999999")), 2),
                    "nccl.log:1: the call is past the limit");
    assert_mentions(workload_refusal(LOG(PAIR, sum, call(1, 0xb, 2, "AllReduce", 2, 0)), 2),
                    "nccl.log:6: call 1 on group");
}
