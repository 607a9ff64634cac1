/* Writes a SimAI workload's rows as a step. SimAI charges a pipeline (pp - 1) / (ga x vpp) of the stage's busy
 * time as its bubble; here the same bubble arises from stages that wait for each other's ga x vpp slices. */
#include "base/scan.h"
#include "traces/formats/formats.h"
#include "traces/formats/pipeline.h"
#include "traces/formats/simai.h"
#include "traces/formats/tiling.h"

/* Rows from `first` up to `end`, or one of several equal shares of them. */
typedef struct {
    int32_t first;
    int32_t end;
    int32_t shares;
    int32_t share; /* from 0 */
} Slice;

typedef struct {
    const FcSimaiLayout *layout;
    const FcSimaiRow *rows;
    FcPipeline pipeline;
    int32_t group_sets[FC_SIMAI_GROUP_COUNT]; /* -1 until used */
    int64_t passes_left;
} Writer;

/* Ranks are laid out as SimAI does: tensor parallelism innermost, then experts, data and pipeline. */
static int32_t process_groups_of(Writer *writer, int32_t group)
{
    static const char *const names[] = {"tp", "dp", "ep", "dp-ep"};
    static const FcParallelDimension dimensions[] = {FC_DIMENSION_TENSOR, FC_DIMENSION_DATA,
                                                     FC_DIMENSION_EXPERT, FC_DIMENSION_DATA};
    FcWorkload *workload = writer->pipeline.workload;
    const int32_t tp = writer->layout->tp, ep = writer->layout->ep,
                  dp = workload->rank_count / tp / writer->layout->pp;
    const int32_t sizes[] = {tp, dp, ep, dp / ep}, strides[] = {1, tp, tp, tp * ep};
    if (writer->group_sets[group] < 0)
        writer->group_sets[group] =
            fc_tile_process_groups(workload, names[group], dimensions[group], sizes[group], strides[group]);
    return writer->group_sets[group];
}

/* Only a weight gradient's collective overlaps what follows. It is made whole, by the share that runs last. */
static void add_pass(Writer *writer, Slice slice, const FcSimaiRow *row, FcSimaiPassKind kind)
{
    if (--writer->passes_left < 0)
        return;
    FcRankProgram *program = writer->pipeline.program;
    const FcSimaiPass *pass = &row->passes[kind];
    const int32_t stream = kind == FC_SIMAI_WEIGHT_GRADIENT;
    const int32_t compute = fc_program_add(
        program, (FcOp){FC_OP_COMPUTE, 0, row->name, pass->compute_s / slice.shares, .line = row->line}, NULL,
        0);
    if (!pass->collectives || (stream == 1 && slice.share > 0))
        return;
    const int32_t shares = stream == 1 ? 1 : slice.shares;
    for (FcCollective collective = 0; collective < FC_COLLECTIVE_COUNT; collective++)
        if (pass->collectives & FC_BIT(collective))
            fc_program_add(program,
                           (FcOp){FC_OP_COLLECTIVE, stream, row->name, -1, fc_ceil_div(pass->bytes, shares),
                                  collective, process_groups_of(writer, pass->group), .line = row->line},
                           &compute, stream);
    if (row->update_s > 0)
        fc_program_add(
            program, (FcOp){FC_OP_IDLE, stream, row->name, row->update_s / shares, .line = row->line}, NULL, 0);
}

static void add_forward(Writer *writer, Slice slice)
{
    for (int32_t i = slice.first; i < slice.end && writer->passes_left >= 0; i++)
        add_pass(writer, slice, &writer->rows[i], FC_SIMAI_FORWARD);
}

static void add_backward(Writer *writer, Slice slice)
{
    for (int32_t i = slice.end - 1; i >= slice.first && writer->passes_left >= 0; i--) {
        int32_t first = i;
        while (writer->rows[i].starts_recomputing && first > 0 && !writer->rows[first].is_checkpoint)
            first--;
        add_forward(writer, (Slice){first, i, slice.shares, slice.share});
        add_pass(writer, slice, &writer->rows[i], FC_SIMAI_INPUT_GRADIENT);
        add_pass(writer, slice, &writer->rows[i], FC_SIMAI_WEIGHT_GRADIENT);
    }
}

/* No later stage waits for an embedding, so as in SimAI it adds nothing to the bubble. */
static void add_slice(Writer *writer, Slice slice, bool is_forward)
{
    Slice embedding = slice;
    slice.first +=
        slice.end - slice.first > 1 && strcmp(writer->rows[slice.first].name, "embedding_layer") == 0;
    embedding.end = slice.first;
    if (is_forward)
        add_forward(writer, embedding);
    fc_pipeline_begin_slice(&writer->pipeline, is_forward);
    (is_forward ? add_forward : add_backward)(writer, slice);
    fc_pipeline_end_slice(&writer->pipeline, is_forward);
    if (!is_forward)
        add_backward(writer, embedding);
}

/* AICB puts these before and after the micro-batches. */
static bool is_once_a_step(const FcSimaiRow *row)
{
    return fc_scan_finds("^((moe_)?grad_|optimizer|cross_entropy|(norm|layernorm|embedding_(grads|norm))$)",
                         row->name);
}

/* Whether the rows are so many copies of one run of rows, by their forward passes. */
static bool repeats(const FcSimaiRow *rows, int32_t first, int32_t end, int32_t copies)
{
    if (end - first < copies || (end - first) % copies != 0)
        return false;
    const int32_t period = (end - first) / copies;
    for (int32_t i = first + period; i < end; i++) {
        const FcSimaiPass *own = &rows[i].passes[FC_SIMAI_FORWARD],
                          *earlier = &rows[i - period].passes[FC_SIMAI_FORWARD];
        if (own->compute_s != earlier->compute_s || own->collectives != earlier->collectives ||
            own->bytes != earlier->bytes)
            return false;
    }
    return true;
}

/* Cuts between the copies where the rows repeat, but for an embedding before them and an output layer after.
 * Rows that do not repeat are divided among the slices if there are many, and otherwise each slice takes a
 * share of every row.
 */
static void cut(const FcSimaiRow *rows, Slice whole, int32_t count, GArray *slices)
{
    enum {
        MAX_ODD_ROWS = 2,
        MANY_ROWS = 8, /* in a slice */
    };
    int32_t first = whole.first, end = whole.end;
    bool is_regular = false;
    for (int32_t i = 0; !is_regular && i < (MAX_ODD_ROWS + 1) * (MAX_ODD_ROWS + 1); i++) {
        first = whole.first + i % (MAX_ODD_ROWS + 1);
        end = whole.end - i / (MAX_ODD_ROWS + 1);
        is_regular = (i == 0 || strcmp(rows[whole.first].name, "embedding_layer") == 0) &&
                     repeats(rows, first, end, count);
    }
    first = is_regular ? first : whole.first;
    const int64_t length = (is_regular ? end : whole.end) - first;
    const bool is_shared = whole.shares > 1 || (!is_regular && length < (int64_t)MANY_ROWS * count);
    for (int32_t i = 0; i < count; i++) {
        const Slice dealt = {i == 0 ? whole.first : first + (int32_t)(length * i / count),
                             i == count - 1 ? whole.end : first + (int32_t)(length * (i + 1) / count), 1, 0};
        const Slice shared = {whole.first, whole.end, whole.shares * count, whole.share * count + i};
        g_array_append_vals(slices, is_shared ? &shared : &dealt, 1);
    }
}

static Slice find_micro_batches(const GArray *rows)
{
    Slice body = {0, FC_LEN(rows), 1, 0};
    while (body.first < body.end && is_once_a_step(&FC_ITEMS(rows, FcSimaiRow)[body.first]))
        body.first++;
    while (body.first < body.end && is_once_a_step(&FC_ITEMS(rows, FcSimaiRow)[body.end - 1]))
        body.end--;
    return body;
}

bool fc_simai_write_step(FcWorkload *workload, const FcSimaiLayout *layout, const GArray *rows, GError **error)
{
    Writer writer = {layout,
                     FC_ITEMS(rows, FcSimaiRow),
                     fc_pipeline_new(workload, layout->pp, layout->transfer_bytes),
                     {-1, -1, -1, -1},
                     FC_MAX_UNROLLED_OPS};
    const Slice body = find_micro_batches(rows);
    const Slice before = {0, body.first, 1, 0}, after = {body.end, FC_LEN(rows), 1, 0};
    /* A slice's transfers count as one more pass each way. */
    writer.passes_left -= (int64_t)MIN(2.0 * layout->pp * layout->micro_batches * layout->chunks, INT32_MAX);
    g_autoptr(GArray) micro_batches = FC_ARRAY_OF(Slice);
    g_autoptr(GArray) slices = FC_ARRAY_OF(Slice);
    if (body.first < body.end && writer.passes_left >= 0)
        cut(writer.rows, body, layout->micro_batches, micro_batches);
    for (int32_t i = 0; i < FC_LEN(micro_batches); i++)
        cut(writer.rows, FC_ITEMS(micro_batches, Slice)[i], layout->chunks, slices);

    while (writer.passes_left >= 0 && fc_pipeline_next_stage(&writer.pipeline, layout->header.file)) {
        add_forward(&writer, before);
        for (int32_t i = 0; i < FC_LEN(slices); i++)
            add_slice(&writer, FC_ITEMS(slices, Slice)[i], true);
        add_forward(&writer, after);
        add_backward(&writer, after);
        for (int32_t i = FC_LEN(slices) - 1; i >= 0; i--)
            add_slice(&writer, FC_ITEMS(slices, Slice)[i], false);
        add_backward(&writer, before);
    }
    return writer.passes_left >= 0 || fc_fail_at(error, layout->header,
                                                 "the step is past the limit of %d passes over all its stages; "
                                                 "lower ga or vpp, or add checkpoints",
                                                 FC_MAX_UNROLLED_OPS);
}
