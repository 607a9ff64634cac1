#include "exec/lowering.h"

/* This bounds a program's size. A reference takes 16 bytes, and there is a step and a move for every few of
 * them. */
#define MAX_REFS (1 << 24)

G_STATIC_ASSERT((int32_t)FC_PROGRAM_BUFFERS == (int32_t)FC_BUFFER_COUNT);

typedef struct {
    const FcCase *test_case;
    FcFifoLayout *fifo_layout;
    FcLoweredProgram *lowered;
    int32_t channel;
    const FcProgress *progress;
    const FcFifo *fifos;
    FcStep *step;
    int64_t *filled; /* by tap, inputs first: the bytes of its message laid out so far */
    GError **error;
} Lowering;

static int32_t count_of(const Lowering *lowering, FcProgramPart part)
{
    return FC_LEN(lowering->lowered->parts[part]);
}

static void append(const Lowering *lowering, FcProgramPart part, const void *element)
{
    g_array_append_vals(lowering->lowered->parts[part], element, 1);
}

static void add_end(const Lowering *lowering, int32_t connection, bool is_sending, int32_t peer)
{
    const FcFifo *fifo = &lowering->fifos[connection];
    const FcFifoSegment *segment = &fifo->segments[!is_sending];
    const FcFifoSegment own =
        is_sending ? *segment : (FcFifoSegment){segment->slots, segment->head, segment->tail};
    g_array_append_val(lowering->lowered->end_segments, own);
    append(lowering, FC_PART_ENDS,
           &(FcFifoEnd){.slot_bytes = fifo->slot_bytes,
                        .peer = peer,
                        .is_proxied = fifo->is_proxied,
                        .is_fenced = !fifo->trusts_flags,
                        .is_aliased = segment->slots.pool >= FC_POOL_UNICAST,
                        .is_multicast = segment->slots.pool == FC_POOL_MULTICAST});
}

/* Whether the worker uses every owner's multicast FIFO in place of its one connection with the switch. */
static bool faces_owners(const Lowering *lowering, const FcWorker *worker)
{
    return fc_fifo_layout_multicasts(lowering->fifo_layout, worker->lane) &&
           (worker->lane->operation == FC_REDUCESCATTER ? worker->out_count : worker->in_count) > 0;
}

static void add_ends(const Lowering *lowering, const FcWorker *worker, FcTask *task)
{
    const FcProgram *program = lowering->progress->program;
    const FcWorker *like = worker;
    if (faces_owners(lowering, worker))
        like =
            &program
                 ->workers[worker->out_count > 0 ? program->connections[worker->first_out].to
                                                 : program->connections[program->ins[worker->first_in]].from];
    task->first_end = count_of(lowering, FC_PART_ENDS);
    task->in_count = worker->in_count > 0 ? like->in_count : 0;
    task->out_count = worker->out_count > 0 ? like->out_count : 0;
    for (int32_t i = 0; i < task->in_count; i++) {
        const int32_t connection = program->ins[like->first_in + i];
        add_end(lowering, connection, false, program->workers[program->connections[connection].from].rank);
    }
    for (int32_t i = like->first_out; i < like->first_out + task->out_count; i++)
        add_end(lowering, i, true,
                worker->rank == FC_SWITCH ? FC_UNCOUNTED_PEER
                : like != worker          ? FC_SWITCH
                                          : program->workers[program->connections[i].to].rank);
}

static void split_tap_by_piece(FcStep *step, const FcWorker *worker)
{
    const bool sends = worker->out_count > 0;
    *(sends ? &step->out_count : &step->in_count) = 0;
    for (int32_t piece = 0; piece < step->piece_count; piece++)
        (sends ? fc_step_send : fc_step_receive)(step, 0, piece);
}

static FcRef memory_ref(const Lowering *lowering, FcBuffer buffer, const FcPiece *piece, int32_t index)
{
    const FcSchedule *schedule = &lowering->test_case->schedule;
    const int32_t block = fc_piece_block(piece, index);
    const bool holds_own_block =
        buffer <= FC_BUFFER_OUTPUT &&
        fc_case_buffer_bytes(lowering->test_case, buffer) == fc_schedule_whole_block_bytes(schedule);
    const int64_t offset =
        (holds_own_block ? block % schedule->layout->splits : block) * schedule->block_bytes +
        piece->range.offset;
    int64_t *reach = &lowering->lowered->buffer_bytes[buffer];
    *reach = MAX(*reach, offset + piece->range.bytes);
    return (FcRef){offset, (int32_t)buffer};
}

/* Adds the references of one side of a move, and returns how many. */
static int32_t add_refs(const Lowering *lowering, int32_t end, bool is_target, int32_t piece, int32_t index)
{
    const FcStep *step = lowering->step;
    const FcOperand *taps = is_target ? step->outs : step->ins;
    int64_t *filled = lowering->filled + (is_target ? step->in_count : 0);
    const int32_t before = count_of(lowering, FC_PART_REFS);
    for (int32_t i = 0; i < (is_target ? step->out_count : step->in_count); end += taps[i++].place == FC_PEER) {
        if (taps[i].piece != FC_ALL_PIECES && taps[i].piece != piece)
            continue;
        const FcPiece shifted = fc_piece_at(step->pieces[piece], &taps[i]);
        if (taps[i].place != FC_PEER && fc_piece_block(&shifted, index) == FC_NO_BLOCK)
            continue;
        const FcRef ref = taps[i].place == FC_PEER
                              ? (FcRef){filled[i], FC_PROGRAM_BUFFERS + end}
                              : memory_ref(lowering, (FcBuffer)taps[i].place, &shifted, index);
        append(lowering, FC_PART_REFS, &ref);
        filled[i] += fc_framed_bytes(lowering->fifo_layout->framing, step->pieces[piece].range.bytes);
    }
    return count_of(lowering, FC_PART_REFS) - before;
}

static void add_step(const Lowering *lowering, const FcTask *task)
{
    const FcStep *step = lowering->step;
    FcTaskStep written = {.loop = step->loop,
                          .first_move = count_of(lowering, FC_PART_MOVES),
                          .first_message_size = count_of(lowering, FC_PART_MESSAGE_SIZES),
                          .after_task = step->after_worker, /* a rank's listed workers are consecutive */
                          .after_steps = (int32_t)MIN(step->after_steps, MAX_REFS),
                          .receives = fc_operands_use_peers(step->ins, step->in_count),
                          .sends = fc_operands_use_peers(step->outs, step->out_count)};
    memset(lowering->filled, 0, (size_t)(step->in_count + step->out_count) * sizeof *lowering->filled);
    for (int32_t piece = 0; piece < step->piece_count; piece++) {
        const int64_t bytes = step->pieces[piece].range.bytes;
        for (int32_t index = 0; index < step->pieces[piece].count && bytes > 0; index++) {
            FcMove move = {.bytes = bytes, .first_ref = count_of(lowering, FC_PART_REFS)};
            move.source_count = add_refs(lowering, task->first_end, false, piece, index);
            move.target_count = add_refs(lowering, task->first_end + task->in_count, true, piece, index);
            append(lowering, FC_PART_MOVES, &move);
            written.move_count++;
        }
    }
    for (int32_t i = 0; i < step->out_count; i++)
        if (step->outs[i].place == FC_PEER)
            append(lowering, FC_PART_MESSAGE_SIZES,
                   &(FcMessageSize){fc_step_bytes(step, step->outs[i].piece),
                                    lowering->filled[step->in_count + i]});
    append(lowering, FC_PART_STEPS, &written);
}

static void add_footprint(const Lowering *lowering, const FcWorker *worker)
{
    const FcProgram *program = lowering->progress->program;
    for (int32_t i = worker->first_out; i < worker->first_out + worker->out_count; i++)
        lowering->lowered->footprint_bytes[program->workers[program->connections[i].to].rank + 1] +=
            fc_connection_weight(program, &program->connections[i]) *
            (double)lowering->progress->cuts->share.bytes;
}

/* `task_of` is by worker. A worker waits only for those before it on its own rank. */
static bool add_task(const Lowering *lowering, int32_t index, int32_t *task_of)
{
    const FcProgram *program = lowering->progress->program;
    const FcWorker *worker = &program->workers[index];
    FcTask task = {.first_step = count_of(lowering, FC_PART_STEPS),
                   .first_wait = count_of(lowering, FC_PART_WAITS),
                   .wait_count = worker->wait_count};
    add_ends(lowering, worker, &task);
    for (const FcWait *wait = &program->waits[worker->first_wait], *end = wait + worker->wait_count; wait < end;
         wait++)
        append(lowering, FC_PART_WAITS, &(FcTaskWait){task_of[wait->worker], wait->is_by_loop});
    for (; task.step_count < lowering->progress->workers[index].steps; task.step_count++) {
        worker->lane->pattern->step(worker->lane, &lowering->progress->cuts[worker->lane->phase], worker->index,
                                    task.step_count, lowering->step);
        if (faces_owners(lowering, worker))
            split_tap_by_piece(lowering->step, worker);
        add_step(lowering, &task);
        if (MAX(count_of(lowering, FC_PART_REFS), count_of(lowering, FC_PART_STEPS)) > MAX_REFS)
            return fc_fail(lowering->error,
                           "the schedule has too many steps to write out; use larger chunks, as "
                           "--proto simple has, or a smaller size");
    }
    if (worker->rank != FC_SWITCH)
        add_footprint(lowering, worker);
    task_of[index] = count_of(lowering, FC_PART_TASKS);
    append(lowering, FC_PART_TASKS, &task);
    return true;
}

static bool add_lanes(Lowering lowering, int32_t first_lane, int32_t lane_count)
{
    const FcSchedule *schedule = &lowering.test_case->schedule;
    g_autoptr(FcProgram) program =
        fc_program_new(fc_layout_channel(schedule->layout, lowering.channel), first_lane, lane_count);
    g_autoptr(FcProgress) progress = fc_progress_new(program, schedule, lowering.channel);
    g_autofree FcFifo *fifos =
        fc_fifo_layout_add(lowering.fifo_layout, progress, lowering.channel, lowering.error);
    g_autoptr(FcStep) step = lowering.step = fc_step_new(program->largest_lane);
    g_autofree int64_t *filled = lowering.filled = FC_NEW(int64_t, 2 * fc_max_operands(program->largest_lane));
    g_autofree int32_t *task_of = FC_NEW(int32_t, program->worker_count);
    lowering.progress = progress;
    lowering.fifos = fifos;
    for (int32_t i = 0; fifos && i < program->worker_count; i++) {
        const int32_t rank =
            fc_fifo_layout_rank_of(lowering.fifo_layout, &program->workers[i], lowering.channel);
        lowering.lowered->is_emulated |= program->workers[i].rank != rank;
        if (rank == lowering.fifo_layout->rank && !add_task(&lowering, i, task_of))
            return false;
    }
    return fifos != NULL;
}

/* The lanes of point-to-point sends never wait for each other, so they are spread over the channel's thread
 * blocks. */
static bool add_channel(const Lowering *lowering)
{
    const FcSchedule *schedule = &lowering->test_case->schedule;
    const FcChannel *channel = fc_layout_channel(schedule->layout, lowering->channel);
    const int32_t lanes = FC_LEN(channel->lanes);
    const int32_t together =
        fc_collective_is_p2p(schedule->layout->collective) && channel->phases->len == 1 ? 1 : lanes;
    const int32_t thread_blocks = CLAMP(schedule->thread_blocks / schedule->channels, 1, lanes / together);
    for (int32_t index = 0; index < thread_blocks; index++) {
        const int32_t first_task = count_of(lowering, FC_PART_TASKS);
        const int32_t first_step = count_of(lowering, FC_PART_STEPS);
        for (int32_t lane = index; lane < lanes; lane += thread_blocks * together)
            if (!add_lanes(*lowering, lane, together))
                return false;
        append(lowering, FC_PART_THREAD_BLOCKS,
               &(FcThreadBlock){first_task, count_of(lowering, FC_PART_TASKS) - first_task,
                                count_of(lowering, FC_PART_STEPS) - first_step});
    }
    return true;
}

FcLoweredProgram *fc_lower_schedule(const FcCase *test_case, FcFifoLayout *fifo_layout, GError **error)
{
    g_autoptr(FcLoweredProgram) lowered = g_new(FcLoweredProgram, 1);
    *lowered = (FcLoweredProgram){
        .parts = {FC_ARRAY_OF(FcThreadBlock), FC_ARRAY_OF(FcTask), FC_ARRAY_OF(FcTaskWait),
                  FC_ARRAY_OF(FcTaskStep), FC_ARRAY_OF(FcMove), FC_ARRAY_OF(FcRef), FC_ARRAY_OF(FcMessageSize),
                  FC_ARRAY_OF(FcFifoEnd)},
        .end_segments = FC_ARRAY_OF(FcFifoSegment),
        .footprint_bytes = FC_NEW(double, fifo_layout->job->rank_count + 1),
        .program = {.fifo_depth = fifo_layout->fifo_depth,
                    .framing = fifo_layout->framing,
                    .element = test_case->element,
                    .operation = test_case->operation},
    };
    Lowering lowering = {
        .test_case = test_case, .fifo_layout = fifo_layout, .lowered = lowered, .error = error};
    for (; lowering.channel < test_case->schedule.channels; lowering.channel++)
        if (!add_channel(&lowering))
            return NULL;
    return g_steal_pointer(&lowered);
}

void fc_lowered_program_free(FcLoweredProgram *lowered)
{
    if (!lowered)
        return;
    for (int32_t part = 0; part < FC_PROGRAM_PART_COUNT; part++)
        g_array_unref(lowered->parts[part]);
    g_array_unref(lowered->end_segments);
    g_free(lowered->footprint_bytes);
    g_free(lowered);
}

FcDeviceProgram fc_lowered_program_at(const FcLoweredProgram *lowered, char *const parts[FC_PROGRAM_PART_COUNT])
{
    FcDeviceProgram program = lowered->program;
    program.thread_blocks = (const void *)parts[FC_PART_THREAD_BLOCKS];
    program.tasks = (void *)parts[FC_PART_TASKS];
    program.waits = (const void *)parts[FC_PART_WAITS];
    program.steps = (const void *)parts[FC_PART_STEPS];
    program.moves = (const void *)parts[FC_PART_MOVES];
    program.refs = (const void *)parts[FC_PART_REFS];
    program.message_sizes = (const void *)parts[FC_PART_MESSAGE_SIZES];
    program.ends = (void *)parts[FC_PART_ENDS];
    return program;
}
