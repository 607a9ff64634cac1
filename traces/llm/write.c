/* Writes a step as a workload. Kernels, and the calls that they wait for, are on the main stream. */
#include <math.h>

#include "traces/llm/step.h"

enum {
    STREAM_MAIN,
    STREAM_BESIDE, /* a call that overlaps one piece of a block */
    STREAM_DATA,
    /* Two each, backward and forward, so that no transfer waits behind one that goes the other way. */
    STREAM_RECEIVE,
    STREAM_SEND = STREAM_RECEIVE + 2,
};

/* By number; FC_NONE where a group would have one member. */
typedef struct {
    int32_t groups[FC_GROUP_COUNT];
    int32_t
        pipelines[2]; /* backward, forward; with two stages their transfers could not be told apart otherwise */
    int32_t embedding;
} GroupSets;

/* A block's turn in a pass. */
typedef struct {
    FcLlmPass pass;
    const FcLlmSlot *slot;
    bool is_first;
    bool is_last;
    bool needs_weights;
} Visit;

typedef struct {
    const FcLlmStep *step;
    const GroupSets *group_sets;
    FcRankProgram *program;
    const char *names[FC_BLOCK_COUNT][2]; /* interned; backward, forward */
    GArray *awaited;                      /* int32_t: what the main stream's next operation waits for */
    int32_t last_main;
    int32_t last_data;
} Writer;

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

static FcOp compute(const char *name, double duration_s)
{
    return (FcOp){.kind = FC_OP_COMPUTE, .name = name, .duration_s = duration_s};
}

static FcOp collective(int32_t process_groups, FcCollective kind, double bytes)
{
    return (FcOp){.kind = FC_OP_COLLECTIVE,
                  .duration_s = -1,
                  .bytes = llround(bytes),
                  .collective = kind,
                  .process_groups = process_groups};
}

static void add_pieces(Writer *writer, const Visit *visit)
{
    const GArray *pieces = visit->pass.is_forward ? visit->slot->block->forward : visit->slot->block->backward;
    for (int32_t i = 0; i < FC_LEN(pieces); i++) {
        const FcLlmPiece *piece = &FC_ITEMS(pieces, FcLlmPiece)[i];
        const FcOp call = collective(writer->group_sets->groups[piece->group], piece->collective, piece->bytes);
        const int32_t beside = piece->overlaps ? add_aside(writer, STREAM_BESIDE, call) : FC_NONE;
        if (piece->group != FC_GROUP_NONE && !piece->overlaps)
            add_main(writer, call);
        if (piece->compute_s > 0)
            add_main(writer,
                     compute(writer->names[visit->slot->kind][visit->pass.is_forward], piece->compute_s));
        await(writer, beside);
    }
}

/* Returns the last of the bucket's calls, or FC_NONE if no other rank holds its weights. */
static int32_t add_bucket(Writer *writer, const FcLlmSlot *slot, FcCollective kind)
{
    int32_t last = FC_NONE;
    for (int32_t group = FC_GROUP_DATA; group < FC_GROUP_COUNT; group++) {
        const int32_t process_groups = writer->group_sets->groups[group];
        if (process_groups != FC_NONE && slot->bucket_parameters[group] > 0)
            writer->last_data = last =
                add_aside(writer, STREAM_DATA,
                          collective(process_groups, kind, slot->bucket_parameters[group] * FC_BF16_BYTES));
    }
    return last;
}

/* Each tensor-parallel rank passes on its share of the hidden states. A receive is posted ahead of its need. */
static void add_transfer(Writer *writer, FcOpKind kind, bool is_forward)
{
    const FcLlmLayout *layout = &writer->step->layout;
    const double bytes = fc_llm_activation_bytes(&writer->step->shape, layout);
    const FcOp op = {.kind = kind,
                     .stream = STREAM_RECEIVE + is_forward,
                     .duration_s = -1,
                     .bytes = (int64_t)ceil(bytes / layout->tp),
                     .collective = FC_SENDRECV,
                     .process_groups = writer->group_sets->pipelines[is_forward],
                     .peer = is_forward == (kind == FC_OP_SEND) ? 1 : layout->pp - 1};
    if (kind == FC_OP_SEND) {
        add_aside(writer, STREAM_SEND + is_forward, op);
        return;
    }
    await(writer, fc_program_add(writer->program, op, NULL, 0));
    if (!layout->has_sequence_parallel && layout->tp > 1)
        add_main(writer, collective(writer->group_sets->groups[FC_GROUP_TENSOR], FC_ALLGATHER, bytes));
}

/* ZeRO 1 and 2 gather the updated weights for the step's first micro-batch. ZeRO 3 gathers them at every visit,
 * unless the last visit left them there. */
static GArray *list_visits(const FcLlmStage *stage)
{
    GArray *visits = FC_ARRAY_OF(Visit);
    const FcLlmSlot *previous = NULL;
    for (int32_t i = 0; i < fc_llm_stage_pass_count(stage); i++) {
        const FcLlmPass pass = fc_llm_stage_pass(stage, i);
        const int32_t start = stage->chunk_starts[pass.chunk];
        const int32_t count = stage->chunk_starts[pass.chunk + 1] - start;
        for (int32_t turn = 0; turn < count; turn++) {
            const FcLlmSlot *slot =
                fc_llm_stage_slot(stage, start + (pass.is_forward ? turn : count - 1 - turn));
            const bool is_stale = stage->layout->zero > 0 && pass.is_forward && pass.micro_batch == 0;
            const Visit visit = {pass, slot, turn == 0, turn == count - 1,
                                 stage->layout->zero == 3 ? slot != previous : is_stale && slot->opens_bucket};
            g_array_append_val(visits, visit);
            previous = slot;
        }
    }
    return visits;
}

/* Starts to gather the next weights that are needed from visit `from` on. */
static int32_t prefetch(Writer *writer, const GArray *visits, int32_t from)
{
    for (int32_t i = from; i < FC_LEN(visits); i++)
        if (FC_ITEMS(visits, Visit)[i].needs_weights)
            return add_bucket(writer, FC_ITEMS(visits, Visit)[i].slot, FC_ALLGATHER);
    return FC_NONE;
}

static void add_passes(Writer *writer, const FcLlmStage *stage)
{
    const FcLlmLayout *layout = stage->layout;
    g_autoptr(GArray) visits = list_visits(stage);
    int32_t gathered = prefetch(writer, visits, 0);
    for (int32_t i = 0; i < FC_LEN(visits) && fc_check_not_cancelled(NULL); i++) {
        const Visit *visit = &FC_ITEMS(visits, Visit)[i];
        const bool is_forward = visit->pass.is_forward;
        if (visit->is_first && visit->slot->kind != (is_forward ? FC_BLOCK_EMBEDDING : FC_BLOCK_OUTPUT))
            add_transfer(writer, FC_OP_RECEIVE, is_forward);
        if (visit->needs_weights) {
            await(writer, gathered);
            gathered = prefetch(writer, visits, i + 1);
        }
        add_pieces(writer, visit);
        if (visit->is_last && visit->slot->kind != (is_forward ? FC_BLOCK_OUTPUT : FC_BLOCK_EMBEDDING))
            add_transfer(writer, FC_OP_SEND, is_forward);
        /* A GPU that keeps only its share of the gradients cannot add up micro-batches first. */
        if (!is_forward && (layout->zero >= 2 || visit->pass.micro_batch == layout->micro_batches - 1))
            add_bucket(writer, visit->slot, layout->zero > 0 ? FC_REDUCESCATTER : FC_ALLREDUCE);
    }
}

static void write_stage(const FcLlmStep *step, const FcLlmStage *stage, const GroupSets *group_sets,
                        FcRankProgram *program)
{
    static const char *const kinds[] = {"embedding", "layer", "expert layer", "output"};
    g_autoptr(GArray) awaited = FC_ARRAY_OF(int32_t);
    Writer writer = {step, group_sets, program, .awaited = awaited, .last_main = FC_NONE, .last_data = FC_NONE};
    for (int32_t i = 0; i < 2 * FC_BLOCK_COUNT; i++) {
        g_autofree char *name = g_strconcat(kinds[i / 2], i % 2 ? " forward" : " backward", NULL);
        writer.names[i / 2][i % 2] = fc_intern_string(name);
    }
    add_passes(&writer, stage);
    await(&writer, writer.last_data);
    if (group_sets->embedding != FC_NONE && (stage->number == 0 || stage->number == step->layout.pp - 1)) {
        const double shares = step->layout.zero >= 2 ? step->layout.dp * step->layout.cp : 1;
        const double parameters = step->blocks[FC_BLOCK_EMBEDDING].parameters[FC_GROUP_DATA];
        add_main(&writer,
                 collective(group_sets->embedding, FC_ALLREDUCE, ceil(parameters / shares) * FC_BF16_BYTES));
    }
    add_main(&writer, compute(fc_intern_string("optimizer"), fc_llm_stage_optimizer_s(stage, step->gpu)));
}

static int32_t add_process_groups(FcWorkload *workload, const FcLlmLayout *layout, const char *name,
                                  FcParallelDimension dimension, uint32_t axes)
{
    const int32_t size = fc_llm_group_size(layout, axes);
    if (size == 1)
        return FC_NONE;
    g_autofree int32_t *ranks = fc_llm_groups(layout, axes);
    return fc_workload_add_process_groups(workload, name, dimension, ranks, workload->rank_count / size, size);
}

/* The two ends of each pipeline, which add up the gradients of their tied weights. */
static int32_t add_embedding_process_groups(FcWorkload *workload, const FcProcessGroups *pipelines)
{
    g_autofree int32_t *ends = FC_NEW(int32_t, 2 * pipelines->group_count);
    for (int32_t i = 0; i < 2 * pipelines->group_count; i++)
        ends[i] = pipelines->ranks[i / 2 * pipelines->size + i % 2 * (pipelines->size - 1)];
    return fc_workload_add_process_groups(workload, "embedding", FC_DIMENSION_PIPELINE, ends,
                                          pipelines->group_count, 2);
}

static GroupSets add_group_sets(FcWorkload *workload, const FcLlmStep *step)
{
    static const struct {
        const char *name;
        FcParallelDimension dimension;
    } groups[FC_GROUP_COUNT] = {
        [FC_GROUP_TENSOR] = {"tp", FC_DIMENSION_TENSOR},
        [FC_GROUP_CONTEXT] = {"cp", FC_DIMENSION_CONTEXT},
        [FC_GROUP_EXPERT] = {"ep", FC_DIMENSION_EXPERT},
        [FC_GROUP_DATA] = {"dp", FC_DIMENSION_DATA},
        [FC_GROUP_EXPERT_DATA] = {"expert-dp", FC_DIMENSION_DATA},
    };
    const FcLlmLayout *layout = &step->layout;
    GroupSets group_sets;
    for (FcLlmGroup group = 0; group < FC_GROUP_COUNT; group++)
        group_sets.groups[group] = group == FC_GROUP_EXPERT_DATA && layout->ep == 1
                                       ? FC_NONE
                                       : add_process_groups(workload, layout, groups[group].name,
                                                            groups[group].dimension, fc_llm_group_axes(group));
    group_sets.pipelines[true] =
        add_process_groups(workload, layout, "pp-forward", FC_DIMENSION_PIPELINE, FC_BIT(FC_AXIS_PP));
    group_sets.pipelines[false] =
        add_process_groups(workload, layout, "pp-backward", FC_DIMENSION_PIPELINE, FC_BIT(FC_AXIS_PP));
    group_sets.embedding = step->shape.is_tied && layout->pp > 1
                               ? add_embedding_process_groups(
                                     workload, fc_workload_process_groups(workload, group_sets.pipelines[true]))
                               : FC_NONE;
    return group_sets;
}

FcWorkload *fc_llm_step_write(const FcLlmStep *step)
{
    const FcLlmLayout *layout = &step->layout;
    FcWorkload *workload = fc_workload_new(step->shape.name, layout->tp * layout->cp * layout->dp * layout->pp);
    workload->model_flops = step->flops;
    workload->peak_flops_per_s = layout->is_fp8 ? step->gpu->fp8_flops_per_s : step->gpu->flops_per_s;
    workload->tokens = (double)layout->sequence * layout->micro_batch * layout->micro_batches * layout->dp;
    workload->parameters = step->parameters;
    workload->degrees = (FcDegrees){layout->tp, layout->cp, layout->pp, layout->vp, layout->dp, layout->ep};
    workload->sequence = layout->sequence;
    workload->memory_bytes = step->memory_bytes;
    workload->capacity_bytes = step->capacity_bytes;
    for (int32_t rank = 0; rank < workload->rank_count; rank++)
        workload->program_of[rank] = fc_llm_stage_of(layout, rank);
    const GroupSets group_sets = add_group_sets(workload, step);
    for (int32_t stage = 0; stage < layout->pp; stage++)
        write_stage(step, &step->stages[stage], &group_sets,
                    fc_workload_program(workload, fc_workload_add_program(workload, NULL)));
    return workload;
}
