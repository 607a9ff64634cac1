#include "tests/traces/workloads.h"

static const char *simai_file(const char *layout, int32_t count, const char *rows)
{
    return scratch_file(
        "simai.txt",
        text_of("HYBRID_TRANSFORMER_FWD_IN_BCKWD model_parallel_NPU_group: %s\n%d\n%s", layout, count, rows));
}

static double step_s(const char *cluster, const char *layout, const char *row)
{
    return number(answer("replay --node h100 %s --trace %s", cluster, simai_file(layout, 1, row)), "step_s");
}

TEST(rows_run_down_then_up_and_the_column_picks_the_group)
{
    const Reading reading =
        read_workload(simai_file("2 ep: 2 pp: 1 vpp: 1 ga: 1 all_gpus: 8 pp_comm 0.0", 2,
                                 "a -1 1000 ALLREDUCE 8 2000 ALLTOALL_EP 16 3000 ALLGATHER 32 0\r\n"
                                 "b\t-1\t4000 NONE 0   5000 NONE 0 6000 REDUCESCATTER_DP_EP 64 7000"),
                      0);
    ck_assert_str_eq(
        program_text(reading.workload, 7),
        "compute 1us; allreduce 8 tp; compute 4us; compute 5us; compute 6us; reducescatter 64 dp-ep s1 <4; "
        "idle 7us s1; compute 2us; alltoall 16 ep; compute 3us; allgather 32 dp s1 <9");
    ck_assert_str_eq(process_groups_text(reading.workload, "dp"), "0,2,4,6 1,3,5,7");
    ck_assert_str_eq(process_groups_text(reading.workload, "ep"), "0,2 1,3 4,6 5,7");
    ck_assert_str_eq(process_groups_text(reading.workload, "dp-ep"), "0,4 1,5 2,6 3,7");
    ck_assert_int_eq(reading.workload->collectives_read, 4);
    ck_assert_str_eq(reading.said, "");
}

/* A layer takes 10 ms forward and 20 ms backward. */
#define LAYER "layer -1 10000000 NONE 0 10000000 NONE 0 10000000 NONE 0 0\n"

static const char *times(int32_t count, const char *text)
{
    return count == 0 ? "" : text_of("%s%s", text, times(count - 1, text));
}

TEST(a_pipeline_has_the_bubble_of_its_degrees)
{
    /* pp, ga, vpp, and the rows, which need not be a multiple of ga x vpp. */
    static const int32_t cases[][4] = {{2, 1, 1, 1}, {4, 8, 1, 8}, {4, 6, 2, 24}, {8, 3, 4, 12}, {4, 4, 2, 3}};
    for (int32_t i = 0; i < FC_COUNT(cases); i++) {
        const int32_t pp = cases[i][0], ga = cases[i][1], vpp = cases[i][2], rows = cases[i][3];
        const char *layout = text_of("1 pp: %d vpp: %d ga: %d all_gpus: 8 pp_comm: 1024.0", pp, vpp, ga);
        json_t *step = answer("replay --node h100 --trace %s", simai_file(layout, rows, times(rows, LAYER)));
        const double busy_s = 0.03 * rows, bubble_s = busy_s * (pp - 1) / (ga * vpp);
        assert_near(number(step, "step_s"), busy_s + bubble_s, 0.002);
        assert_near(number(step, "bubble_s"), bubble_s, 0.005);
        ck_assert_str_eq(string(step, "warnings"), "");
    }
}

TEST(embeddings_and_what_runs_once_a_step_add_nothing_to_the_bubble)
{
    const char *micro_batch =
        text_of("%s%s", with_replaced(LAYER, "layer", "embedding_layer"), times(2, LAYER));
    const char *rows = text_of("%s%s%s", with_replaced(LAYER, "layer", "grad_param_compute"),
                               times(4, micro_batch), with_replaced(LAYER, "layer", "optimizer1"));
    const char *path = simai_file("1 pp: 4 vpp: 2 ga: 4 all_gpus: 4 pp_comm: 8", 14, rows);
    assert_near(number(answer("replay --node h100 --trace %s", path), "step_s"), 0.03 * (14 + 8 * 3.0 / 8),
                0.002);
}

TEST(stages_pass_pp_comm_bytes_over_the_network)
{
    const char *layout = "1 pp: 2 vpp: 1 ga: 1 all_gpus: 2 pp_comm: 1250000000";
    /* There and back at 12.5 GB/s, beside two stages' 30 ms. */
    assert_near(step_s("--nodes 2 --gpus-per-node 1 --nic-gbps 100", layout, LAYER), 0.06 + 0.2, 0.08);
}

TEST(rows_since_a_checkpoint_run_forward_again)
{
    const char *path = simai_file("1 checkpoints: 1 1 checkpoint_initiates: 1 2", 3,
                                  "a -1 1000 NONE 0 0 NONE 0 0 NONE 0 0\nb -1 2000 NONE 0 0 NONE 0 0 NONE 0 "
                                  "0\nc -1 4000 NONE 0 0 NONE 0 0 NONE 0 0");
    assert_near(number(answer("replay --node h100 --trace %s", path), "compute_s"), 9e-6, 1e-9);
}

TEST(sizes_above_2_gib_do_not_wrap)
{
    const char *cluster = "--nodes 2 --gpus-per-node 2 --nic-gbps 100";
    ck_assert_double_ge(step_s(cluster, "2", "g -1 0 NONE 0 0 NONE 0 0 ALLGATHER 6467616768 0"), 0.2587);
    ck_assert_double_ge(step_s(cluster, "2", "g -1 0 NONE 0 0 NONE 0 0 REDUCESCATTER 12935233536 0"), 0.5174);
    const int64_t sizes[] = {2 * FC_GIB - FC_MIB, 2 * FC_GIB + FC_MIB, 4 * FC_GIB - FC_MIB,
                             4 * FC_GIB + FC_MIB};
    double before_s = 0;
    for (int32_t i = 0; i < FC_COUNT(sizes); i++) {
        const double now_s =
            step_s(cluster, "2", text_of("g -1 0 NONE 0 0 NONE 0 0 ALLGATHER %" PRId64 " 0", sizes[i]));
        ck_assert_double_gt(now_s, before_s);
        before_s = now_s;
    }
}

TEST(a_collective_of_no_bytes_ends_and_releases_what_follows)
{
    const char *row =
        "attention_column -1 3714498 ALLGATHER 100663296 3714498 REDUCESCATTER 0 3714498 NONE 0 100";
    const double extra_s = step_s("", "8", row) - step_s("", "8", with_replaced(row, "REDUCESCATTER", "NONE"));
    ck_assert(extra_s > 0 && extra_s < 50e-6);
    ck_assert_double_gt(step_s("", "8", row), 3 * 3714498e-9);
}

TEST(a_message_smaller_than_its_group_takes_its_latency)
{
    static const int32_t sizes[] = {1, 4, 7, 65536};
    for (int32_t i = 0; i < FC_COUNT(sizes); i++) {
        const double time_s =
            step_s("", "8", text_of("optimizer1 -1 0 ALLREDUCE %d 0 NONE 0 0 NONE 0 100", sizes[i]));
        ck_assert(time_s > 1e-6 && time_s < 100e-6);
    }
}

TEST(a_larger_cluster_does_not_change_a_group_within_a_server)
{
    const char *row = "embedding_layer -1 556000 ALLREDUCE 67108864 1 NONE 0 1 NONE 0 1";
    const double within_s = step_s("--nodes 4", "8 all_gpus: 32", row);
    json_t *doubled = answer("replay --node h100 --nodes 8 --trace %s", simai_file("8 all_gpus: 64", 1, row));
    assert_near(number(doubled, "step_s"), within_s, 1e-9);
    ck_assert_str_eq(string(doubled, "costliest.0.group"), "tp");
    ck_assert_double_eq(number(doubled, "costliest.0.group_size"), 8);
    const double across_s = step_s("--nodes 4", "16 all_gpus: 32", row);
    ck_assert_double_gt(across_s, within_s);
    ck_assert_double_gt(step_s("--nodes 4 --nic-gbps 100", "16 all_gpus: 32", row), across_s);
}

TEST(a_mistake_in_a_simai_file_is_named_with_its_line)
{
    const char *row = "a -1 1 ALLREDUCE 8 1 NONE 0 1 NONE 0 1";
    const char *const cases[][3] = {
        {"3", row, ":1: 8 GPUs do not divide into TP 3"},
        {"2 all_gpu: 8", row, "did you mean \"all_gpus\"?"},
        {"2 ep: 1 ep: 2", row, ":1: \"ep\" cannot be used; give it once"},
        {"2 checkpoints: 2 0", row, ":1: a list of checkpoints is shorter"},
        {"2 checkpoints: 1 5", row, ":1: there is no row 5"},
        {"2 pp: 2", row, ":1: the pipeline's bubble depends on the micro-batches"},
        {"2 pp: 2 ga: 2000000000 vpp: 2000000000", row, ":1: the step is past the limit"},
        {"2", with_replaced(row, "-1", "4"), ":3: rows run in order"},
        {"2", "", ":2: 1 rows are declared, but 0 follow"},
        {"2", "a -1 1 NONE", ":3: the row has 4 fields"},
        {"2", with_replaced(row, "ALLREDUCE", "ALLREDUCE_PP"), ":3: \"ALLREDUCE_PP\" is not a collective"},
        {"2", with_replaced(row, " 8", " -8"), ":3: \"-8\" is not a size"},
        {"2", with_replaced(row, " 1 A", " 1,000 A"), ":3: \"1,000\" is not a time"},
    };
    for (int32_t i = 0; i < FC_COUNT(cases); i++)
        assert_mentions(workload_refusal(simai_file(cases[i][0], 1, cases[i][1]), 8), cases[i][2]);
    assert_mentions(workload_refusal(scratch_file("old", "HYBRID_CUSTOMIZED\n1\n"), 8),
                    "takes its groups from a network");
}

static const char csv[] = "[rank0 ~ rank7]\ncomm_type,comm_group,comm_group_size,msg_size,stage,count\n"
                          "CommType.all_gather,CommGroup.dp_group,4,64,\"step, late\",2\n"
                          "CommType.computation,None,None,\"((1, 2), (2, 3))\",forward,1\n"
                          "CommType.isend,CommGroup.pp_group,2,8,forward,1\n"
                          "CommType.broadcast,CommGroup.tp_group,2,24,forward,1\n"
                          "CommType.epoch_end,None,None,0,,1\n";

TEST(aicbs_csv_gives_calls_back_to_back)
{
    const Reading reading = read_workload(scratch_file("calls.csv", csv), 64);
    ck_assert_str_eq(program_text(reading.workload, 7),
                     "allgather 64 dp; allgather 64 dp; opaque 0us; broadcast 24 tp");
    ck_assert_str_eq(process_groups_text(reading.workload, "dp"), "0,2,4,6 1,3,5,7");
    assert_mentions(reading.said, "calls.csv:5: 1 calls go between pipeline stages");
    assert_mentions(reading.said, "records no compute");
}

TEST(aicbs_csv_gives_its_last_whole_step_through_every_stage)
{
    const char *micro_batch = "all_reduce,tp_group,2,16,forward.Row\nisend,pp_group,1,8,forward_step\n"
                              "irecv,pp_group,1,8,backward_step\nall_reduce,tp_group,2,32,backward.Column\n";
    const char *step =
        text_of("%sall_gather,dp_group,2,64,step\nepoch_end,None,None,0,\n", times(2, micro_batch));
    const char *text = text_of("[rank0 ~ rank7]\ncomm_type,comm_group,comm_group_size,msg_size,stage\n"
                               "broadcast,dp_group,2,4096,init.model_setup\nepoch_end,None,None,0,\n%s",
                               times(3, step));
    const char *path = scratch_file("calls.csv", text);
    const FcWorkload *workload = read_workload(path, 8).workload;
    ck_assert_str_eq(process_groups_text(workload, "pp-forward"), "0,4 1,5 2,6 3,7");
    ck_assert_str_eq(program_text(workload, 7), "recv 8 pp-forward +1 s2; idle 0us <0; allreduce 16 tp; recv 8 "
                                                "pp-forward +1 s2; idle 0us <3; allreduce 16 tp; "
                                                "allreduce 32 tp; idle 0us; send 8 pp-backward +1 s3 <7; "
                                                "allreduce 32 tp; idle 0us; send 8 pp-backward +1 s3 <10; "
                                                "allgather 64 dp");
    ck_assert_double_gt(number(answer("replay --node h100 --trace %s", path), "bubble_s"), 0);
}

TEST(a_mistake_in_aicbs_csv_is_named_with_its_line)
{
    static const char *const cases[][3] = {
        {"rank7", "rank5", "dp_group of 4 ranks, 2 apart, does not fill 6 ranks"},
        {"msg_size", "size", ":2: the header has no column \"msg_size\""},
        {"all_gather", "allgather", "did you mean \"all_gather\"?"},
        {",64,", ",None,", ":3: msg_size \"None\" cannot be used"},
        {",64,", ",1,064,", ":3: the row has 7 cells"},
        {"\",2\n", "\",99999999999\n", ":3: count \"99999999999\" cannot be used"},
        {"tp_group", "dp_group", ":6: dp_group had 4 ranks above"},
    };
    for (int32_t i = 0; i < FC_COUNT(cases); i++)
        assert_mentions(
            workload_refusal(scratch_file("calls.csv", with_replaced(csv, cases[i][0], cases[i][1])), 8),
            cases[i][2]);
}
