/* An MSCCL file as a layout: each thread block is a worker of one listed lane, and each chunk a block.
 *
 * Our input is never written. A file that writes its own works on a copy, which costs nothing in the model,
 * since MSCCL makes none. */
#include "schedules/msccl/file.h"
#include "schedules/patterns/listed.h"
#include "topologies/node.h"

typedef struct {
    const FcMsccl *msccl;
    FcLayout *layout;
    FcBuffer buffers[FC_MSCCL_BUFFER_COUNT];
    int32_t *first_workers; /* by rank */
    int32_t *numbers;
} Lowering;

static bool any_step(const FcMscclGpu *gpu, bool (*holds)(const FcMscclStep *step))
{
    for (int32_t block = 0; block < FC_LEN(gpu->blocks); block++)
        for (int32_t i = 0; i < FC_LEN(fc_msccl_block(gpu, block)->steps); i++)
            if (holds(fc_msccl_step(fc_msccl_block(gpu, block), i)))
                return true;
    return false;
}

static bool writes_input(const FcMscclStep *step)
{
    return fc_msccl_effects[step->type].writes_target && step->target.buffer == FC_MSCCL_INPUT;
}

static bool receives(const FcMscclStep *step)
{
    return fc_msccl_effects[step->type].receives;
}

static bool sends(const FcMscclStep *step)
{
    return fc_msccl_effects[step->type].sends;
}

/* The file does not name the root, so it is the rank that never receives, or in a reduce never sends. */
static int32_t find_root(const FcMsccl *msccl)
{
    for (int32_t rank = 0; fc_collective_has_root(msccl->head.collective) && rank < msccl->head.ranks; rank++)
        if (!any_step(&msccl->gpus[rank], msccl->head.collective == FC_BROADCAST ? receives : sends))
            return rank;
    return 0;
}

static void map_buffers(Lowering *lowering, bool is_in_place)
{
    const FcMsccl *msccl = lowering->msccl;
    FcBuffer *buffers = lowering->buffers;
    buffers[FC_MSCCL_INPUT] = FC_BUFFER_INPUT;
    buffers[FC_MSCCL_OUTPUT] = FC_BUFFER_OUTPUT;
    buffers[FC_MSCCL_SCRATCH] = FC_BUFFER_PARTIAL;
    for (int32_t rank = 0; rank < msccl->head.ranks; rank++)
        if (any_step(&msccl->gpus[rank], writes_input))
            buffers[FC_MSCCL_INPUT] = FC_BUFFER_RESULT;
    if (is_in_place)
        buffers[FC_MSCCL_INPUT] = buffers[FC_MSCCL_OUTPUT] =
            msccl->head.collective == FC_REDUCESCATTER ? FC_BUFFER_RESULT : FC_BUFFER_OUTPUT;
}

/* The block at which one of a rank's buffers starts. */
static int32_t first_block(const Lowering *lowering, int32_t rank, FcMscclBuffer buffer)
{
    const FcMscclHead *head = &lowering->msccl->head;
    return buffer != FC_MSCCL_SCRATCH && fc_msccl_chunks(head, buffer) < head->chunks
               ? rank * lowering->layout->splits
               : 0;
}

static FcOperand operand_of(const Lowering *lowering, int32_t rank, FcMscclPlace place)
{
    return (FcOperand){(int32_t)lowering->buffers[place.buffer], 0, FC_ALL_PIECES,
                       first_block(lowering, rank, (FcMscclBuffer)place.buffer) + place.offset};
}

static FcListedStep lower_step(const Lowering *lowering, const FcListedWorker *worker, const FcMscclStep *step)
{
    const FcMscclEffects *effects = &fc_msccl_effects[step->type];
    FcListedStep listed = {step->line, step->type == FC_MSCCL_NOTHING ? 0 : step->count,
                           .after_worker = step->after_block == FC_NONE
                                               ? FC_NONE
                                               : lowering->first_workers[worker->rank] + step->after_block,
                           .after_step = step->after_step};
    if (effects->receives)
        listed.ins[listed.in_count++] = (FcOperand){FC_PEER, worker->sender, FC_ALL_PIECES, 0};
    if (effects->reads_source)
        listed.ins[listed.in_count++] = operand_of(lowering, worker->rank, step->source);
    if (effects->reads_target)
        listed.ins[listed.in_count++] = operand_of(lowering, worker->rank, step->target);
    if (effects->writes_target)
        listed.outs[listed.out_count++] = operand_of(lowering, worker->rank, step->target);
    if (effects->sends)
        listed.outs[listed.out_count++] = (FcOperand){FC_PEER, worker->receiver, FC_ALL_PIECES, 0};
    return listed;
}

static FcListedWorker lower_block(const Lowering *lowering, int32_t rank, const FcMscclBlock *block,
                                  int32_t *longest_run)
{
    const int32_t sender = fc_msccl_other_end(lowering->msccl, rank, block, false);
    const int32_t receiver = fc_msccl_other_end(lowering->msccl, rank, block, true);
    FcListedWorker worker = {rank,
                             block->channel,
                             sender == FC_NONE ? FC_NONE : lowering->first_workers[block->receive] + sender,
                             receiver == FC_NONE ? FC_NONE : lowering->first_workers[block->send] + receiver,
                             .step_count = MAX(FC_LEN(block->steps), 1),
                             .steps = FC_LAYOUT_NEW(lowering->layout, FcListedStep, block->steps->len)};
    worker.steps[0].after_worker = FC_NONE;
    for (int32_t i = 0; i < FC_LEN(block->steps); i++) {
        const FcMscclStep *step = fc_msccl_step(block, i);
        worker.steps[i] = lower_step(lowering, &worker, step);
        worker.sent_blocks += sends(step) ? step->count : 0;
        *longest_run = MAX(*longest_run, worker.steps[i].count);
    }
    return worker;
}

static void add_listing(const Lowering *lowering, FcChannel *channel)
{
    const FcMsccl *msccl = lowering->msccl;
    FcLayout *layout = lowering->layout;
    const int32_t count = lowering->first_workers[layout->rank_count];
    FcListing *listing = FC_LAYOUT_NEW(layout, FcListing, 1);
    *listing = (FcListing){msccl->head.origin.file, 0, FC_LAYOUT_NEW(layout, FcListedWorker, count)};
    FcLane lane = {&fc_pattern_listed,          layout->collective,    layout->rank_count, lowering->numbers,
                   .blocks = lowering->numbers, .role = FC_ROLE_BLOCK, .listing = listing};
    for (int32_t rank = 0; rank < layout->rank_count; rank++)
        for (int32_t i = 0; i < FC_LEN(msccl->gpus[rank].blocks); i++)
            listing->workers[listing->worker_count++] =
                lower_block(lowering, rank, fc_msccl_block(&msccl->gpus[rank], i), &lane.blocks_per_owner);
    layout->listing = listing;
    fc_channel_add(channel, FC_NEXT_PHASE, lane);
}

static void add_copies(const Lowering *lowering, FcChannel *channel, FcMscclBuffer buffer, FcBuffer source,
                       FcBuffer target)
{
    FcLayout *layout = lowering->layout;
    FcSequence sequence = FC_NEXT_PHASE;
    for (int32_t rank = 0; rank < layout->rank_count && source != target; rank++) {
        if (layout->collective == FC_BROADCAST && rank != layout->root)
            continue;
        FcLane lane = fc_copy_lane(layout, &lowering->numbers[rank], source, target, FC_ROLE_FREE);
        lane.blocks = lowering->numbers + first_block(lowering, rank, buffer);
        lane.blocks_per_owner = fc_msccl_chunks(&lowering->msccl->head, buffer);
        fc_channel_add(channel, sequence, lane);
        sequence = FC_SAME_STAGE;
    }
}

FcLayout *fc_msccl_layout(const FcMsccl *msccl, bool is_in_place)
{
    const FcMscclHead *head = &msccl->head;
    FcLayout *layout = fc_layout_new(head->collective, head->ranks);
    layout->root = find_root(msccl);
    layout->splits = head->chunks / fc_collective_blocks(head->collective, head->ranks);
    layout->is_only_out_of_place = !is_in_place;
    g_autofree int32_t *first_workers = FC_NEW(int32_t, head->ranks + 1);
    for (int32_t rank = 0; rank < head->ranks; rank++) {
        first_workers[rank + 1] = first_workers[rank] + FC_LEN(msccl->gpus[rank].blocks);
        layout->scratch_blocks = MAX(layout->scratch_blocks, msccl->gpus[rank].scratch_chunks);
    }
    Lowering lowering = {
        msccl, layout, .first_workers = first_workers,
        .numbers = fc_layout_numbers(layout, MAX(head->ranks, MAX(head->chunks, layout->scratch_blocks)))};
    map_buffers(&lowering, is_in_place);
    FcChannel *channel = fc_layout_add_channel(layout);
    add_copies(&lowering, channel, FC_MSCCL_INPUT, FC_BUFFER_INPUT, lowering.buffers[FC_MSCCL_INPUT]);
    add_listing(&lowering, channel);
    add_copies(&lowering, channel, FC_MSCCL_OUTPUT, lowering.buffers[FC_MSCCL_OUTPUT], FC_BUFFER_OUTPUT);
    return layout;
}

/* As in NCCL's rings, a Simple message fills four of a FIFO's eight slots. */
FcSchedule fc_msccl_schedule(const FcLayout *layout, FcProtocol protocol, int64_t slot_bytes, int64_t bytes)
{
    const int32_t slots = protocol == FC_PROTOCOL_SIMPLE ? 4 : 1;
    FcSchedule schedule = {layout,   fc_layout_block_bytes(layout, bytes),
                           1,        1,
                           protocol, slots * slot_bytes,
                           1,        FC_FIFO_SLOTS / slots};
    const FcListedWorker *workers = layout->listing->workers;
    for (int32_t i = 0, first = 0; i < layout->listing->worker_count; i++) {
        first = workers[i].rank == workers[first].rank ? first : i;
        schedule.thread_blocks = MAX(schedule.thread_blocks, i - first + 1);
    }
    return schedule;
}

/* Every loop repeats the first, and two show that they can follow each other. */
bool fc_msccl_verify(FcVerifier *verifier, const FcMsccl *msccl, GError **error)
{
    for (int32_t is_in_place = !msccl->head.is_out_of_place; is_in_place <= msccl->head.is_in_place;
         is_in_place++) {
        g_autoptr(FcLayout) layout = fc_msccl_layout(msccl, is_in_place);
        FcSchedule schedule = fc_msccl_schedule(layout, msccl->head.protocol, 0, 0);
        schedule.chunk_bytes = FC_ALIGNMENT_BYTES;
        schedule.block_bytes = 2 * schedule.chunk_bytes;
        if (!fc_verify(verifier, &schedule, error))
            return false;
    }
    return true;
}
