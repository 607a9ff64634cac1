/* A context reads each input once, and can be cancelled while it does. */
#include <sys/inotify.h>
#include <unistd.h>

#include "base/parallel.h"
#include "models/profile.h"
#include "models/quote/quote.h"
#include "tests/traces/kineto_support.h"
#include "traces/llm/config.h"
#include "traces/scale.h"

static FcContext *new_context(void)
{
    return keep(fc_context_new(), (GDestroyNotify)fc_context_free);
}

/* Closes are watched too, since the kernel merges equal events that follow each other. */
static int watch_opens(const char *path)
{
    const int watch = inotify_init1(IN_NONBLOCK);
    ck_assert(watch >= 0 && inotify_add_watch(watch, path, IN_OPEN | IN_CLOSE) >= 0);
    return watch;
}

static int32_t count_opens(int watch)
{
    int32_t opens = 0;
    for (struct inotify_event event; read(watch, &event, sizeof event) > 0;)
        opens += (event.mask & IN_OPEN) != 0;
    close(watch);
    return opens;
}

static const char *profiler_trace(void)
{
    return launched("ncclDevKernel", 1, 0, 7, 10, 20, call_args("allreduce", 1024, "0", "[0, 1]"));
}

/* One of each format that can leave its number of ranks to the job. */
static const char *unsized_trace(int32_t index)
{
    /* One node, a barrier. */
    static const char chakra[] = "\x22\x18\x07\x52\x0d\x0a\x09"
                                 "comm_size\x48\x08\x52\x0d\x0a\x09"
                                 "comm_type\x48\x09\x08\x01";
    const char *const texts[] = {
        "fabricast workload 1\nprogram\nallreduce 1M\n",
        "DATA\n1\nlayer -1 10 NONE 0 10 NONE 0 10 ALLREDUCE 1024 0\n",
        "comm_type,comm_group,comm_group_size,msg_size\nall_reduce,tp_group,2,1024\n",
        with_replaced(trace_text(0, 2, profiler_trace()), "world_size", "unknown"),
        chakra,
    };
    return index < FC_COUNT(texts) ? scratch_file(text_of("trace-%c", 'a' + index), texts[index]) : NULL;
}

typedef struct {
    const char *path;
    int32_t rank_counts[8];
} Jobs;

static void read_for_job(int32_t index, void *context)
{
    Jobs *jobs = context;
    g_autoptr(FcWarnings) warnings = fc_warnings_new();
    g_autoptr(FcWorkload) workload =
        fc_trace_read(jobs->path, &(FcTraceOptions){2 << index / 2}, warnings, NULL);
    jobs->rank_counts[index] = workload ? workload->rank_count : 0;
}

TEST(a_trace_is_opened_once_for_jobs_of_several_sizes_on_several_threads)
{
    g_auto(FcContextScope) scope = fc_context_enter(new_context());
    Jobs jobs;
    for (int32_t format = 0; (jobs.path = unsized_trace(format)); format++) {
        const int watch = watch_opens(jobs.path);
        fc_parallel_for(FC_COUNT(jobs.rank_counts), 4, read_for_job, &jobs);
        ck_assert_int_eq(count_opens(watch), 1);
        for (int32_t i = 0; i < FC_COUNT(jobs.rank_counts); i++)
            ck_assert_msg(jobs.rank_counts[i] == 2 << i / 2, "%s: %d", jobs.path, jobs.rank_counts[i]);
    }
}

TEST(every_reader_of_a_trace_gets_its_warnings)
{
    g_auto(FcContextScope) scope = fc_context_enter(new_context());
    const char *folder = write_rank(0, 2, profiler_trace());
    scratch_file("notes.txt", "nothing");
    const char *said = read_workload(folder, 2).said;
    assert_mentions(said, "holds 1 of 2 ranks");
    assert_mentions(said, "notes.txt: not a trace");
    ck_assert_str_eq(read_workload(folder, 4).said, said);
}

TEST(workloads_of_one_trace_share_their_operations_until_one_is_scaled)
{
    g_auto(FcContextScope) scope = fc_context_enter(new_context());
    const char *path = scratch_file("step", "fabricast workload 1\nranks 2\nprogram\ncompute 1s\n");
    g_autoptr(FcWarnings) warnings = fc_warnings_new();
    g_autoptr(FcWorkload) scaled = fc_trace_read(path, &(FcTraceOptions){2}, warnings, NULL);
    const FcWorkload *other = read_workload(path, 4).workload;
    ck_assert_ptr_eq(fc_workload_program(scaled, 0)->ops, fc_workload_program(other, 0)->ops);
    g_autoptr(FcModel) model = fc_model_new(NULL, NULL);
    scaled->recorded_gpu = "A100";
    fc_workload_scale_compute(scaled, model, fc_model_find(model, FC_PART_GPU, "h100"), warnings);
    ck_assert(fc_program_op(fc_workload_program(scaled, 0), 0)->duration_s < 1);
    ck_assert_str_eq(program_text(other, 0), "compute 1e+06us");
    ck_assert_str_eq(program_text(read_workload(path, 2).workload, 0), "compute 1e+06us");
}

TEST(a_config_a_quote_and_a_profile_are_each_opened_once)
{
    g_auto(FcContextScope) scope = fc_context_enter(new_context());
    const char *paths[] = {
        scratch_file(
            "config.json",
            "{\"model_type\": \"gpt2\", \"n_layer\": 2, \"n_embd\": 64, \"n_head\": 4, \"vocab_size\": 100}"),
        scratch_file("quote.csv", "part,price\nqm9700,30000\n"),
        scratch_file("site.ini", "format = 1\n[net ib]\nlatency_us = 2\n"),
    };
    const int watches[] = {watch_opens(paths[0]), watch_opens(paths[1]), watch_opens(paths[2])};
    g_autoptr(FcWarnings) warnings = fc_warnings_new();
    for (int32_t i = 0; i < 3; i++) {
        FcCost cost = {0};
        g_autoptr(FcSettings) parameters = fc_settings_new();
        const FcLlm *llm = fc_llm_open(&(FcSetting){"model", (char *)paths[0], FC_OPTION}, warnings, NULL);
        ck_assert(llm && FC_LEN(llm->layers) == 2);
        ck_assert(fc_quote_apply(paths[1], 0, FC_NAMES("qm9700"), (FcCost *const[]){&cost}, warnings, NULL) &&
                  cost.low_usd == 30000);
        ck_assert(fc_profile_load(paths[2], parameters, NULL) && FC_LEN(parameters) == 1);
    }
    for (int32_t i = 0; i < FC_COUNT(watches); i++)
        ck_assert_int_eq(count_opens(watches[i]), 1);
}

TEST(a_cancelled_context_reads_no_trace)
{
    const char *path = NULL;
    for (int32_t format = 0; (path = unsized_trace(format)); format++) {
        FcContext *context = new_context();
        g_auto(FcContextScope) scope = fc_context_enter(context);
        /* Every other format is cancelled only after its files were parsed. */
        if (format % 2 == 1)
            read_workload(path, 2);
        atomic_store(&context->is_cancelled, true);
        g_autoptr(FcWarnings) warnings = fc_warnings_new();
        g_autoptr(GError) error = NULL;
        ck_assert(!fc_trace_read(path, &(FcTraceOptions){4}, warnings, &error));
        ck_assert(g_error_matches(error, FC_ERROR, FC_ERROR_CANCELLED));
    }
}
