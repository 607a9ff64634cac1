/* Loads the built plugin as NCCL does. The ABI is spelt out again here, in NCCL's numbers and as untyped
 * tables, so that a slip in tuner/abi.h cannot hide itself. */
#include <dlfcn.h>

#include "planner/export/tuner.h"
#include "planner/search/ranges.h"
#include "tests/support.h"

#define SAMPLE "tests/data/tuner-format-1.txt"
#define PLUGIN "libnccl-tuner-fabricast.so"

enum {
    ALLGATHER = 2,
    ALLREDUCE = 4,
    PROTOCOLS = 3,
};

typedef void (*Logger)(int, unsigned long, const char *, int, const char *, ...);
typedef void (*Function)(void);

typedef struct {
    const char *name;
    Function init;
    Function choose;
    int (*finish)(void *);
    Function size_chunks; /* from version 6 */
} Table;

typedef struct {
    int32_t version;
    const Table *table;
    void *context;
    uint32_t forbidden; /* a bit for each algorithm */
    int32_t pipelined_calls;
} Communicator;

static const char *warning;

G_GNUC_PRINTF(5, 6)
static void note(int level, G_GNUC_UNUSED unsigned long subjects, G_GNUC_UNUSED const char *file,
                 G_GNUC_UNUSED int line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (level == 2)
        warning = keep(g_strdup_vprintf(format, arguments), g_free);
    va_end(arguments);
}

static void finish(gpointer data)
{
    Communicator *communicator = data;
    ck_assert_int_eq(communicator->table->finish(communicator->context), 0);
    g_free(communicator);
}

static Communicator *connect_to(int32_t version, size_t ranks, size_t nodes)
{
    void *library = dlopen(build_path(PLUGIN), RTLD_NOW | RTLD_LOCAL);
    ck_assert_msg(library, "%s", dlerror());
    const Table *table = dlsym(library, text_of("ncclTunerPlugin_v%d", version));
    ck_assert_str_eq(table->name, "fabricast");
    ck_assert(version < 6 || !table->size_chunks);
    Communicator *communicator = keep(g_new(Communicator, 1), finish);
    *communicator = (Communicator){version, table, .pipelined_calls = 1};
    warning = "";
    const int result = version < 5
                           ? ((int (*)(size_t, size_t, Logger, void **))table->init)(ranks, nodes, note,
                                                                                     &communicator->context)
                           : ((int (*)(void **, uint64_t, size_t, size_t, Logger, void *, void *))table->init)(
                                 &communicator->context, 77, ranks, nodes, note, (int[3]){0}, (double[144]){0});
    ck_assert_int_eq(result, 0);
    return communicator;
}

/* The place in the cost table that the plugin chose, or -1. It may change no other. */
static int32_t ask_with_costs(const Communicator *on, int collective, size_t bytes, int *channels)
{
    const int algorithms = on->version == 3 ? 6 : 7;
    g_autofree float *costs = g_new(float, (gsize)algorithms *PROTOCOLS);
    for (int32_t i = 0; i < algorithms * PROTOCOLS; i++)
        costs[i] = on->forbidden & FC_BIT(i / PROTOCOLS) ? -1 : 5;
    const int result =
        on->version == 3
            ? ((int (*)(void *, int, size_t, int, void *, int, int, int *))on->table->choose)(
                  on->context, collective, bytes, on->pipelined_calls, costs, algorithms, PROTOCOLS, channels)
            : ((int (*)(void *, int, size_t, int, void *, int, int, int, int *))on->table->choose)(
                  on->context, collective, bytes, on->pipelined_calls, costs, algorithms, PROTOCOLS, 0,
                  channels);
    ck_assert_int_eq(result, 0);
    int32_t chosen = -1;
    for (int32_t i = 0; i < algorithms * PROTOCOLS; i++) {
        const bool is_forbidden = on->forbidden & FC_BIT(i / PROTOCOLS);
        ck_assert(is_forbidden ? costs[i] == -1 : costs[i] == 5 || (costs[i] == 0 && chosen < 0));
        chosen = costs[i] == 0 ? i : chosen;
    }
    return chosen;
}

static int32_t ask_without_costs(const Communicator *on, int collective, size_t bytes, int *channels)
{
    int algorithm = -1;
    int protocol = -1;
    const int result = ((int (*)(void *, int, size_t, int, int, int, int *, int *, int *))on->table->choose)(
        on->context, collective, bytes, !(on->forbidden & FC_BIT(fc_algorithm_nccl_number(FC_COLLNET_CHAIN))),
        !(on->forbidden & FC_BIT(fc_algorithm_nccl_number(FC_NVLS_TREE))), on->pipelined_calls, &algorithm,
        &protocol, channels);
    ck_assert_int_eq(result, 0);
    ck_assert((algorithm < 0) == (protocol < 0));
    return algorithm < 0 ? -1 : algorithm * PROTOCOLS + protocol;
}

static const char *name_of(int32_t algorithm, int32_t protocol, int32_t channels)
{
    return text_of("%s %s %d", fc_algorithm_name(fc_algorithms_by_precedence()[algorithm]),
                   fc_protocol_names[protocol], channels);
}

static const char *choice(const Communicator *on, int collective, int64_t bytes)
{
    int channels = 0;
    const int32_t pair =
        (on->version == 2 ? ask_without_costs : ask_with_costs)(on, collective, (size_t)bytes, &channels);
    ck_assert(pair >= 0 || channels == 0);
    return pair < 0 ? "nccl" : name_of(pair / PROTOCOLS, pair % PROTOCOLS, channels);
}

#define assert_choice(on, collective, bytes, expected) ck_assert_str_eq(choice(on, collective, bytes), expected)

static void use_table(const char *text)
{
    g_setenv("FABRICAST_TUNER_FILE", scratch_file("table.txt", text), TRUE);
}

static const GArray *plan_of(FcPlanner *planner)
{
    FcSearchResult verdicts[24];
    for (int32_t i = 0; i < FC_COUNT(verdicts); i++)
        verdicts[i] = (FcSearchResult){.bytes = FC_KIB << i};
    return keep(fc_plan_ranges(planner, &(FcSearchOptions){.runner = FC_RUNNER_NCCL}, false, verdicts,
                               FC_COUNT(verdicts), NULL),
                (GDestroyNotify)g_array_unref);
}

TEST(every_abi_version_gets_the_plans_choices_and_ties_are_left_to_nccl)
{
    FcPlanner *planner = planner_of(job_of("--node h100 --nodes 64"), FC_ALLREDUCE);
    const GArray *entries = plan_of(planner);
    use_table(keep(fc_export_tuner(planner, entries, NULL), g_free));
    for (int32_t version = 2; version <= 6; version++) {
        const Communicator *on = connect_to(version, 512, 64);
        int32_t planned = 0;
        for (int32_t i = 0; i < FC_LEN(entries); i++) {
            const FcPlanEntry *entry = &FC_ITEMS(entries, FcPlanEntry)[i];
            const FcRecipe *recipe = &entry->recipe;
            const bool is_left = entry->is_tie || (version == 2 && recipe->protocol == FC_PROTOCOL_LL128);
            const char *expected =
                is_left ? "nccl"
                        : name_of((int32_t)recipe->algorithm, (int32_t)recipe->protocol, recipe->channels);
            assert_choice(on, ALLREDUCE, entry->min_bytes, expected);
            assert_choice(on, ALLREDUCE, entry->max_bytes, expected);
            planned += !is_left;
        }
        ck_assert(planned > 0 && planned < FC_LEN(entries));
        ck_assert_str_eq(warning, "");
    }
}

TEST(a_stored_table_of_format_1_is_read_and_holds_only_for_its_communicators_and_sizes)
{
    g_setenv("NCCL_TUNER_CONFIG_FILE", SAMPLE, TRUE);
    for (int32_t version = 2; version <= 6; version++) {
        Communicator *on = connect_to(version, 32, 4);
        assert_choice(on, ALLREDUCE, 1023, "nccl");
        assert_choice(on, ALLREDUCE, 1024, "tree ll 2");
        assert_choice(on, ALLREDUCE, 8 * FC_GIB, "nvlstree simple 16");
        assert_choice(on, ALLREDUCE, 8 * FC_GIB + 1, "nccl");
        assert_choice(on, ALLGATHER, 1024, "nccl");
        assert_choice(connect_to(version, 32, 32), ALLREDUCE, 1024, "nccl");
        assert_choice(connect_to(version, 16, 4), ALLREDUCE, 1024, "nccl");
        on->pipelined_calls = 2;
        assert_choice(on, ALLREDUCE, 1024, "nccl");
    }
}

TEST(a_pair_that_nccl_forbids_or_lacks_is_never_picked)
{
    use_table(read_file(SAMPLE));
    for (int32_t version = 2; version <= 6; version++) {
        Communicator *on = connect_to(version, 32, 4);
        assert_choice(on, ALLREDUCE, FC_MIB, version == 2 ? "nccl" : "ring ll128 8");
        assert_choice(on, ALLREDUCE, 32 * FC_MIB, "collnetchain simple 12");
        assert_choice(connect_to(version, 4, 4), ALLGATHER, 1024, version <= 3 ? "nccl" : "pat simple 1");
        on->forbidden =
            ~(FC_BIT(fc_algorithm_nccl_number(FC_RING)) | FC_BIT(fc_algorithm_nccl_number(FC_TREE)));
        assert_choice(on, ALLREDUCE, 32 * FC_MIB, "nccl");
        assert_choice(on, ALLREDUCE, FC_GIB, "nccl");
    }
    g_setenv("NCCL_ALGO", "Ring", TRUE);
    for (int32_t version = 2; version <= 6; version++) {
        Communicator *on = connect_to(version, 32, 4);
        on->forbidden = ~FC_BIT(fc_algorithm_nccl_number(FC_RING));
        assert_choice(on, ALLREDUCE, 1024, "nccl");
    }
}

static void assert_unused(const char *complaint)
{
    for (int32_t version = 2; version <= 6; version++) {
        assert_choice(connect_to(version, 32, 4), ALLREDUCE, 1024, "nccl");
        assert_mentions(warning, complaint);
    }
}

SLOW_TEST(a_missing_or_damaged_table_leaves_nccls_choice_and_says_why)
{
    static const char *const damages[][3] = {
        {"tuner 1", "tuner 2", "table.txt:1: the table has format 2"},
        {"fabricast-tuner 1\n", "", "table.txt:2: a table must start with"},
        {"ll128", "ll64", "table.txt:4: \"ll64\" is not one of NCCL's protocols"},
        {"ll128", "", "table.txt:4: a row must have 8 words"},
        {"ll128", "ll128 1", "table.txt:4: a row must have 8 words"},
        {"1048576", "1M", "table.txt:4: \"1M\" is not a whole number"},
        {"1048576", "-1", "table.txt:4: \"-1\" is not a whole number"},
        {"1048576", "99999999999999999999", "is not a whole number"},
        {"1048576", "1024", "table.txt:4: its sizes overlap those of line 3"},
        {"1048576", "9999999999", "table.txt:4: min-bytes is above max-bytes"},
        {" 12\n", " 65\n", "table.txt:5: the channels must be from 1 to 64"},
    };
    assert_unused("FABRICAST_TUNER_FILE names no table");
    use_table(NULL);
    assert_unused("table.txt: it cannot be read: No such file");
    const char *sample = read_file(SAMPLE);
    for (int32_t i = 0; i < FC_COUNT(damages); i++) {
        use_table(with_replaced(sample, damages[i][0], damages[i][1]));
        assert_unused(damages[i][2]);
    }
    for (int32_t bytes = 0; bytes < strstr(sample, "end\n") + 3 - sample; bytes++) {
        use_table(text_of("%.*s", bytes, sample));
        assert_unused("so NCCL's choices stand");
    }
    g_setenv("FABRICAST_TUNER_FILE", program_path(), TRUE);
    assert_unused("so NCCL's choices stand");
}

TEST(tables_saved_on_windows_and_joined_end_to_end_are_read)
{
    g_auto(GStrv) lines = g_strsplit(read_file(SAMPLE), "\n", -1);
    const char *windows = text_of("\xef\xbb\xbf%s", (const char *)keep(g_strjoinv("\r\n", lines), g_free));
    use_table(text_of("%s\xef\xbb\xbf"
                      "fabricast-tuner 1\r\nReduce\t32 4 0 9 Ring LL 3 # a note\r\nend",
                      windows));
    const Communicator *on = connect_to(6, 32, 4);
    assert_choice(on, ALLREDUCE, 1024, "tree ll 2");
    assert_choice(on, 1, 8, "ring ll 3");
}

TEST(a_plan_that_a_tuner_cannot_ask_for_is_not_exported)
{
    static const struct {
        FcRecipe recipe;
        const char *complaint;
    } cases[] = {
        {{.algorithm = FC_RING, .channels = 1, .order = FC_ORDER_PACKED}, "in another order"},
        {{.algorithm = FC_RING, .channels = 1, .chunk_bytes = 512}, "sets the chunk size"},
        {{.algorithm = FC_NVLS_TREE, .channels = 17}, "NCCL sets up only 16 for nvlstree"},
    };
    const FcJob *job = job_of("--node h100 --nodes 4");
    for (int32_t i = 0; i < FC_COUNT(cases); i++) {
        g_autoptr(GError) error = NULL;
        const FcPlanEntry entry = {.ranks = 32, .recipe = cases[i].recipe};
        g_autoptr(GArray) entries = g_array_append_vals(FC_ARRAY_OF(FcPlanEntry), &entry, 1);
        ck_assert_ptr_null(fc_export_tuner(planner_of(job, FC_ALLREDUCE), entries, &error));
        assert_mentions(error->message, cases[i].complaint);
        g_clear_error(&error);
        ck_assert_ptr_null(fc_export_tuner(planner_of(job, FC_ALLTOALL), entries, &error));
        assert_mentions(error->message, "asks no tuner about alltoall");
    }
}

TEST(the_plugin_needs_no_glib_and_shows_only_its_tables)
{
    ck_assert_ptr_null(strstr(shell_run("nm -Du %s", build_path(PLUGIN)).out, " g_"));
    ck_assert_str_eq(
        shell_run("nm -Dj --defined-only %s | grep -v ^_ | LC_ALL=C sort | xargs", build_path(PLUGIN)).out,
        "fc_tuner_counts ncclTunerPlugin_v2 ncclTunerPlugin_v3 ncclTunerPlugin_v4 "
        "ncclTunerPlugin_v5 ncclTunerPlugin_v6\n");
}
