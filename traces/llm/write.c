/* Kernels, and the calls that they wait for, are on the main stream. */
#include "traces/llm/write.h"

#include <math.h>

#include "traces/llm/group_sets.h"

enum {
    STREAM_MAIN,
    STREAM_BESIDE, /* a call that overlaps one piece of a block */
    STREAM_DATA,
    STREAM_HOST,
    STREAM_EXPERTS,
    /* From here, a receive and a send for each direction of each pipeline, so that no transfer waits behind one
     * that goes another way. */
    STREAM_TRANSFERS,
};

/* A block's turn in a pass. */
typedef struct {
    const FcLlmPass *pass;
    const FcLlmSlot *slot;
    bool starts_pass;
    bool ends_pass;
    bool needs_weights;
    int32_t gather; /* the call that brings them, once it is made */
} Visit;

/* How far a pass has been written. */
typedef struct {
    int32_t visit; /* FC_NONE after its last */
    int32_t piece;
    bool is_paired;
    int32_t exchange; /* the call to its experts that this piece has made, or FC_NONE */
    int32_t host;     /* the launching of this visit, or FC_NONE */
} Cursor;

typedef struct {
    const FcLlmLayout *layout;
    const FcLlmStep *step;
    const FcLlmGroupSets *sets;
    const char *const *names; /* of compute, by kind of layer and then FcLlmPassKind */
    FcRankProgram *program;
    int32_t stage;
    GArray *visits;
    GArray *awaited; /* int32_t: what the main stream's next operation waits for */
    int32_t last_main;
    int32_t last_data;
} Writer;

enum {
    PASS_KINDS = FC_PASS_WEIGHT_GRADIENTS + 1
};

static void await(Writer *writer, int32_t op)
{
    if (op != FC_NONE)
        g_array_append_val(writer->awaited, op);
}

static void add_main(Writer *writer, FcOp op)
{
    writer->last_main =
        fc_program_add(writer->program, op, FC_ITEMS(writer->awaited, int32_t), FC_LEN(writer->awaited));
    g_array_set_size(writer->awaited, 0);
}

/* Starts on another stream when the main stream's next operation could. */
static int32_t add_aside(Writer *writer, int32_t stream, FcOp op)
{
    const guint awaited = writer->awaited->len;
    await(writer, writer->last_main);
    op.stream = stream;
    const int32_t added =
        fc_program_add(writer->program, op, FC_ITEMS(writer->awaited, int32_t), FC_LEN(writer->awaited));
    g_array_set_size(writer->awaited, awaited);
    return added;
}

static FcOp compute(const char *name, FcKernels kernels)
{
    return (FcOp){.kind = FC_OP_COMPUTE,
                  .name = name,
                  .duration_s = kernels.time_s,
                  .memory_share = (float)(kernels.memory_s / kernels.time_s)};
}

static FcOp idle(double duration_s)
{
    return (FcOp){.kind = FC_OP_IDLE, .name = "host", .duration_s = duration_s};
}

static FcOp collective(int32_t process_groups, FcCollective kind, double bytes)
{
    return (FcOp){.kind = FC_OP_COLLECTIVE,
                  .duration_s = -1,
                  .bytes = llround(bytes),
                  .collective = kind,
                  .process_groups = process_groups};
}

static Visit *visit_at(const Writer *writer, int32_t index)
{
    return &FC_ITEMS(writer->visits, Visit)[index];
}

/* Makes a call for each kind of a bucket's weights that other ranks hold too. Returns the last, or FC_NONE. */
static int32_t add_bucket(Writer *writer, const FcLlmSlot *slot, FcCollective kind, bool is_among_replicas)
{
    const FcLlmLayout *layout = writer->layout;
    int32_t last = FC_NONE;
    for (FcLlmWeights weights = 0; weights < FC_WEIGHTS_COUNT; weights++) {
        const FcLlmGroup shards = fc_llm_data_group(weights);
        const int32_t groups = writer->sets->groups[is_among_replicas ? fc_llm_replica_group(weights) : shards];
        const double parameters = ceil(slot->bucket_parameters[weights] /
                                       (is_among_replicas ? fc_llm_group_size(layout, shards) : 1));
        if (groups != FC_NONE && parameters > 0)
            writer->last_data = last =
                add_aside(writer, STREAM_DATA,
                          collective(groups, kind,
                                     parameters * (kind == FC_ALLGATHER ? FC_BF16_BYTES
                                                                        : fc_llm_gradient_bytes(layout))));
    }
    return last;
}

/* A GPU that keeps only its share of the gradients cannot add up micro-batches first. */
static void sum_gradients(Writer *writer, const Visit *visit)
{
    const FcLlmLayout *layout = writer->layout;
    if (visit->pass->kind == FC_PASS_FORWARD || visit->pass->kind == FC_PASS_INPUT_GRADIENTS ||
        (fc_llm_running_zero(layout) < 2 && !visit->pass->is_last))
        return;
    add_bucket(writer, visit->slot, layout->zero > 0 ? FC_REDUCESCATTER : FC_ALLREDUCE, false);
    if (visit->pass->is_last)
        add_bucket(writer, visit->slot, FC_ALLREDUCE, true);
    if (!layout->stack.overlaps.dp)
        await(writer, writer->last_data);
}

static void gather_weights(Writer *writer, Visit *visit)
{
    if (visit->gather == FC_NONE)
        visit->gather = add_bucket(writer, visit->slot, FC_ALLGATHER, false);
}

/* Waits for a visit's weights, and starts to gather the next that are needed. */
static void await_weights(Writer *writer, int32_t index)
{
    gather_weights(writer, visit_at(writer, index));
    await(writer, visit_at(writer, index)->gather);
    for (int32_t next = index + 1; writer->layout->stack.overlaps.dp && next < FC_LEN(writer->visits); next++) {
        if (visit_at(writer, next)->needs_weights) {
            gather_weights(writer, visit_at(writer, next));
            return;
        }
    }
}

/* Each tensor-parallel rank passes on its share of the hidden states. A receive is posted ahead of its need. */
static void add_transfer(Writer *writer, FcOpKind kind, const Visit *visit)
{
    const FcLlmLayout *layout = writer->layout;
    const bool is_forward = visit->pass->kind == FC_PASS_FORWARD;
    const bool is_reverse = fc_llm_is_dualpipe(layout) && visit->pass->chunk == 1;
    const bool is_send = kind == FC_OP_SEND;
    const int32_t chunk = fc_llm_model_chunk(layout, writer->stage, visit->pass->chunk);
    if (visit->pass->kind == FC_PASS_WEIGHT_GRADIENTS ||
        chunk == (is_forward == is_send ? layout->pp * layout->vp - 1 : 0))
        return;
    const double bytes = fc_llm_activation_bytes(writer->step->llm, layout);
    const FcOp op = {.kind = kind,
                     .stream = STREAM_TRANSFERS + 4 * is_reverse + 2 * is_send + is_forward,
                     .duration_s = -1,
                     .bytes = (int64_t)ceil(bytes / layout->tp),
                     .collective = FC_SENDRECV,
                     .process_groups = writer->sets->pipelines[is_reverse][is_forward],
                     .peer = (is_forward == is_send) != is_reverse ? 1 : layout->pp - 1};
    if (is_send) {
        const int32_t send = add_aside(writer, op.stream, op);
        await(writer, layout->stack.overlaps.pp ? FC_NONE : send);
        return;
    }
    await(writer, fc_program_add(writer->program, op, NULL, 0));
    if (!layout->has_sequence_parallel && layout->tp > 1)
        add_main(writer, collective(writer->sets->groups[FC_GROUP_TENSOR], FC_ALLGATHER, bytes));
}

static const FcLlmBlockPass *block_pass_of(const Visit *visit)
{
    return visit->pass->kind == FC_PASS_FORWARD ? &visit->slot->block->forward : &visit->slot->block->backward;
}

static const char *name_of(const Writer *writer, const Visit *visit)
{
    return writer->names[visit->slot->kind * PASS_KINDS + (int32_t)visit->pass->kind];
}

/* The host is left out where it keeps ahead of the GPU. */
static void begin_visit(Writer *writer, Cursor *cursor)
{
    const Visit *visit = visit_at(writer, cursor->visit);
    const FcLlmBlockPass *pass = block_pass_of(visit);
    if (visit->starts_pass)
        add_transfer(writer, FC_OP_RECEIVE, visit);
    if (visit->needs_weights)
        await_weights(writer, cursor->visit);
    const bool may_hold_up =
        visit->pass->kind != FC_PASS_WEIGHT_GRADIENTS && pass->host_s > fc_llm_block_pass_s(pass, false);
    cursor->host = may_hold_up ? add_aside(writer, STREAM_HOST, idle(pass->host_s)) : FC_NONE;
}

static void end_visit(Writer *writer, Cursor *cursor)
{
    const Visit *visit = visit_at(writer, cursor->visit);
    await(writer, cursor->host);
    if (visit->ends_pass)
        add_transfer(writer, FC_OP_SEND, visit);
    sum_gradients(writer, visit);
    cursor->visit = visit->ends_pass ? FC_NONE : cursor->visit + 1;
    cursor->piece = 0;
}

static FcOp call_of(const Writer *writer, const FcLlmPiece *piece)
{
    FcOp op = collective(writer->sets->groups[piece->group], piece->collective, piece->bytes);
    op.uses_copy_engines = piece->uses_copy_engines;
    return op;
}

/* Returns false if it has only started a call to the experts, and the other pass of the pair is to run
 * meanwhile. */
static bool add_piece(Writer *writer, Cursor *cursor, const FcLlmPiece *piece)
{
    const Visit *visit = visit_at(writer, cursor->visit);
    int32_t beside = FC_NONE;
    if (cursor->exchange != FC_NONE) {
        await(writer, cursor->exchange);
        cursor->exchange = FC_NONE;
    } else if (piece->group == FC_GROUP_EXPERT && cursor->is_paired) {
        cursor->exchange = add_aside(writer, STREAM_EXPERTS, call_of(writer, piece));
        return false;
    } else if (piece->overlaps) {
        beside = add_aside(writer, STREAM_BESIDE, call_of(writer, piece));
    } else if (piece->group != FC_GROUP_NONE) {
        add_main(writer, call_of(writer, piece));
    }
    FcKernels kernels = piece->kernels;
    if (visit->pass->kind == FC_PASS_INPUT_GRADIENTS) {
        kernels.time_s -= piece->weight_gradient_s;
        kernels.memory_s = MIN(kernels.memory_s, kernels.time_s);
    }
    if (kernels.time_s > 0)
        add_main(writer, compute(name_of(writer, visit), kernels));
    if (piece->stall_s > 0)
        add_main(writer, idle(piece->stall_s));
    await(writer, beside);
    return true;
}

static void add_weight_gradients(Writer *writer, const Visit *visit)
{
    const GArray *pieces = visit->slot->block->backward.pieces;
    FcKernels kernels = {0};
    for (int32_t i = 0; i < FC_LEN(pieces); i++)
        kernels.time_s += FC_ITEMS(pieces, FcLlmPiece)[i].weight_gradient_s;
    if (kernels.time_s > 0)
        add_main(writer, compute(name_of(writer, visit), kernels));
}

/* Writes a pass up to its end, or if it is paired, up to its next call to the experts. */
static void advance(Writer *writer, Cursor *cursor)
{
    while (cursor->visit != FC_NONE) {
        const Visit *visit = visit_at(writer, cursor->visit);
        const GArray *pieces = block_pass_of(visit)->pieces;
        if (cursor->piece == 0 && cursor->exchange == FC_NONE)
            begin_visit(writer, cursor);
        if (visit->pass->kind == FC_PASS_WEIGHT_GRADIENTS)
            add_weight_gradients(writer, visit);
        else
            for (; cursor->piece < FC_LEN(pieces); cursor->piece++)
                if (!add_piece(writer, cursor, &FC_ITEMS(pieces, FcLlmPiece)[cursor->piece]))
                    return;
        end_visit(writer, cursor);
    }
}

/* ZeRO 1 and 2 gather the updated weights for the step's first micro-batch. ZeRO 3 gathers them at every visit,
 * unless the last visit left them there. */
static void list_visits(GArray *visits, const FcLlmStage *stage, const GArray *passes)
{
    const FcLlmSlot *previous = NULL;
    for (const FcLlmPass *pass = FC_ITEMS(passes, FcLlmPass); pass < FC_ITEMS(passes, FcLlmPass) + passes->len;
         pass++) {
        const bool is_forward = pass->kind == FC_PASS_FORWARD;
        const int32_t start = stage->chunk_starts[pass->chunk];
        const int32_t count = stage->chunk_starts[pass->chunk + 1] - start;
        for (int32_t turn = 0; turn < count; turn++) {
            const FcLlmSlot *slot = fc_llm_stage_slot(stage, start + (is_forward ? turn : count - 1 - turn));
            const bool is_stale =
                fc_llm_running_zero(stage->layout) == 3
                    ? slot != previous && pass->kind != FC_PASS_WEIGHT_GRADIENTS
                    : stage->layout->zero > 0 && is_forward && pass->is_first && slot->opens_bucket;
            const Visit visit = {pass, slot, turn == 0, turn == count - 1, is_stale, FC_NONE};
            g_array_append_val(visits, visit);
            previous = slot;
        }
    }
}

/* Returns a cursor at the pass that starts with visit `*next`, and moves that on to the following pass. */
static Cursor take_pass(const Writer *writer, int32_t *next, bool is_paired)
{
    const Cursor cursor = {*next, 0, is_paired, FC_NONE, FC_NONE};
    while (!visit_at(writer, (*next)++)->ends_pass)
        continue;
    return cursor;
}

static bool add_passes(Writer *writer, GError **error)
{
    for (int32_t next = 0; next < FC_LEN(writer->visits);) {
        const bool is_paired = visit_at(writer, next)->pass->is_paired;
        Cursor first = take_pass(writer, &next, is_paired);
        Cursor second = is_paired ? take_pass(writer, &next, true) : (Cursor){.visit = FC_NONE};
        while (first.visit != FC_NONE || second.visit != FC_NONE) {
            advance(writer, &second);
            advance(writer, &first);
        }
        if (!fc_check_not_cancelled(error))
            return false;
    }
    return true;
}

/* Two stages that hold the same weights add up their gradients. */
static void sum_with_twin(Writer *writer, const FcLlmStage *stage)
{
    const FcLlmLayout *layout = writer->layout;
    const bool is_dualpipe = fc_llm_is_dualpipe(layout);
    if (writer->sets->twins == FC_NONE || (!is_dualpipe && stage->number > 0 && stage->number < layout->pp - 1))
        return;
    const double embedding = writer->step->blocks[FC_LLM_EMBEDDING_KIND].parameters[FC_WEIGHTS_DENSE];
    const double parameters =
        is_dualpipe ? fc_llm_stage_owned(stage, 1) : embedding / (layout->zero >= 2 ? layout->shard_group : 1);
    add_main(writer,
             collective(writer->sets->twins, FC_ALLREDUCE, ceil(parameters) * fc_llm_gradient_bytes(layout)));
}

static bool write_stage(Writer writer, const FcLlmStage *stage, GError **error)
{
    g_autoptr(GArray) passes = fc_llm_passes(writer.layout, stage->number);
    g_autoptr(GArray) visits = writer.visits = FC_ARRAY_OF(Visit);
    g_autoptr(GArray) awaited = writer.awaited = FC_ARRAY_OF(int32_t);
    writer.stage = stage->number;
    list_visits(visits, stage, passes);
    if (!add_passes(&writer, error))
        return false;
    await(&writer, writer.last_data);
    sum_with_twin(&writer, stage);
    const FcLlmPricing pricing = fc_llm_step_pricing(writer.step);
    add_main(&writer, compute(fc_intern_string("optimizer"), fc_llm_stage_optimizer(stage, &pricing)));
    return true;
}

static const char **list_names(const FcLlm *llm)
{
    static const char *const passes[PASS_KINDS] = {"forward", "backward", "input gradients",
                                                   "weight gradients"};
    const char **names = FC_NEW(const char *, FC_LEN(llm->kinds) * PASS_KINDS);
    for (int32_t i = 0; i < FC_LEN(llm->kinds) * PASS_KINDS; i++) {
        g_autofree char *name =
            g_strconcat(fc_llm_kind(llm, i / PASS_KINDS)->name, " ", passes[i % PASS_KINDS], NULL);
        names[i] = fc_intern_string(name);
    }
    return names;
}

static FcWorkload *workload_of(const FcLlmStep *step)
{
    const FcLlmLayout *layout = &step->layout;
    FcWorkload *workload = fc_workload_new(step->llm->name, layout->tp * layout->cp * layout->dp * layout->pp);
    workload->model_flops = step->flops;
    workload->peak_flops_per_s = step->peak_flops_per_s;
    workload->parameters = fc_llm_parameters(step->llm);
    workload->active_parameters = fc_llm_active_parameters(step->llm);
    workload->has_experts = step->llm->experts > 0;
    workload->degrees = (FcDegrees){layout->tp, layout->cp, layout->pp, layout->vp, layout->dp, layout->ep};
    workload->tokens = (double)layout->sequence * layout->micro_batch * layout->micro_batches * layout->dp;
    workload->sequence = layout->sequence;
    workload->memory_bytes = step->memory_bytes;
    workload->capacity_bytes = step->capacity_bytes;
    for (int32_t rank = 0; rank < workload->rank_count; rank++)
        workload->program_of[rank] = fc_llm_stage_of(layout, rank);
    return workload;
}

FcWorkload *fc_llm_step_write(const FcLlmStep *step, GError **error)
{
    g_autoptr(FcWorkload) workload = workload_of(step);
    const FcLlmGroupSets sets = fc_llm_add_group_sets(workload, step);
    g_autofree const char **names = list_names(step->llm);
    for (int32_t stage = 0; stage < step->layout.pp; stage++) {
        FcRankProgram *program = fc_workload_program(workload, fc_workload_add_program(workload, NULL));
        if (!write_stage((Writer){&step->layout, step, &sets, names, program, .last_main = FC_NONE,
                                  .last_data = FC_NONE},
                         &step->stages[stage], error))
            return NULL;
    }
    return g_steal_pointer(&workload);
}

FcWorkload *fc_step_workload(const FcSettings *options, const FcJob *job, FcWarnings *warnings, GError **error)
{
    g_autoptr(FcLlmStep) step = fc_llm_step_new(options, job, warnings, error);
    return step ? fc_llm_step_write(step, error) : NULL;
}
