#include "tests/traces/workloads.h"

static const char *text_file(const char *lines)
{
    return scratch_file("step.txt", text_of("fabricast workload 1\n%s", lines));
}

TEST(a_workload_of_format_1_still_opens)
{
    const Reading reading = read_workload("tests/data/workload-format-1.txt", 0);
    const FcWorkload *workload = reading.workload;
    ck_assert_str_eq(reading.said, "");
    ck_assert_int_eq(FC_LEN(workload->programs), 2);
    ck_assert_int_eq(workload->collectives_read, 56);
    ck_assert_str_eq(process_groups_text(workload, "tp"), "0,1,2,3 4,5,6,7");
    ck_assert_str_eq(process_groups_text(workload, "pp"), "0,4 1,5 2,6 3,7");
    ck_assert_int_eq(fc_workload_process_groups(workload, 2)->dimension, FC_DIMENSION_PIPELINE);
    ck_assert_str_eq(program_text(workload, 3),
                     "compute 2000us; allreduce 67108864 tp s1 <0; send 1048576 pp +1 <1; &recv 1048576 pp +1; "
                     "compute 2000us; allreduce 67108864 tp s1 <4; send 1048576 pp +1 <5; &recv 1048576 pp +1; "
                     "idle 5us; broadcast 4096 world");
}

TEST(a_peer_named_by_rank_is_at_its_own_distance_from_each_sender)
{
    const FcWorkload *workload =
        read_workload(text_file("program 1-3\nsend 8 to=0\nprogram 0\nrecv 8 from=3\nrecv 8 from=-2"), 4)
            .workload;
    ck_assert_str_eq(program_text(workload, 0), "recv 8 world +3; recv 8 world +2");
    ck_assert_str_eq(program_text(workload, 1), "send 8 world +3");
    ck_assert_str_eq(program_text(workload, 3), "send 8 world +1");
}

TEST(a_text_workload_is_read_as_people_type_it)
{
    const char *path =
        scratch_file("typed", "\xef\xbb\xbf# mine\r\n\r\nFabricast Workload 1\r\nGROUP Dp 0-7:2 1-7:2\r\n"
                              "Program\r\n\tCompute 1.5 MS # why\r\nAllGather\xc2\xa0"
                              "2 KiB dP Stream=2");
    const FcWorkload *workload = read_workload(path, 8).workload;
    ck_assert_str_eq(program_text(workload, 7), "compute 1500us; allgather 2048 Dp s2");
    ck_assert_str_eq(process_groups_text(workload, "Dp"), "0,2,4,6 1,3,5,7");
}

TEST(repeats_nest_and_idle_ranks_are_reported)
{
    const Reading reading =
        read_workload(text_file("program 0\nrepeat 2\nidle 1us\nrepeat 2\ncompute 2us\nend\nend"), 4);
    ck_assert_str_eq(program_text(reading.workload, 0),
                     "idle 1us; compute 2us; compute 2us; idle 1us; compute 2us; compute 2us");
    assert_mentions(reading.said, "3 of the 4 ranks are in no program");
}

TEST(a_mistake_in_a_text_workload_is_named_with_its_line)
{
    static const char *const cases[][2] = {
        {"", ":1: the workload does nothing"},
        {"program\ncompute 1ms memory=2", ":3: memory=\"2\" cannot be used"},
        {"program\nidle 1ms memory=1", ":3: idle has no field \"memory\""},
        {"compute 1ms", ":2: no ranks are named yet"},
        {"program\nranks 4", ":3: \"ranks\" comes too late"},
        {"ranks 2000000", ":2: \"ranks\" takes one whole number"},
        {"program 0-4", ":2: there is no rank 4 among 4"},
        {"program 3-1", ":2: \"3-1\" is not a list of ranks"},
        {"program 0-2\nprogram 2-3", ":3: rank 2 already has a program"},
        {"group a 0-1 1-2", ":2: rank 1 is in \"a\" twice"},
        {"group a 0-2 3", ":2: 3 does not have 3 ranks"},
        {"group a size=3", ":2: such groups do not fill 4 ranks"},
        {"group world 0-1", ":2: there is already a group"},
        {"program\nall_reduce 1M", "did you mean \"allreduce\"?"},
        {"program\ndispatch 1M", ":3: no group \"1M\""},
        {"program\ndispatch tokens=8 topk=2", ":3: a dispatch or combine needs hidden"},
        {"program\nalltoall 1M topk=2", ":3: alltoall has no field \"topk\""},
        {"program\ndispatch tokens=8 hidden=64 topk=2\ncombine tokens=8 hidden=64 topk=4",
         ":4: an earlier line routes tokens on \"world\" with hidden=64 topk=2"},
        {"program\nsendrecv 1M", ":3: sendrecv is two lines"},
        {"program\ncompute 2", ":3: \"2\" is not a time"},
        {"program\ncompute -2ms", ":3: \"-2ms\" is not a time"},
        {"program\nallreduce 2T", ":3: \"2T\" is not a size of at most 1 TiB"},
        {"program\nallreduce 1 024", ":3: no group \"024\""},
        {"program\nallreduce 1M strem=1", "did you mean \"stream\"?"},
        {"program\nallreduce 1M to=1", ":3: allreduce has no field \"to\""},
        {"program\nidle 1us name=a name=b", ":3: \"name\" is given twice"},
        {"program\nidle 1us after=a", ":3: no earlier line of this program has name=a"},
        {"program\nidle 1us\nsend 8 to=+1 grouped", ":4: the line before is not a call"},
        {"program\nsend 8", ":3: the peer is missing"},
        {"program\nsend 8 to=+4", "from -3 to 3"},
        {"group a 0-1\nprogram\nallreduce 8 a", ":4: rank 2 runs this line but is not in \"a\""},
        {"group a size=2\nprogram 2\nsend 8 a to=0", ":4: ranks 2 and 0 are not in one group"},
        {"program\nrepeat 2\nidle 1us", ":3: this \"repeat\" is never closed"},
        {"program\nend", ":3: \"end\" stands alone"},
        {"program\nrepeat 4000000\nrepeat 1000\nidle 1us\nend\nend", ":7: the workload is past the limit"},
    };
    for (int32_t i = 0; i < FC_COUNT(cases); i++)
        assert_mentions(workload_refusal(text_file(cases[i][0]), 4), cases[i][1]);
    assert_mentions(workload_refusal(scratch_file("new", "fabricast workload 2\n"), 4),
                    "new:1: this release reads format 1");
}

TEST(a_written_dispatch_takes_what_sim_says_and_survives_scaling)
{
    const char *path =
        text_file("ranks 16\ngroup ep size=8\ngroup dp stride=8\nprogram\n"
                  "dispatch ep tokens=512 hidden=1024 topk=4 experts=32 precision=fp8\nallreduce 8 dp\n");
    const double expected_us = time_us(
        "--node h100 --collective dispatch --tokens 512 --hidden 1024 --topk 4 --experts 32 --precision fp8");
    const char *timeline = scratch_file("timeline.json", NULL);
    json_t *step = answer("replay --node h100 --nodes 4 --dp 4 --trace %s --timeline %s", path, timeline);
    assert_near(number(step, "exposed_s.ep") / FC_US, expected_us, 1e-6);
    assert_mentions(read_file(timeline), "\"cat\":\"dispatch\"");
}

TEST(ranks_that_both_send_first_deadlock_unless_the_calls_are_grouped)
{
    const char *lines = "ranks 2\nprogram 0\nsend 64M to=1\nrecv 64M from=1 grouped\nprogram 1\nsend 64M "
                        "to=0\nrecv 64M from=0 grouped\n";
    const char *stuck = refusal("replay --node h100 --trace %s",
                                text_file(with_replaced(with_replaced(lines, " grouped", ""), " grouped", "")));
    assert_mentions(stuck, "rank 0 is at send of 64 MiB to rank 1");
    assert_mentions(stuck, "rank 1 is at send of 64 MiB to rank 0");
    const double both_s = number(answer("replay --node h100 --trace %s", text_file(lines)), "step_s");
    const char *one_way = text_file("ranks 2\nprogram 0\nsend 64M to=1\nprogram 1\nrecv 64M from=0");
    assert_near(both_s, number(answer("replay --node h100 --trace %s", one_way), "step_s"), 0.01);
}
