/* Third parties' Chakra traces, NCCL logs and SimAI workloads against the facts recorded with them. */
#include "tests/traces/workloads.h"

#define SAMPLES SHARED "/samples/"

/* Sums a fact over the files under `prefix`. Of a map such as "0=5,2=6" it takes the entries in `only`, or all.
 */
static double fact(const GPtrArray *rows, const char *prefix, const char *key, const char *only)
{
    double sum = 0;
    for (int32_t i = 0; i < FC_LEN(rows); i++) {
        char **row = rows->pdata[i];
        if (!g_str_has_prefix(row[0], prefix) || strcmp(row[1], key) != 0)
            continue;
        g_auto(GStrv) entries = g_strsplit(row[2], ",", -1);
        for (char **entry = entries; *entry; entry++) {
            const char *equals = strchr(*entry, '=');
            if (!only || g_str_has_prefix(*entry, only))
                sum += g_ascii_strtod(equals ? equals + 1 : *entry, NULL);
        }
    }
    return sum;
}

/* Over the program of rank 0: bytes for calls, and seconds for the rest. */
static double total(const FcWorkload *workload, FcOpKind kind)
{
    const FcRankProgram *program = fc_workload_program(workload, workload->program_of[0]);
    double sum = 0;
    for (int32_t i = 0; i < FC_LEN(program->ops); i++) {
        const FcOp *op = fc_program_op(program, i);
        if (op->kind == kind)
            sum += fc_op_is_call(op) ? (double)op->bytes : op->duration_s;
    }
    return sum;
}

SHARED_TEST(every_chakra_sample_replays_with_its_count)
{
    static const char *const names[] = {"all_gather-4npus",   "all_to_all-4npus",   "allreduce-2024",
                                        "converted-pytorch",  "mlp-model-parallel", "resnet50-2023",
                                        "ring-sendrecv-8npus"};
    const GPtrArray *rows = tsv_rows(SAMPLES "expected.tsv");
    for (int32_t i = 0; i < FC_COUNT(names); i++) {
        const char *name = text_of("chakra/%s", names[i]);
        json_t *step = answer("replay --node a100 --trace " SAMPLES "%s", name);
        ck_assert_double_eq(number(step, "collectives"),
                            fact(rows, name, "sized_collectives_by_comm_type", NULL) +
                                fact(rows, name, "nodes_by_type", "5=") +
                                fact(rows, name, "nodes_by_type", "6="));
        ck_assert_double_gt(number(step, "exposed_comm_s"), 0);
        ck_assert_ptr_null(strstr(string(step, "warnings"), "too short"));
    }
    const char *name = "chakra/resnet50-2023";
    const FcWorkload *workload = read_workload(text_of(SAMPLES "%s", name), 8).workload;
    ck_assert_double_eq(total(workload, FC_OP_COLLECTIVE), fact(rows, name, "comm_bytes_by_node_type", NULL));
    assert_near(total(workload, FC_OP_COMPUTE) / FC_US, fact(rows, name, "sum_duration_field", NULL), 1e-9);
}

SHARED_TEST(every_nccl_log_sample_replays_with_its_count_or_says_what_it_lacks)
{
    static const char *const names[] = {"a100x2-nvlink-allreduce", "a100x2-degraded-nvlink-allreduce",
                                        "interleaved-2018-excerpt", "ray-prefix-128ranks-excerpt",
                                        "tensor-parallel-excerpt"};
    const GPtrArray *rows = tsv_rows(SAMPLES "expected.tsv");
    for (int32_t i = 0; i < FC_COUNT(names); i++) {
        const char *name = text_of("nccl-log-coll/%s.log", names[i]);
        json_t *step = answer("replay --node a100 --nodes 16 --trace " SAMPLES "%s", name);
        ck_assert_double_eq(number(step, "collectives"), fact(rows, name, "coll_records", NULL));
        ck_assert_double_eq(number(step, "ranks"), fact(rows, name, "max_nranks", NULL));
    }
    const char *name = "nccl-log-coll/a100x2-nvlink-allreduce.log";
    const FcWorkload *workload = read_workload(text_of(SAMPLES "%s", name), 8).workload;
    ck_assert_int_eq(FC_LEN(fc_workload_program(workload, 0)->ops), 495);
    ck_assert_double_eq(2 * total(workload, FC_OP_COLLECTIVE), fact(rows, name, "sum_count_times_size", NULL));
    assert_mentions(refusal("replay --node a100 --trace " SAMPLES "nccl-log-coll/send-recv-excerpt.log"),
                    "6 calls are sends or receives, and the log lacks the Init lines");
}

/* Only read, since the largest needs 9,216 GPUs. */
SHARED_TEST(every_simai_sample_has_its_calls_bytes_and_compute)
{
    static const char *const names[] = {"gpt13b-tp8-sp",    "gpt175b-tp8",    "llama7b-zero3",
                                        "micro-all_to_all", "microAllReduce", "moe-9216gpu"};
    const GPtrArray *rows = tsv_rows(SAMPLES "expected.tsv");
    for (int32_t i = 0; i < FC_COUNT(names); i++) {
        const char *name = text_of("simai-workload/%s.txt", names[i]);
        const FcWorkload *workload = read_workload(text_of(SAMPLES "%s", name), 16).workload;
        ck_assert_double_eq((double)workload->collectives_read, fact(rows, name, "collectives", NULL));
        ck_assert_double_eq(total(workload, FC_OP_COLLECTIVE), fact(rows, name, "collective_bytes", NULL));
        assert_near(total(workload, FC_OP_COMPUTE) * 1e9, fact(rows, name, "compute_sum", NULL), 1e-9);
    }
    const char *name = "simai-workload/llama7b-tp2-physical.csv";
    ck_assert_double_eq((double)read_workload(text_of(SAMPLES "%s", name), 16).workload->collectives_read,
                        fact(rows, name, "rows", NULL) -
                            fact(rows, name, "rows_by_type", "CommType.epoch_end"));
}
