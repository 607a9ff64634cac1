#include "exec/rank.h"

#include "base/random.h"
#include "exec/inputs.h"
#include "exec/launch/collector.h"
#include "exec/rank_resources.h"
#include "exec/rank_setup.h"

enum {
    WINDOW_BYTES = 1 << 20
};

typedef struct {
    FcRunner *runner;
    char *buffers[2]; /* the input and the output, on the device */
    char *window;     /* a host buffer through which they are filled and checked */
    char *input;      /* of the current calls; in place, both lie in the larger buffer */
    char *output;
    int64_t calls;
} Bench;

static int64_t bytes_of(const Bench *bench, FcBuffer buffer)
{
    return fc_case_buffer_bytes(bench->runner->test_case, buffer);
}

static void choose_place(Bench *bench, FcPlace place)
{
    const int64_t own_block =
        bench->runner->rank * fc_schedule_whole_block_bytes(&bench->runner->test_case->schedule);
    const int64_t excess = bytes_of(bench, FC_BUFFER_OUTPUT) - bytes_of(bench, FC_BUFFER_INPUT);
    bench->input = bench->buffers[FC_BUFFER_INPUT];
    bench->output = bench->buffers[FC_BUFFER_OUTPUT];
    if (place == FC_IN_PLACE && excess < 0)
        bench->output = bench->input + own_block;
    else if (place == FC_IN_PLACE)
        bench->input = bench->output + (excess > 0 ? own_block : 0);
}

static bool copy_window(const Bench *bench, void *to, const void *from, int64_t bytes, GError **error)
{
    FcRunner *runner = bench->runner;
    fc_bootstrap_note_progress(runner->bootstrap);
    return fc_bootstrap_check_not_aborted(runner->bootstrap, error) &&
           runner->device->copy(runner, to, from, bytes, error);
}

/* The output is poisoned first, so that an element that is never written counts as wrong. */
static bool fill(const Bench *bench, const FcInputs *inputs, GError **error)
{
    memset(bench->window, FC_POISON, (size_t)MIN(WINDOW_BYTES, bytes_of(bench, FC_BUFFER_OUTPUT)));
    for (int64_t at = 0, end = bytes_of(bench, FC_BUFFER_OUTPUT); at < end; at += WINDOW_BYTES)
        if (!copy_window(bench, bench->output + at, bench->window, MIN(WINDOW_BYTES, end - at), error))
            return false;
    for (int64_t at = 0, end = bytes_of(bench, FC_BUFFER_INPUT); at < end; at += WINDOW_BYTES) {
        const FcRange range = {at, MIN(WINDOW_BYTES, end - at)};
        fc_inputs_fill(inputs, range, bench->window);
        if (!copy_window(bench, bench->input + at, bench->window, range.bytes, error))
            return false;
    }
    return fc_bootstrap_barrier(bench->runner->bootstrap, error);
}

static bool count_wrong(const Bench *bench, FcInputs *inputs, int64_t *wrong, GError **error)
{
    for (int64_t at = 0, end = bytes_of(bench, FC_BUFFER_OUTPUT); at < end; at += WINDOW_BYTES) {
        const FcRange range = {at, MIN(WINDOW_BYTES, end - at)};
        if (!copy_window(bench, bench->window, bench->output + at, range.bytes, error))
            return false;
        *wrong += fc_inputs_count_wrong(inputs, range, bench->window);
    }
    return true;
}

static bool call(Bench *bench, int32_t calls, GError **error)
{
    FcRunner *runner = bench->runner;
    fc_bootstrap_note_state(runner->bootstrap, "is in the collective", FC_NONE);
    bench->calls += calls;
    return calls == 0 || runner->device->call(runner, bench->input, bench->output, calls, error);
}

/* Each check has inputs of its own, so that stale data in a FIFO cannot look correct. */
static FcInputs *inputs_for(const Bench *bench, FcPlace place, int32_t round)
{
    const FcRunner *runner = bench->runner;
    const uint64_t seed =
        fc_mix((uint64_t)(runner->test_case - runner->config->cases), (uint64_t)round << 1 | place);
    return fc_inputs_new(runner->test_case, runner->rank, seed);
}

/* The clock starts as the warm-up ends, so it sees calls that follow each other as they do in the model. */
static bool measure(Bench *bench, FcPlace place, FcRankTimes *times, GError **error)
{
    const FcRunConfig *config = bench->runner->config;
    choose_place(bench, place);
    g_autoptr(FcInputs) timed = inputs_for(bench, place, 0);
    if (!fill(bench, timed, error) || !call(bench, config->warm_up_calls, error))
        return false;
    const double start_s = fc_now_s();
    if (!call(bench, config->timed_calls, error))
        return false;
    times->time_s[place] = (fc_now_s() - start_s) / config->timed_calls;
    /* Filling and checking would take cores and memory bandwidth from ranks that are still timing. */
    if (!fc_bootstrap_barrier(bench->runner->bootstrap, error))
        return false;
    for (int32_t round = 1; round <= config->checked_calls; round++) {
        g_autoptr(FcInputs) checked = inputs_for(bench, place, round);
        if (!fill(bench, checked, error) || !call(bench, 1, error) ||
            !count_wrong(bench, checked, &times->wrong[place], error))
            return false;
    }
    return true;
}

static void report_traffic(const Bench *bench)
{
    const FcRunner *runner = bench->runner;
    const FcLoweredProgram *lowered = runner->resources->lowered;
    g_autofree int64_t *sent_bytes = FC_NEW(int64_t, runner->config->job->rank_count + 1);
    for (int32_t i = 0; i < FC_LEN(lowered->parts[FC_PART_ENDS]); i++) {
        const FcFifoEnd *end = &FC_ITEMS(lowered->parts[FC_PART_ENDS], FcFifoEnd)[i];
        if (end->peer != FC_UNCOUNTED_PEER)
            sent_bytes[end->peer + 1] += end->sent_bytes;
    }
    g_autoptr(GArray) traffic = FC_ARRAY_OF(FcPeerTraffic);
    for (int32_t peer = FC_SWITCH; peer < runner->config->job->rank_count; peer++) {
        const FcPeerTraffic entry = {runner->rank, peer, sent_bytes[peer + 1] / MAX(bench->calls, 1),
                                     lowered->footprint_bytes[peer + 1]};
        if (entry.sent_bytes > 0 || entry.footprint_bytes > 0)
            g_array_append_val(traffic, entry);
    }
    fc_bootstrap_report(runner->bootstrap, FC_FRAME_TRAFFIC, traffic->data,
                        traffic->len * sizeof(FcPeerTraffic));
}

static bool run_case(Bench *bench, GError **error)
{
    FcRunner *runner = bench->runner;
    const FcDeviceOps *device = runner->device;
    if (!device->prepare(runner, error))
        return false;
    for (FcBuffer buffer = FC_BUFFER_INPUT; buffer <= FC_BUFFER_OUTPUT; buffer++)
        if (!(bench->buffers[buffer] = device->allocate(runner, bytes_of(bench, buffer), error)))
            return false;
    FcRankTimes times = {.is_emulated = runner->resources && runner->resources->lowered->is_emulated};
    for (FcPlace place = 0; (int32_t)place < fc_case_places(runner->test_case); place++)
        if (!measure(bench, place, &times, error))
            return false;
    if (!fc_bootstrap_barrier(runner->bootstrap, error) ||
        (device->conclude && !device->conclude(runner, error)))
        return false;
    if (runner->config->wants_traffic && runner->resources)
        report_traffic(bench);
    fc_bootstrap_report(runner->bootstrap, FC_FRAME_TIMES, &times, sizeof times);
    return true;
}

/* A size that cannot fit is refused at once, and not after the smaller sizes have run. */
static bool check_largest_case(const FcRunner *runner, GError **error)
{
    for (int32_t i = 0; i < runner->config->case_count && runner->info.device == FC_RUN_ON_HOST; i++) {
        const FcCase *test_case = &runner->config->cases[i];
        if (!fc_runner_check_memory(runner,
                                    fc_case_buffer_bytes(test_case, FC_BUFFER_INPUT) +
                                        fc_case_buffer_bytes(test_case, FC_BUFFER_OUTPUT),
                                    error))
            return false;
    }
    return true;
}

void fc_rank_run(FcBootstrap *bootstrap)
{
    FcRunner runner;
    g_autoptr(GError) failure = NULL;
    g_autofree char *window = g_malloc(WINDOW_BYTES);
    if (fc_runner_open(&runner, bootstrap, &failure) && check_largest_case(&runner, &failure))
        fc_bootstrap_report(bootstrap, FC_FRAME_PEER_INFO, &runner.info, sizeof runner.info);
    else
        fc_bootstrap_abort(bootstrap, failure);
    for (int32_t i = 0; i < bootstrap->config->case_count && !failure; i++) {
        Bench bench = {.runner = &runner, .window = window};
        runner.test_case = &bootstrap->config->cases[i];
        if (!run_case(&bench, &failure))
            fc_bootstrap_abort(bootstrap, failure);
        runner.device->finish(&runner);
        runner.device->release(&runner, bench.buffers[FC_BUFFER_INPUT]);
        runner.device->release(&runner, bench.buffers[FC_BUFFER_OUTPUT]);
    }
    fc_runner_close(&runner);
}
