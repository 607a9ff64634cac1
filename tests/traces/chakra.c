#include <stdio.h>
#include <sys/stat.h>

#include "tests/traces/workloads.h"

enum {
    METADATA = 1,
    COMPUTE = 4,
    SEND,
    RECEIVE,
    COLLECTIVE,
};

/* `attributes` are words like "comm_size=8"; pg_name is a string, and the others are int64. */
typedef struct {
    uint64_t id;
    int32_t type;
    const char *attributes;
    const char *needs; /* ids, with "c" before a control dependency */
    uint64_t duration_us;
    const char *inputs;
    const char *raw_size; /* the bytes of comm_size's value, as written */
} Node;

static void put_varint(GString *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        g_string_append_c(out, (char)(value | 0x80));
    g_string_append_c(out, (char)value);
}

static void put_number(GString *out, uint64_t field, uint64_t value)
{
    put_varint(out, field << 3);
    put_varint(out, value);
}

/* Field 0 is a record of the file. Frees `block`. */
static void put_block(GString *out, uint64_t field, GString *block)
{
    if (field)
        put_varint(out, field << 3 | 2);
    put_varint(out, block->len);
    g_string_append_len(out, block->str, (gssize)block->len);
    g_string_free(block, TRUE);
}

static GString *named(const char *name)
{
    GString *message = g_string_new(NULL);
    put_block(message, 1, g_string_new(name));
    return message;
}

static void put_node(GString *file, Node node)
{
    GString *out = g_string_new(NULL);
    if (node.id)
        put_number(out, 1, node.id);
    put_block(out, 2, g_string_new("op"));
    put_number(out, 3, (uint64_t)node.type);
    put_number(out, 7, node.duration_us);
    g_auto(GStrv) needs = g_strsplit(node.needs ? node.needs : "", " ", -1);
    for (char **need = needs; *need; need++)
        put_number(out, **need == 'c' ? 4 : 5, g_ascii_strtoull(*need + (**need == 'c'), NULL, 10));
    g_auto(GStrv) words = g_strsplit_set(node.attributes ? node.attributes : "", " =", -1);
    for (char **word = words; *word; word += 2) {
        GString *attribute = named(word[0]);
        if (strcmp(word[0], "pg_name") == 0)
            put_block(attribute, 29, g_string_new(word[1]));
        else
            put_number(attribute, 9, g_ascii_strtoull(word[1], NULL, 10));
        put_block(out, 10, attribute);
    }
    if (node.raw_size)
        put_block(out, 10, g_string_append(named("comm_size"), node.raw_size));
    if (node.inputs)
        put_block(out, 8, named(node.inputs));
    put_block(file, 0, out);
}

static GString *trace_of(const Node *nodes, int32_t count)
{
    GString *file = g_string_new(NULL);
    put_block(file, 0, named("0.0.4"));
    for (int32_t i = 0; i < count; i++)
        put_node(file, nodes[i]);
    return file;
}

/* Frees `file`. */
static const char *save(int32_t rank, GString *file)
{
    const char *path = scratch_file(text_of("job.%d.et", rank), NULL);
    FILE *out = fopen(path, "wb");
    ck_assert(out && fwrite(file->str, 1, file->len, out) == file->len && fclose(out) == 0);
    g_string_free(file, TRUE);
    return path;
}

#define TRACE(...) trace_of((const Node[]){__VA_ARGS__}, FC_COUNT(((const Node[]){__VA_ARGS__})))
#define NODE(number, ...)                                                                                      \
    {                                                                                                          \
        .id = (number), .type = __VA_ARGS__                                                                    \
    }

static const char *folder(void)
{
    return keep(g_path_get_dirname(scratch_file("any", NULL)), g_free);
}

TEST(a_size_is_the_same_in_every_kind_of_integer)
{
    static const char *const sizes[] = {"\x48\x80\x80\x40", "\x68\x80\x80\x40", "\x38\x80\x80\x40",
                                        "\x88\x01\x80\x80\x80\x01"};
    for (int32_t i = 0; i < FC_COUNT(sizes); i++) {
        const char *path = save(0, TRACE(NODE(0, COLLECTIVE, "comm_type=0", .raw_size = sizes[i])));
        json_t *step = answer("replay --node h100 --trace %s", path);
        ck_assert_double_eq(number(step, "costliest.0.bytes"), 1048576);
        assert_mentions(string(step, "warnings"), "rank 0 stands for all");
    }
}

TEST(a_gpu_collective_without_a_size_keeps_its_recorded_time_and_is_reported)
{
    json_t *step = answer("replay --node h100 --trace %s",
                          save(0, TRACE(NODE(0, COLLECTIVE, "comm_type=0", .duration_us = 700))));
    assert_near(number(step, "step_s"), 700e-6, 1e-9);
    assert_mentions(string(step, "warnings"), "1 calls have no comm_size");
    assert_mentions(workload_refusal(save(0, TRACE(NODE(0, COLLECTIVE, "comm_type=0"))), 8),
                    "nothing can be timed: 1 calls have no comm_size");
}

TEST(a_call_with_neither_size_nor_time_takes_nothing_from_the_step)
{
    json_t *step = answer("replay --node h100 --trace %s",
                          save(0, TRACE(NODE(0, COMPUTE, "", "", 300), NODE(1, COLLECTIVE, "comm_type=0", "0"),
                                        NODE(2, COMPUTE, "", "1", 400))));
    assert_near(number(step, "step_s"), 700e-6, 1e-9);
    ck_assert_double_eq(number(step, "unsized_s"), 0);
    assert_mentions(string(step, "warnings"), "the step is too short by their time");
}

TEST(chakra_types_keep_their_meaning_and_only_an_allgather_gives_its_share)
{
    const Reading reading = read_workload(
        save(0, TRACE(NODE(0, COLLECTIVE, "comm_type=2 comm_size=10"),
                      NODE(1, COLLECTIVE, "comm_type=5 comm_size=10"),
                      NODE(2, COLLECTIVE, "comm_type=6 comm_size=10"),
                      NODE(3, COLLECTIVE, "comm_type=7 comm_size=10"), NODE(4, COLLECTIVE, "comm_type=9"),
                      NODE(5, COLLECTIVE, "comm_type=3 comm_size=10"))),
        4);
    ck_assert_str_eq(program_text(reading.workload, 3),
                     "allgather 40 world; broadcast 10 world; alltoall 10 world; reducescatter 10 world; "
                     "allreduce 4 world; opaque 0us s1");
    assert_mentions(reading.said, "the step is too short by their time");
}

TEST(ranks_that_skip_a_subgroups_collective_meet_the_others_at_the_next)
{
    const Node sum = NODE(0, COLLECTIVE, "comm_type=0 comm_size=1024 pg_name=2");
    for (int32_t rank = 0; rank < 8; rank++)
        save(rank, rank < 4 ? TRACE(NODE(1, COLLECTIVE, "comm_type=2 comm_size=1024 pg_name=1"))
                            : TRACE(sum, NODE(1, COLLECTIVE, "comm_type=2 comm_size=1024 pg_name=1", "0")));
    const FcWorkload *workload = read_workload(folder(), 8).workload;
    ck_assert_str_eq(process_groups_text(workload, "pg 2"), "4,5,6,7");
    ck_assert_int_eq(FC_LEN(workload->programs), 2);
    json_t *step = answer("replay --node h100 --trace %s", folder());
    ck_assert_double_eq(number(step, "collectives"), 12);
    assert_near(number(step, "step_s") / FC_US,
                time_us("--node h100 --gpus-per-node 4 --sizes 1024") +
                    time_us("--node h100 --collective allgather --sizes 8192"),
                1e-6);
}

TEST(members_come_from_a_metadata_node_or_a_side_file)
{
    const Node call = NODE(1, COLLECTIVE, "comm_type=0 comm_size=8 pg_name=7");
    const char *path = save(1, TRACE(NODE(0, METADATA,
                                          .inputs = "['[{\"pg_name\": \"0\", \"ranks\": [], \"group_size\": "
                                                    "8}, {\"pg_name\": \"7\", \"ranks\": [1, 5]}]']"),
                                     call));
    ck_assert_str_eq(process_groups_text(read_workload(path, 64).workload, "pg 7"), "0,4 1,5 2,6 3,7");

    save(1, TRACE(call));
    assert_mentions(workload_refusal(path, 4), "are on groups whose members are unknown");
    scratch_file("groups.json", "{\"7\": [0, 1], \"8\": [2, 3]}");
    const Reading reading = read_workload(folder(), 64);
    ck_assert_str_eq(process_groups_text(reading.workload, "pg 7"), "0,1 2,3");
    ck_assert_ptr_null(strstr(reading.said, "left out"));
    scratch_file("groups.json", "{\"7\": [1, 1]}");
    assert_mentions(workload_refusal(path, 4), "groups.json: member 2 of group \"7\" cannot be used");
}

TEST(a_pipe_beside_a_trace_is_not_waited_for)
{
    const char *path = save(1, TRACE(NODE(1, COLLECTIVE, "comm_type=0 comm_size=8 pg_name=7")));
    ck_assert_int_eq(mkfifo(scratch_file("a.json", NULL), 0600), 0);
    scratch_file("groups.json", "{\"7\": [0, 1], \"8\": [2, 3]}");
    ck_assert_str_eq(process_groups_text(read_workload(path, 64).workload, "pg 7"), "0,1 2,3");
}

TEST(a_converted_trace_runs_its_wrappers_on_the_host_and_its_calls_after_their_kernels)
{
    const Reading reading =
        read_workload(save(0, TRACE(NODE(5, COMPUTE, "is_cpu_op=0 tid=7", "9 c6", 100),
                                    NODE(9, COMPUTE, "is_cpu_op=1 tid=1", "c3", 2),
                                    NODE(6, COLLECTIVE, "is_cpu_op=1 tid=1", "9", 3),
                                    NODE(7, COLLECTIVE, "tid=14 comm_type=0 comm_size=8", "6 9", 50))),
                      2);
    ck_assert_str_eq(program_text(reading.workload, 0),
                     "idle 2us; compute 100us s1 <0; idle 3us; allreduce 8 world s2 <2 <1");
    ck_assert_int_eq(reading.workload->collectives_read, 1);
}

TEST(chakra_compute_that_has_only_a_count_of_operations_is_refused)
{
    const char *path = save(
        0, TRACE(NODE(0, COMPUTE, "num_ops=1000000"), NODE(1, COLLECTIVE, "comm_type=0 comm_size=8", "0")));
    assert_mentions(workload_refusal(path, 2), "num_ops but no duration_micros");
}

TEST(chakra_ranks_may_all_send_first_and_tags_pair_their_transfers)
{
    save(0, TRACE(NODE(0, SEND, "comm_type=5 comm_size=64 comm_dst=1 comm_tag=1"),
                  NODE(1, SEND, "comm_size=32 comm_dst=1 comm_tag=2", "0"),
                  NODE(2, RECEIVE, "comm_type=6 comm_size=8 comm_src=1", "1")));
    save(1, TRACE(NODE(0, SEND, "comm_size=8 comm_dst=0"),
                  NODE(1, RECEIVE, "comm_size=32 comm_src=0 comm_tag=2", "0"),
                  NODE(2, RECEIVE, "comm_size=64 comm_src=0 comm_tag=1", "1")));
    json_t *step = answer("replay --node h100 --trace %s", folder());
    ck_assert_int_eq((int64_t)json_array_size(field(step, "costliest")), 3);
}

TEST(a_pipelines_middle_stages_do_not_keep_in_step)
{
    for (int32_t rank = 0; rank < 4; rank++) {
        const Node receive = NODE(0, RECEIVE, text_of("comm_size=8 comm_src=%d", rank - 1));
        const Node send = NODE(2, SEND, text_of("comm_size=8 comm_dst=%d", rank + 1), "1");
        const Node work = NODE(1, COMPUTE, NULL, rank ? "0" : NULL, 10000);
        save(rank, rank == 0   ? TRACE(work, send)
                   : rank == 3 ? TRACE(receive, work)
                               : TRACE(receive, work, send));
    }
    assert_near(number(answer("replay --node h100 --trace %s", folder()), "step_s"), 0.04, 0.01);
    assert_mentions(warnings_from("replay --node h100 --trace %s/job.1.et", folder()),
                    "2 calls are sends or receives whose other end");
}

TEST(ranks_that_disagree_are_refused_and_uneven_alltoalls_take_the_largest)
{
    save(0, TRACE(NODE(0, COLLECTIVE, "comm_type=6 comm_size=10")));
    save(1, TRACE(NODE(0, COLLECTIVE, "comm_type=6 comm_size=30")));
    const Reading reading = read_workload(folder(), 2);
    ck_assert_str_eq(program_text(reading.workload, 0), "alltoall 30 world");
    assert_mentions(reading.said, "each is timed at its largest");
    save(1, TRACE(NODE(0, COLLECTIVE, "comm_type=0 comm_size=10")));
    assert_mentions(workload_refusal(folder(), 2),
                    "is alltoall of 10 B on rank 0, but allreduce of 10 B on rank 1");
}

TEST(a_deep_graph_is_walked_and_a_cycle_is_named)
{
    enum {
        DEPTH = 100000
    };
    GString *file = g_string_new(NULL); /* with no metadata and only control dependencies, as in 2023 */
    for (uint64_t id = 0; id < DEPTH; id++) {
        GString *node = g_string_new(NULL);
        put_number(node, 1, id);
        put_number(node, 3, COMPUTE);
        put_number(node, 7, id + 1);
        if (id + 1 < DEPTH)
            put_number(node, 4, id + 1);
        put_block(file, 0, node);
    }
    const FcRankProgram *program = fc_workload_program(read_workload(save(0, file), 1).workload, 0);
    ck_assert_int_eq(FC_LEN(program->ops), DEPTH);
    assert_near(fc_program_op(program, 0)->duration_s, DEPTH * FC_US, 1e-12);

    const char *path =
        save(0, TRACE(NODE(1, COMPUTE, NULL, "2"), NODE(2, COMPUTE, NULL, "3"), NODE(3, COMPUTE, NULL, "2")));
    assert_mentions(refusal("replay --node h100 --trace %s", path),
                    "2 nodes wait for each other in a cycle: 2 (op) -> 3 (op) -> 2;");
}

TEST(a_damaged_chakra_file_is_refused_or_read_but_never_crashes)
{
    g_autoptr(GString) whole =
        TRACE(NODE(0, COMPUTE, NULL, NULL, 5), NODE(1, SEND, "comm_size=8 comm_dst=1", "0"),
              NODE(2, COLLECTIVE, "comm_type=2 comm_size=8", "1"));
    assert_mentions(workload_refusal(save(0, g_string_new_len(whole->str, (gssize)whole->len - 1)), 2),
                    "ends within a record");
    assert_mentions(workload_refusal(save(0, TRACE(NODE(4, COMPUTE), NODE(4, COMPUTE))), 2),
                    "two nodes have id 4");
    assert_mentions(workload_refusal(save(0, TRACE(NODE(4, 8))), 2), "node 4 (op) has type 8");
    for (size_t i = 0; i < 2 * whole->len; i++) {
        GString *file = g_string_new_len(whole->str, (gssize)whole->len);
        file->str[i / 2] = i % 2 ? '\xff' : '\0';
        g_autoptr(FcWarnings) warnings = fc_warnings_new();
        g_autoptr(GError) error = NULL;
        g_autoptr(FcWorkload) workload =
            fc_trace_read(save(0, file), &(FcTraceOptions){.ranks = 2}, warnings, &error);
        ck_assert(!workload != !error);
    }
}
