/* libfabricast, as a host program uses it. */
#include <fcntl.h>
#include <malloc.h>
#include <sys/stat.h>
#include <unistd.h>

#include "include/fabricast.h"
#include "tests/support.h"

#define SMALL_STEP "--node h100 --nodes 2 --model llama3-8b --seq 512 --zero 1 --tp 2 --global-batch 16"
#define LOG "docs/examples/all_reduce.log --node h100"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FabricastQuery, fabricast_query_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FabricastResult, fabricast_result_free)

/* One of each kind of question, and of each kind of failure. */
static const char *const questions[] = {
    "sim --node h100 --nodes 4 --sizes 1M,1G --explain",
    "sim --node h100 --nodes 2 --sizes 4M --engine step",
    "sim --node h100 --nodes 4 --sizes 1G --split 8",
    "sim --node h100 --nodes 2 --acceptance",
    "plan --node h100 --nodes 4 --sizes 1M,1G --fault nic-slow:node=3,gbps=100",
    "verify tests/data/plan-format-1.xml",
    "topo nvl72",
    "replay " SMALL_STEP,
    "replay --node h100 --model llama3-8b --seq 512 --zero 1 --global-batch 8 --layouts --pp 2 --cp 1 --vp 1 "
    "--micro-batch 1",
    "parts superpod-256",
    "compare " SMALL_STEP " --vary nics=4,8 --failures 1 --tries 1",
    "size --node h100 --nodes 8 --switch qm9700 --planes 1 --pod-taper 1 --sizes 1G",
    "validate " LOG,
    "calibrate " LOG,
    "diagnose docs/examples/nccl-debug.log " LOG,
    "sim tests/data/misspelt.xml",
    "sim --nodse 4",
    "simulate",
};

/* Keeps nothing, so any thread may call it. */
static FabricastQuery *query_of(const char *line)
{
    g_auto(GStrv) words = NULL;
    ck_assert(g_shell_parse_argv(line, NULL, &words, NULL));
    FabricastQuery *query = fabricast_query_new(words[0]);
    fabricast_query_parse(query, (const char *const *)words + 1);
    return query;
}

static FabricastResult *result_of(const char *line)
{
    g_autoptr(FabricastQuery) query = query_of(line);
    return fabricast_ask(query);
}

/* All that a result says. */
static char *whole_of(const FabricastResult *result)
{
    const FabricastMessage *error = fabricast_result_error(result);
    return g_strconcat(fabricast_result_text(result), fabricast_result_json(result),
                       fabricast_result_csv(result), error ? error->text : "", NULL);
}

static char *whole_answer(const char *line)
{
    g_autoptr(FabricastResult) result = result_of(line);
    return whole_of(result);
}

SLOW_TEST(one_result_holds_what_the_program_prints_in_each_format)
{
    for (int32_t i = 0; i < FC_COUNT(questions); i++) {
        g_autoptr(FabricastResult) result = result_of(questions[i]);
        const ShellRun run = shell_run("fabricast %s", questions[i]);
        ck_assert_int_eq(fabricast_result_status(result), run.status);
        ck_assert_msg(strcmp(fabricast_result_text(result), run.out) == 0, "%s", questions[i]);
        ck_assert_msg(
            strcmp(fabricast_result_json(result), shell_run("fabricast %s --json", questions[i]).out) == 0,
            "%s --json", questions[i]);
        ck_assert_msg(strcmp(fabricast_result_csv(result), shell_run("fabricast %s --csv", questions[i]).out) ==
                          0,
                      "%s --csv", questions[i]);
    }
}

TEST(a_prediction_has_the_closed_form_of_a_ring)
{
    g_autoptr(FabricastQuery) query = fabricast_query_new("sim");
    const char *const options[][2] = {
        {"node", "h100"}, {"profile", "ideal"}, {"algo", "ring"}, {"proto", "simple"}, {"sizes", "1G,16G"}};
    for (int32_t i = 0; i < FC_COUNT(options); i++)
        ck_assert(fabricast_query_set(query, options[i][0], options[i][1]));
    g_autoptr(FabricastResult) result = fabricast_ask(query);
    const FabricastPrediction *large = fabricast_result_prediction(result, 1);
    ck_assert_int_eq(large->bytes, 16 * FC_GIB);
    assert_near(large->time_s, 2 * 7.0 / 8 * 16 * FC_GIB / 450e9, 0.01);
    assert_near(large->busbw_bytes_per_s, 450e9, 0.01);
    assert_near(large->algbw_bytes_per_s * large->time_s, 16.0 * FC_GIB, 1e-12);
    ck_assert_str_eq(large->algorithm, "ring");
    ck_assert_ptr_null(fabricast_result_prediction(result, 2));
    ck_assert_ptr_null(fabricast_result_step(result, 0));
    ck_assert_ptr_null(fabricast_result_error(result));
}

TEST(the_structs_of_plans_steps_and_designs_agree_with_their_json)
{
    const char *line = "plan --node h100 --nodes 4 --sizes 1M";
    g_autoptr(FabricastResult) planned = result_of(line);
    assert_near(fabricast_result_prediction(planned, 0)->time_s,
                number(answer("%s", line), "results.0.time_us") * FC_US, 1e-12);

    g_autoptr(FabricastResult) replayed = result_of("replay " SMALL_STEP);
    const FabricastStep *step = fabricast_result_step(replayed, 0);
    json_t *fields = answer("replay " SMALL_STEP);
    assert_near(step->compute_s + step->exposed_comm_s + step->bubble_s + step->idle_s,
                number(fields, "step_s"), 1e-9);
    assert_near(step->tokens_per_s, 16 * 512 / step->step_s, 1e-12);
    ck_assert(step->fits && step->ranks == 16 && step->low_s == number(fields, "low_s") &&
              step->memory_bytes == number(fields, "memory_bytes"));

    line =
        "compare --node h100 --nodes 8 --model llama3-70b --seq 512 --zero 1 --global-batch 64 --vary tp=1,8";
    g_autoptr(FabricastResult) compared = result_of(line);
    fields = answer("%s", line);
    for (size_t i = 0; i < 2; i++) {
        const FabricastDesign *design = fabricast_result_design(compared, i);
        ck_assert_str_eq(design->name, i == 0 ? "tp=1" : "tp=8");
        ck_assert(design->fits == (i == 1) && design->is_recommended == (i == 1));
        ck_assert(design->time_s == number(fields, text_of("designs.%zu.time_s", i)));
        ck_assert(design->fabric_high_usd == number(fields, text_of("designs.%zu.cost_usd.high", i)));
    }
}

TEST(an_error_names_its_file_line_and_option_and_leaves_no_answer)
{
    const char *path = scratch_file(
        "pod.xml",
        "<cluster format=\"3\">\n<nodes node=\"h100\" count=\"4\"/>\n<fabric taper=\"thin\"/>\n</cluster>\n");
    g_autoptr(FabricastResult) result = result_of(text_of("sim %s", path));
    const FabricastMessage *error = fabricast_result_error(result);
    ck_assert_int_eq(fabricast_result_status(result), FABRICAST_BAD_INPUT);
    ck_assert_str_eq(error->file, path);
    ck_assert_int_eq(error->line, 3);
    ck_assert_str_eq(error->option, "taper");
    ck_assert_str_eq(text_of("fabricast: %s\n", error->text), shell_run("fabricast sim %s", path).err);

    g_autoptr(FabricastResult) unwritten = result_of("sim --node h100 --sizes 1M --plot /nowhere/plot.svg");
    ck_assert_int_eq(fabricast_result_status(unwritten), FABRICAST_RUN_FAILED);
    ck_assert(!*fabricast_result_text(unwritten) && !*fabricast_result_json(unwritten) &&
              !*fabricast_result_csv(unwritten));
    ck_assert_ptr_null(fabricast_result_prediction(unwritten, 0));
}

TEST(a_query_keeps_its_first_mistake)
{
    g_autoptr(FabricastQuery) query = fabricast_query_new("sim");
    ck_assert(!fabricast_query_set(query, "tapre", "4"));
    ck_assert(!fabricast_query_set(query, "node", "h100"));
    for (int32_t i = 0; i < 2; i++) {
        g_autoptr(FabricastResult) result = fabricast_ask(query);
        ck_assert_str_eq(fabricast_result_error(result)->option, "tapre");
        assert_mentions(fabricast_result_error(result)->text, "did you mean --taper?");
    }
}

TEST(a_null_string_counts_as_an_empty_one)
{
    g_autoptr(FabricastQuery) query = fabricast_query_new("sim");
    ck_assert(fabricast_query_parse(query, NULL));
    ck_assert_ptr_null(fabricast_query_get(query, NULL));
    ck_assert_ptr_null(fabricast_command_named(NULL));
    ck_assert(!fabricast_query_set(query, NULL, NULL));
    g_autoptr(FabricastResult) result = fabricast_ask(query);
    ck_assert_int_eq(fabricast_result_status(result), FABRICAST_BAD_INPUT);
}

TEST(a_query_that_is_asked_again_reads_its_files_and_flags_anew)
{
    static const char cluster[] =
        "<cluster format=\"3\"><nodes node=\"h100\" count=\"%d\"/><fabric sharp=\"true\"/></cluster>";
    g_autoptr(FabricastQuery) query = fabricast_query_new("sim");
    fabricast_query_add_operand(query, scratch_file("pod.xml", text_of(cluster, 2)));
    fabricast_query_set(query, "explain", NULL);
    g_autoptr(FabricastResult) first = fabricast_ask(query);
    scratch_file("pod.xml", text_of(cluster, 4));
    fabricast_query_set(query, "explain", "false");
    fabricast_query_set(query, "sharp", "false");
    g_autoptr(FabricastResult) second = fabricast_ask(query);
    assert_mentions(fabricast_result_text(first),
                    "16 ranks on 2 nodes of pod.xml (h100, ib, adaptive routing, SHARP)");
    assert_mentions(fabricast_result_text(first), "Busiest links");
    assert_mentions(fabricast_result_text(second),
                    "32 ranks on 4 nodes of pod.xml (h100, ib, adaptive routing)");
    ck_assert(!strstr(fabricast_result_text(second), "Busiest links"));
}

TEST(parsing_leaves_the_hosts_getopt_alone)
{
    optind = 3;
    optarg = NULL;
    g_autoptr(FabricastQuery) query = query_of("sim -b8 -e 1K --nodes=2");
    ck_assert_str_eq(fabricast_query_get(query, "minbytes"), "8");
    ck_assert(optind == 3 && !optarg);
}

SLOW_TEST(the_library_prints_nothing)
{
    const char *path = scratch_file("printed", "");
    const int file = open(path, O_WRONLY);
    const int kept[] = {dup(STDOUT_FILENO), dup(STDERR_FILENO)};
    ck_assert(dup2(file, STDOUT_FILENO) >= 0 && dup2(file, STDERR_FILENO) >= 0);
    for (int32_t i = 0; i < FC_COUNT(questions); i++)
        g_free(whole_answer(questions[i]));
    g_free(whole_answer("topo tests/data/unclosed.xml"));
    ck_assert(fflush(NULL) == 0 && dup2(kept[0], STDOUT_FILENO) >= 0 && dup2(kept[1], STDERR_FILENO) >= 0);
    ck_assert_str_eq(read_file(path), "");
}

static gpointer answer_on_thread(gpointer line)
{
    return whole_answer(line);
}

/* The threads come first, so that they also race to set up whatever is built once. */
SLOW_TEST(queries_on_many_threads_at_once_give_their_own_answers)
{
    GThread *threads[2 * G_N_ELEMENTS(questions)];
    for (int32_t i = 0; i < FC_COUNT(threads); i++)
        threads[i] = g_thread_new(NULL, answer_on_thread, (gpointer)questions[i / 2]);
    for (int32_t i = 0; i < FC_COUNT(threads); i++) {
        g_autofree char *beside_others = g_thread_join(threads[i]);
        g_autofree char *alone = whole_answer(questions[i / 2]);
        ck_assert_msg(strcmp(beside_others, alone) == 0, "%s", questions[i / 2]);
    }
}

static gpointer ask_on_thread(gpointer query)
{
    return fabricast_ask(query);
}

/* Were it not cancelled, the test would run out of time. */
TEST(a_long_query_shows_its_own_progress_and_can_be_cancelled)
{
    const char *page = scratch_file("page.html", NULL);
    g_autoptr(FabricastQuery) idle = fabricast_query_new("sim");
    g_autoptr(FabricastQuery) query = query_of(
        text_of("compare roce-pods-4096 --collective alltoall --vary qps=1,4 --seeds 1000 --report %s", page));
    GThread *thread = g_thread_new(NULL, ask_on_thread, query);
    char progress[200] = "";
    while (!strstr(progress, "simulating designs: 0%; ")) {
        g_usleep(1000);
        fabricast_query_progress(query, progress, sizeof progress);
    }
    fabricast_query_progress(idle, progress, sizeof progress);
    ck_assert_str_eq(progress, "");
    fabricast_query_cancel(query);
    g_autoptr(FabricastResult) result = g_thread_join(thread);
    ck_assert_int_eq(fabricast_result_status(result), FABRICAST_CANCELLED);
    ck_assert(!*fabricast_result_text(result) && !g_file_test(page, G_FILE_TEST_EXISTS));
}

SLOW_TEST(a_query_that_is_cancelled_at_any_moment_gives_its_whole_answer_or_none)
{
    FcRandom random = {.seed = 1};
    int32_t cancelled = 0;
    for (int32_t i = 0; i < FC_COUNT(questions); i++) {
        const int64_t start_us = g_get_monotonic_time();
        g_autofree char *whole = whole_answer(questions[i]);
        const int32_t span_us = (int32_t)(g_get_monotonic_time() - start_us) + 1;
        for (int32_t round = 0; round < SWEPT(6); round++) {
            g_autoptr(FabricastQuery) query = query_of(questions[i]);
            GThread *thread = g_thread_new(NULL, ask_on_thread, query);
            g_usleep((gulong)fc_random_below(&random, span_us));
            fabricast_query_cancel(query);
            g_autoptr(FabricastResult) result = g_thread_join(thread);
            g_autofree char *got = whole_of(result);
            const bool is_cancelled = fabricast_result_status(result) == FABRICAST_CANCELLED;
            ck_assert_msg(strcmp(got, is_cancelled ? "cancelled" : whole) == 0, "%s", questions[i]);
            cancelled += is_cancelled;
        }
    }
    ck_assert_int_gt(cancelled, 0);
}

#ifdef __SANITIZE_ADDRESS__
size_t __sanitizer_get_current_allocated_bytes(void);
#define allocated_bytes() ((int64_t)__sanitizer_get_current_allocated_bytes())
#else
#define allocated_bytes() ((int64_t)(mallinfo2().uordblks + mallinfo2().hblkhd))
#endif

/* Each call has names of its own, as memory that stays reachable would grow with those. */
static void ask_numbered(int32_t number)
{
    g_autofree char *line =
        number % 4 == 0   ? g_strdup_printf("sim missing-%d.xml", number)
        : number % 4 == 1 ? g_strdup_printf("parts --node h100 --nodes 2 --names 'rack%d-[1-2]'", number)
        : number % 4 == 2
            ? g_strdup_printf("compare --design '--node h100 --seed %d' --sizes 1M --threads 1", number)
            : g_strdup_printf("sim --node h100 --nodes 2 --sizes %d --threads 1", number);
    g_free(whole_answer(line));
}

static gpointer ask_a_thousand(gpointer first)
{
    for (int32_t i = 0; i < 1000; i++)
        ask_numbered(GPOINTER_TO_INT(first) + i);
    return NULL;
}

/* The first round builds what is built once. Each round has a thread of its own, since malloc counts a thread's
 * cache of free blocks as allocated until it ends. A block that each call of one kind leaked would add 8,000
 * bytes. */
TEST(a_thousand_calls_leak_nothing)
{
    g_thread_join(g_thread_new(NULL, ask_a_thousand, GINT_TO_POINTER(1000)));
    const int64_t before = allocated_bytes();
    g_thread_join(g_thread_new(NULL, ask_a_thousand, GINT_TO_POINTER(2000)));
    ck_assert_int_lt(allocated_bytes() - before, 4000);
}

typedef struct {
    const char *path;
    const char *text;
} Feed;

static gpointer feed_once(gpointer data)
{
    const Feed *feed = data;
    const int pipe = open(feed->path, O_WRONLY);
    const bool ok = write(pipe, feed->text, strlen(feed->text)) > 0;
    close(pipe);
    return GINT_TO_POINTER(ok);
}

/* A second reader of a pipe would wait for ever. */
TEST(a_comparison_reads_each_of_its_inputs_once)
{
    const Feed feeds[] = {
        {scratch_file("pod.xml", NULL), "<cluster format=\"3\"><nodes node=\"h100\" count=\"4\"/><fabric "
                                        "radix=\"4\" net=\"roce\"/></cluster>"},
        {scratch_file("site.ini", NULL), read_file("tests/data/profile-format-1.ini")},
        {scratch_file("quote.csv", NULL), "part,price\ncx7,900\n"},
        {scratch_file("config.json", NULL),
         "{\"model_type\": \"llama\", \"hidden_size\": 1024, \"intermediate_size\": 4096, "
         "\"num_hidden_layers\": 4, "
         "\"num_attention_heads\": 8, \"vocab_size\": 32000, \"max_position_embeddings\": 512}"},
    };
    GThread *threads[G_N_ELEMENTS(feeds)];
    for (int32_t i = 0; i < FC_COUNT(feeds); i++) {
        ck_assert_int_eq(mkfifo(feeds[i].path, 0600), 0);
        threads[i] = g_thread_new(NULL, feed_once, (gpointer)&feeds[i]);
    }
    g_autoptr(FabricastResult) result =
        result_of(text_of("compare %s --profile %s --prices %s --model %s --vary qps=1,2,4 --seeds 2",
                          feeds[0].path, feeds[1].path, feeds[2].path, feeds[3].path));
    ck_assert_msg(!fabricast_result_error(result), "%s",
                  fabricast_result_error(result) ? fabricast_result_error(result)->text : "");
    ck_assert_ptr_nonnull(fabricast_result_design(result, 2));
    for (int32_t i = 0; i < FC_COUNT(feeds); i++)
        ck_assert(g_thread_join(threads[i]));
}
