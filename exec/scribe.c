#include "exec/scribe.h"

#include "exec/inputs.h"

/* At 16 bytes each, with a step and a move for every few. */
#define MAX_REFS (1 << 24)

G_STATIC_ASSERT((int32_t)FC_SCRIPT_BUFFERS == (int32_t)FC_BUFFER_COUNT);

typedef struct {
    const FcCase *item;
    FcPlumbing *plumbing;
    FcScriptText *text;
    int32_t channel;
    const FcProgress *progress;
    const FcFifo *fifos;
    FcStep *step;
    int64_t *filled; /* by tap, ins first: how far its message has been dealt out */
    GError **error;
} Scribe;

static int32_t count_of(const Scribe *scribe, FcScriptPart part)
{
    return FC_LEN(scribe->text->parts[part]);
}

static void append(const Scribe *scribe, FcScriptPart part, const void *element)
{
    g_array_append_vals(scribe->text->parts[part], element, 1);
}

static void add_end(const Scribe *scribe, int32_t connection, bool is_sending, int32_t peer)
{
    const FcFifo *fifo = &scribe->fifos[connection];
    const FcLeg *leg = &fifo->legs[!is_sending];
    const FcLeg own = is_sending ? *leg : (FcLeg){leg->slots, leg->head, leg->tail};
    g_array_append_val(scribe->text->end_legs, own);
    append(scribe, FC_ENDS,
           &(FcEnd){.slot_bytes = fifo->slot_bytes,
                    .peer = peer,
                    .is_carried = fifo->is_carried,
                    .is_fenced = !fifo->trusts_flags,
                    .is_aliased = leg->slots.pool >= FC_POOL_UNICAST,
                    .is_multicast = leg->slots.pool == FC_POOL_MULTICAST});
}

/* Whether the worker meets the owners' multicast FIFOs in place of its one connection with the switch. */
static bool faces_owners(const Scribe *scribe, const FcWorker *worker)
{
    return fc_plumbing_multicasts(scribe->plumbing, worker->lane) &&
           (worker->lane->operation == FC_REDUCESCATTER ? worker->out_count : worker->in_count) > 0;
}

static void add_ends(const Scribe *scribe, const FcWorker *worker, FcTask *task)
{
    const FcProgram *program = scribe->progress->program;
    const FcWorker *like = worker;
    if (faces_owners(scribe, worker))
        like =
            &program
                 ->workers[worker->out_count > 0 ? program->connections[worker->first_out].to
                                                 : program->connections[program->ins[worker->first_in]].from];
    task->first_end = count_of(scribe, FC_ENDS);
    task->in_count = worker->in_count > 0 ? like->in_count : 0;
    task->out_count = worker->out_count > 0 ? like->out_count : 0;
    for (int32_t i = 0; i < task->in_count; i++) {
        const int32_t connection = program->ins[like->first_in + i];
        add_end(scribe, connection, false, program->workers[program->connections[connection].from].rank);
    }
    for (int32_t i = like->first_out; i < like->first_out + task->out_count; i++)
        add_end(scribe, i, true,
                worker->rank == FC_SWITCH ? FC_UNBOOKED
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

static FcRef memory_ref(const Scribe *scribe, FcBuffer buffer, const FcPiece *piece, int32_t index)
{
    const FcSchedule *schedule = &scribe->item->schedule;
    const int32_t block = fc_piece_block(piece, index);
    const bool holds_own_block = buffer <= FC_BUFFER_OUTPUT && fc_case_buffer_bytes(scribe->item, buffer) ==
                                                                   fc_schedule_whole_block_bytes(schedule);
    const int64_t offset =
        (holds_own_block ? block % schedule->layout->splits : block) * schedule->block_bytes +
        piece->range.offset;
    int64_t *reach = &scribe->text->buffer_bytes[buffer];
    *reach = MAX(*reach, offset + piece->range.bytes);
    return (FcRef){offset, (int32_t)buffer};
}

/* Adds the references of one side of a move, and returns how many. */
static int32_t add_refs(const Scribe *scribe, int32_t end, bool is_target, int32_t piece, int32_t index)
{
    const FcStep *step = scribe->step;
    const FcOperand *taps = is_target ? step->outs : step->ins;
    int64_t *filled = scribe->filled + (is_target ? step->in_count : 0);
    const int32_t before = count_of(scribe, FC_REFS);
    for (int32_t i = 0; i < (is_target ? step->out_count : step->in_count); end += taps[i++].place == FC_PEER) {
        if (taps[i].piece != FC_ALL_PIECES && taps[i].piece != piece)
            continue;
        const FcPiece shifted = fc_piece_at(step->pieces[piece], &taps[i]);
        const FcRef ref = taps[i].place == FC_PEER
                              ? (FcRef){filled[i], FC_SCRIPT_BUFFERS + end}
                              : memory_ref(scribe, (FcBuffer)taps[i].place, &shifted, index);
        append(scribe, FC_REFS, &ref);
        filled[i] += fc_framed_bytes(scribe->plumbing->framing, step->pieces[piece].range.bytes);
    }
    return count_of(scribe, FC_REFS) - before;
}

static void add_step(const Scribe *scribe, const FcTask *task)
{
    const FcStep *step = scribe->step;
    FcTaskStep written = {.loop = step->loop,
                          .first_move = count_of(scribe, FC_MOVES),
                          .first_parcel = count_of(scribe, FC_PARCELS),
                          .after_task = step->after_worker, /* a rank's listed workers are consecutive */
                          .after_steps = (int32_t)MIN(step->after_steps, MAX_REFS),
                          .takes = fc_operands_use_peers(step->ins, step->in_count),
                          .gives = fc_operands_use_peers(step->outs, step->out_count)};
    memset(scribe->filled, 0, (size_t)(step->in_count + step->out_count) * sizeof *scribe->filled);
    for (int32_t piece = 0; piece < step->piece_count; piece++) {
        const int64_t bytes = step->pieces[piece].range.bytes;
        for (int32_t index = 0; index < step->pieces[piece].count && bytes > 0; index++) {
            FcMove move = {.bytes = bytes, .first_ref = count_of(scribe, FC_REFS)};
            move.source_count = add_refs(scribe, task->first_end, false, piece, index);
            move.target_count = add_refs(scribe, task->first_end + task->in_count, true, piece, index);
            append(scribe, FC_MOVES, &move);
            written.move_count++;
        }
    }
    for (int32_t i = 0; i < step->out_count; i++)
        if (step->outs[i].place == FC_PEER)
            append(scribe, FC_PARCELS,
                   &(FcParcel){fc_step_bytes(step, step->outs[i].piece), scribe->filled[step->in_count + i]});
    append(scribe, FC_STEPS, &written);
}

static void add_footprint(const Scribe *scribe, const FcWorker *worker)
{
    const FcProgram *program = scribe->progress->program;
    for (int32_t i = worker->first_out; i < worker->first_out + worker->out_count; i++)
        scribe->text->footprint_bytes[program->workers[program->connections[i].to].rank + 1] +=
            fc_connection_weight(program, &program->connections[i]) *
            (double)scribe->progress->cuts->share.bytes;
}

/* `task_of` is by worker. A worker waits only for those before it on its own rank. */
static bool add_task(const Scribe *scribe, int32_t index, int32_t *task_of)
{
    const FcProgram *program = scribe->progress->program;
    const FcWorker *worker = &program->workers[index];
    FcTask task = {.first_step = count_of(scribe, FC_STEPS),
                   .first_wait = count_of(scribe, FC_WAITS),
                   .wait_count = worker->wait_count};
    add_ends(scribe, worker, &task);
    for (const FcWait *wait = &program->waits[worker->first_wait], *end = wait + worker->wait_count; wait < end;
         wait++)
        append(scribe, FC_WAITS, &(FcTaskWait){task_of[wait->worker], wait->is_by_loop});
    for (; task.step_count < scribe->progress->workers[index].steps; task.step_count++) {
        worker->lane->pattern->step(worker->lane, &scribe->progress->cuts[worker->lane->phase], worker->index,
                                    task.step_count, scribe->step);
        if (faces_owners(scribe, worker))
            split_tap_by_piece(scribe->step, worker);
        add_step(scribe, &task);
        if (MAX(count_of(scribe, FC_REFS), count_of(scribe, FC_STEPS)) > MAX_REFS)
            return fc_fail(scribe->error, "the schedule has too many steps to write out; use larger chunks, as "
                                          "--proto simple has, or a smaller size");
    }
    if (worker->rank != FC_SWITCH)
        add_footprint(scribe, worker);
    task_of[index] = count_of(scribe, FC_TASKS);
    append(scribe, FC_TASKS, &task);
    return true;
}

static bool add_lanes(Scribe scribe, int32_t first_lane, int32_t lane_count)
{
    const FcSchedule *schedule = &scribe.item->schedule;
    g_autoptr(FcProgram) program =
        fc_program_new(fc_layout_channel(schedule->layout, scribe.channel), first_lane, lane_count);
    g_autoptr(FcProgress) progress = fc_progress_new(program, schedule, scribe.channel);
    g_autofree FcFifo *fifos = fc_plumbing_add(scribe.plumbing, progress, scribe.channel, scribe.error);
    g_autoptr(FcStep) step = scribe.step = fc_step_new(program->largest_lane);
    g_autofree int64_t *filled = scribe.filled = FC_NEW(int64_t, 2 * (program->largest_lane + 2));
    g_autofree int32_t *task_of = FC_NEW(int32_t, program->worker_count);
    scribe.progress = progress;
    scribe.fifos = fifos;
    for (int32_t i = 0; fifos && i < program->worker_count; i++) {
        const int32_t runner = fc_plumbing_runner(scribe.plumbing, &program->workers[i], scribe.channel);
        scribe.text->is_emulated |= program->workers[i].rank != runner;
        if (runner == scribe.plumbing->rank && !add_task(&scribe, i, task_of))
            return false;
    }
    return fifos != NULL;
}

/* The lanes of sends never wait for each other, and are dealt out to the channel's thread blocks. */
static bool add_channel(const Scribe *scribe)
{
    const FcSchedule *schedule = &scribe->item->schedule;
    const FcChannel *channel = fc_layout_channel(schedule->layout, scribe->channel);
    const int32_t lanes = FC_LEN(channel->lanes);
    const int32_t together =
        fc_collective_is_p2p(schedule->layout->collective) && channel->phases->len == 1 ? 1 : lanes;
    const int32_t crews = CLAMP(schedule->thread_blocks / schedule->channels, 1, lanes / together);
    for (int32_t index = 0; index < crews; index++) {
        const int32_t first_task = count_of(scribe, FC_TASKS);
        const int32_t first_step = count_of(scribe, FC_STEPS);
        for (int32_t lane = index; lane < lanes; lane += crews * together)
            if (!add_lanes(*scribe, lane, together))
                return false;
        append(scribe, FC_CREWS,
               &(FcCrew){first_task, count_of(scribe, FC_TASKS) - first_task,
                         count_of(scribe, FC_STEPS) - first_step});
    }
    return true;
}

FcScriptText *fc_script_write(const FcCase *item, FcPlumbing *plumbing, GError **error)
{
    g_autoptr(FcScriptText) text = g_new(FcScriptText, 1);
    *text = (FcScriptText){
        .parts = {FC_ARRAY_OF(FcCrew), FC_ARRAY_OF(FcTask), FC_ARRAY_OF(FcTaskWait), FC_ARRAY_OF(FcTaskStep),
                  FC_ARRAY_OF(FcMove), FC_ARRAY_OF(FcRef), FC_ARRAY_OF(FcParcel), FC_ARRAY_OF(FcEnd)},
        .end_legs = FC_ARRAY_OF(FcLeg),
        .footprint_bytes = FC_NEW(double, plumbing->job->rank_count + 1),
        .script = {.fifo_depth = plumbing->fifo_depth,
                   .framing = plumbing->framing,
                   .element = item->element,
                   .operation = item->operation},
    };
    Scribe scribe = {.item = item, .plumbing = plumbing, .text = text, .error = error};
    for (; scribe.channel < item->schedule.channels; scribe.channel++)
        if (!add_channel(&scribe))
            return NULL;
    return g_steal_pointer(&text);
}

void fc_script_text_free(FcScriptText *text)
{
    if (!text)
        return;
    for (int32_t part = 0; part < FC_SCRIPT_PART_COUNT; part++)
        g_array_unref(text->parts[part]);
    g_array_unref(text->end_legs);
    g_free(text->footprint_bytes);
    g_free(text);
}

FcScript fc_script_at(const FcScriptText *text, char *const parts[FC_SCRIPT_PART_COUNT])
{
    FcScript script = text->script;
    script.crews = (const void *)parts[FC_CREWS];
    script.tasks = (void *)parts[FC_TASKS];
    script.waits = (const void *)parts[FC_WAITS];
    script.steps = (const void *)parts[FC_STEPS];
    script.moves = (const void *)parts[FC_MOVES];
    script.refs = (const void *)parts[FC_REFS];
    script.parcels = (const void *)parts[FC_PARCELS];
    script.ends = (void *)parts[FC_ENDS];
    return script;
}
