/* The host as a device. One thread runs the tasks of all the rank's thread blocks, and drives the transport
 * between their steps. */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/units.h"
#include "exec/host/reduce.h"
#include "exec/rank_resources.h"

enum {
    TILE_BYTES = 8192, /* stays in the first-level cache */
    PAGE_BYTES = 4096,
    HUGE_PAGE_BYTES = 2 << 20,
};

static bool open_device(FcRunner *runner, G_GNUC_UNUSED GError **error)
{
    g_strlcpy(runner->info.gpu_name, "host", sizeof runner->info.gpu_name);
    return true;
}

static char *allocate(G_GNUC_UNUSED FcRunner *runner, int64_t bytes, GError **error)
{
    const bool is_large = bytes >= HUGE_PAGE_BYTES;
    void *memory = memalign(is_large ? HUGE_PAGE_BYTES : PAGE_BYTES, (size_t)MAX(bytes, 1));
    if (!memory)
        fc_fail_run(error,
                    "too little memory for a buffer of %s; lower the largest size (-e), or raise `ulimit -v`",
                    fc_format_bytes(bytes).text);
    else if (is_large)
        (void)madvise(memory, (size_t)bytes, MADV_HUGEPAGE);
    return memory;
}

static void release(G_GNUC_UNUSED FcRunner *runner, char *memory)
{
    free(memory);
}

static bool copy(G_GNUC_UNUSED FcRunner *runner, void *to, const void *from, int64_t bytes,
                 G_GNUC_UNUSED GError **error)
{
    memcpy(to, from, (size_t)bytes);
    return true;
}

static bool prepare(FcRunner *runner, GError **error)
{
    return fc_resources_open(runner, error) && fc_resources_connect(runner, error);
}

/* In place, a target may be one of the sources, so no target is written until the last source is read. */
static void make_move(const FcDeviceProgram *program, const FcMove *move)
{
    _Alignas(64) char partial[TILE_BYTES];
    const FcRef *sources = &program->refs[move->first_ref];
    const FcRef *targets = sources + move->source_count;
    const int64_t tile_bytes = move->source_count <= 2 && move->target_count == 1 ? move->bytes : TILE_BYTES;
    for (int64_t at = 0; at < move->bytes; at += tile_bytes) {
        const int64_t bytes = MIN(tile_bytes, move->bytes - at);
        const char *value = fc_ref_address(program, sources) + at;
        for (int32_t i = 1; i < move->source_count; i++) {
            char *result = i + 1 < move->source_count ? partial : fc_ref_address(program, targets) + at;
            fc_reduce(program->element, program->operation, result, value,
                      fc_ref_address(program, &sources[i]) + at, bytes);
            value = result;
        }
        for (int32_t i = 0; i < move->target_count; i++) {
            char *target = fc_ref_address(program, &targets[i]) + at;
            if (target != value)
                memcpy(target, value, (size_t)bytes);
        }
    }
}

static void do_step(const FcDeviceProgram *program, FcTask *task)
{
    const FcTaskStep *step = &program->steps[task->first_step + task->next++];
    FcFifoEnd *ends = &program->ends[task->first_end];
    for (int32_t i = 0; i < step->move_count; i++)
        make_move(program, &program->moves[step->first_move + i]);
    for (int32_t i = step->receives ? 0 : task->in_count;
         i < task->in_count + (step->sends ? task->out_count : 0); i++) {
        if (i >= task->in_count)
            fc_end_record_message(&ends[i],
                                  &program->message_sizes[step->first_message_size + i - task->in_count]);
        fc_end_advance(program, &ends[i]);
        __atomic_store_n(ends[i].own_counter, ends[i].done, __ATOMIC_RELEASE);
    }
}

static void note_wait(FcRunner *runner, const FcDeviceProgram *program, int32_t task_count)
{
    for (const FcTask *task = program->tasks; task < program->tasks + task_count; task++) {
        const int32_t end =
            task->next < task->step_count
                ? fc_task_blocking_end(program, task, &program->steps[task->first_step + task->next])
                : FC_NONE;
        if (end >= 0 && program->ends[end].peer >= 0) {
            fc_bootstrap_note_state(runner->bootstrap, "waits for", program->ends[end].peer);
            return;
        }
    }
}

/* Runs one call. Each pass gives one step to every task that is ready, until all have ended. */
static bool run_program(FcRunner *runner, const FcDeviceProgram *program, GError **error)
{
    const FcLoweredProgram *lowered = runner->resources->lowered;
    const int32_t task_count = FC_LEN(lowered->parts[FC_PART_TASKS]);
    for (int32_t i = 0; i < task_count; i++)
        program->tasks[i].next = 0;
    for (int32_t left = FC_LEN(lowered->parts[FC_PART_STEPS]); left > 0;) {
        const int32_t before = left;
        for (FcTask *task = program->tasks; task < program->tasks + task_count; task++) {
            if (fc_task_is_ready(program, task)) {
                do_step(program, task);
                left--;
            }
        }
        if (runner->resources->wait_s > 0)
            note_wait(runner, program, task_count);
        if (!fc_resources_progress(runner, left < before, error))
            return false;
    }
    return true;
}

static bool call(FcRunner *runner, char *input, char *output, int32_t calls, GError **error)
{
    char *parts[FC_PROGRAM_PART_COUNT];
    for (int32_t part = 0; part < FC_PROGRAM_PART_COUNT; part++)
        parts[part] = runner->resources->lowered->parts[part]->data;
    FcDeviceProgram program = fc_lowered_program_at(runner->resources->lowered, parts);
    program.buffers[FC_BUFFER_INPUT] = input;
    program.buffers[FC_BUFFER_OUTPUT] = output;
    for (int32_t i = 0; i < calls; i++)
        if (!run_program(runner, &program, error))
            return false;
    while (!fc_resources_is_drained(runner->resources))
        if (!fc_resources_progress(runner, false, error))
            return false;
    return true;
}

const FcDeviceOps fc_device_host = {
    .open = open_device,
    .allocate = allocate,
    .release = release,
    .copy = copy,
    .prepare = prepare,
    .call = call,
    .finish = fc_resources_close,
};
