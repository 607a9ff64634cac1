/* The CSV in which AICB lists the calls that it runs on real GPUs. */
#include "base/csv.h"
#include "base/names.h"
#include "topologies/node.h"
#include "traces/formats/formats.h"
#include "traces/formats/matching.h"
#include "traces/formats/pipeline.h"
#include "traces/formats/tiling.h"
#include "traces/formats/words.h"

enum {
    TYPE,
    GROUP,
    GROUP_SIZE,
    BYTES,
    NEEDED_COLUMNS,
    STAGE = NEEDED_COLUMNS,
    COUNT,
    COLUMN_COUNT
};
static const char *const column_names[] = {"comm_type", "comm_group", "comm_group_size", "msg_size", "stage",
                                           "count",     NULL};

enum {
    TENSOR,
    DATA,
    EXPERT,
    EXPERT_DATA,
    EXPERT_TENSOR,
    PIPELINE,
    EVERYONE,
    GROUP_COUNT
};
static const char *const group_names[] = {"tp_group",    "dp_group", "ep_group",  "ep_dp_group",
                                          "ep_tp_group", "pp_group", "all_nodes", NULL};

typedef struct {
    FcOrigin origin;
    int64_t ranks;
    char separator; /* 0 until the header is read */
    int32_t column_count;
    int32_t columns[COLUMN_COUNT]; /* -1 where absent */
    int64_t sizes[GROUP_COUNT];    /* 0 where unused */
    GArray *ops;                   /* FcOp, whose group set is still one of the groups above */
    int32_t step_start;            /* in `ops`: where the last whole step starts, and ends */
    int32_t step_end;
    int64_t calls_read;
} Table;

static const char *cell_of(const Table *table, const GPtrArray *cells, int32_t column)
{
    return fc_csv_cell(cells, table->columns[column]);
}

/* Python prints an enumeration as "CommType.all_reduce". */
static const char *member_name(const char *cell)
{
    const char *dot = strchr(cell, '.');
    return dot ? dot + 1 : cell;
}

/* The lines before the rows: "[rank0 ~ rank127]", and the header. */
static bool read_preamble(Table *table, const char *line, GError **error)
{
    const char *last = strrchr(line, '~');
    if (last && strcasestr(line, "[rank")) {
        table->ranks =
            (int64_t)MIN(g_ascii_strtoull(last + strcspn(last, G_CSET_DIGITS), NULL, 10), FC_MAX_GPUS) + 1;
        return table->ranks <= FC_MAX_GPUS ||
               fc_fail_at(error, table->origin, "the ranks are past the limit of %d; give fewer", FC_MAX_GPUS);
    }
    if (!strcasestr(line, column_names[TYPE]))
        return true;
    table->separator = line[strcspn(line, ",;\t|")];
    g_autoptr(GPtrArray) cells = fc_csv_cells(line, table->separator);
    g_ptr_array_add(cells, NULL);
    for (int32_t i = 0; i < COLUMN_COUNT; i++) {
        table->columns[i] = fc_names_find((const char *const *)cells->pdata, column_names[i]);
        if (table->columns[i] < 0 && i < NEEDED_COLUMNS)
            return fc_fail_at(error, table->origin, "the header has no column \"%s\"; keep it as AICB wrote it",
                              column_names[i]);
    }
    table->column_count = FC_LEN(cells) - 1;
    return true;
}

static bool read_number(const Table *table, const GPtrArray *cells, int32_t column, int64_t min, int64_t max,
                        int64_t *value, GError **error)
{
    const char *cell = cell_of(table, cells, column);
    return (fc_parse_bytes(cell, value) && *value >= min && *value <= max) ||
           fc_fail_at(error, table->origin,
                      "%s \"%.60s\" cannot be used; give a whole number from %" PRId64 " to %" PRId64,
                      column_names[column], cell, min, max);
}

static bool read_group(Table *table, const GPtrArray *cells, FcOp *op, GError **error)
{
    const char *name = member_name(cell_of(table, cells, GROUP));
    op->process_groups = fc_word_is(name, "all") ? EVERYONE : fc_names_find(group_names, name);
    if (op->process_groups < 0) {
        g_autofree char *advice = fc_names_advice(group_names, name);
        return fc_fail_at(error, table->origin, "comm_group \"%.60s\" is not known; %s", name, advice);
    }
    int64_t size = 0;
    if (!read_number(table, cells, GROUP_SIZE, 1, FC_MAX_GPUS, &size, error))
        return false;
    if (table->sizes[op->process_groups] && table->sizes[op->process_groups] != size)
        return fc_fail_at(error, table->origin, "%s had %" PRId64 " ranks above; give it one size", name,
                          table->sizes[op->process_groups]);
    table->sizes[op->process_groups] = size;
    return true;
}

static bool read_row(Table *table, const char *line, GError **error)
{
    enum {
        BARRIER = FC_ALLTOALL + 1,
        SEND,
        RECEIVE,
        COMPUTATION,
        EPOCH_END
    };
    static const char *const types[] = {[FC_ALLREDUCE] = "all_reduce",
                                        [FC_ALLGATHER] = "all_gather",
                                        [FC_REDUCESCATTER] = "reduce_scatter",
                                        [FC_BROADCAST] = "broadcast",
                                        [FC_REDUCE] = "reduce",
                                        [FC_ALLTOALL] = "all_to_all",
                                        "barrier",
                                        "isend",
                                        "irecv",
                                        "computation",
                                        "epoch_end",
                                        NULL};
    g_autoptr(GPtrArray) cells = fc_csv_cells(line, table->separator);
    const char *name = member_name(cell_of(table, cells, TYPE));
    const int32_t type = fc_word_is(name, "all_gather_into_tensor")  ? FC_ALLGATHER
                         : fc_word_is(name, "reduce_scatter_tensor") ? FC_REDUCESCATTER
                                                                     : fc_names_find(types, name);
    if (type < 0) {
        g_autofree char *advice = fc_names_advice(types, name);
        return fc_fail_at(error, table->origin, "comm_type \"%.60s\" is not known; %s", name, advice);
    }
    if (type == EPOCH_END && FC_LEN(table->ops) > table->step_end) {
        table->step_start = table->step_end;
        table->step_end = FC_LEN(table->ops);
    }
    if (type >= COMPUTATION)
        return true;
    if (FC_LEN(cells) != table->column_count)
        return fc_fail_at(error, table->origin, "the row has %d cells, and the header %d; mend or remove it",
                          FC_LEN(cells), table->column_count);
    FcOp op = {type == SEND      ? FC_OP_SEND
               : type == RECEIVE ? FC_OP_RECEIVE
                                 : FC_OP_COLLECTIVE,
               .name = fc_intern_string(cell_of(table, cells, STAGE)),
               .duration_s = -1,
               .bytes = FC_BARRIER_BYTES,
               .collective = type < BARRIER ? (FcCollective)type : FC_ALLREDUCE,
               .line = table->origin.line};
    const bool spans_stages =
        type > BARRIER || fc_word_is(member_name(cell_of(table, cells, GROUP)), "embedding_group");
    int64_t count = 1;
    if ((!spans_stages && !read_group(table, cells, &op, error)) ||
        (type != BARRIER && !read_number(table, cells, BYTES, 0, FC_TIB, &op.bytes, error)) ||
        (table->columns[COUNT] >= 0 &&
         !read_number(table, cells, COUNT, 1, MAX(FC_MAX_UNROLLED_OPS - FC_LEN(table->ops), 1), &count, error)))
        return false;
    table->calls_read += count;
    op.process_groups = spans_stages ? FC_NONE : op.process_groups;
    for (; count > 0 && !g_str_has_prefix(op.name, "init"); count--)
        g_array_append_val(table->ops, op);
    return true;
}

static bool read_table(Table *table, FcInput *input, GError **error)
{
    for (char *line = NULL; fc_input_line(input, &line, error);) {
        if (!line)
            return true;
        table->origin = fc_input_origin(input);
        if (line[strspn(line, " \t,;|\"")] &&
            !(table->separator ? read_row : read_preamble)(table, line, error))
            return false;
    }
    return false;
}

typedef enum {
    BACKWARD,
    FORWARD,
    AFTERWARDS,
    PHASE_COUNT
} Phase;

static Phase phase_of(const FcOp *op)
{
    return g_str_has_prefix(op->name, "forward")    ? FORWARD
           : g_str_has_prefix(op->name, "backward") ? BACKWARD
                                                    : AFTERWARDS;
}

/* A stage makes each kind of transfer once a micro-batch. 0 if it makes none. */
static int32_t count_micro_batches(const GArray *ops, int64_t *transfer_bytes)
{
    int32_t counts[2][PHASE_COUNT] = {{0}}, micro_batches = 0;
    for (const FcOp *op = FC_ITEMS(ops, FcOp); op < FC_ITEMS(ops, FcOp) + ops->len; op++) {
        if (op->kind == FC_OP_COLLECTIVE)
            continue;
        const int32_t count = ++counts[op->kind == FC_OP_SEND][phase_of(op)];
        micro_batches = MAX(micro_batches, count);
        *transfer_bytes = MAX(*transfer_bytes, op->bytes);
    }
    return micro_batches;
}

static void add_slices(const FcPipeline *pipeline, const GArray *calls, int32_t count, bool is_forward)
{
    for (int64_t slice = 0, i = 0; slice < count; slice++) {
        fc_pipeline_begin_slice(pipeline, is_forward);
        for (; i < FC_LEN(calls) * (slice + 1) / count; i++)
            fc_program_add(pipeline->program, FC_ITEMS(calls, FcOp)[i], NULL, 0);
        fc_pipeline_end_slice(pipeline, is_forward);
    }
}

/* The stages are what the tensor-parallel and data-parallel groups leave of the ranks. */
static bool add_programs(const Table *table, const int32_t *group_sets, FcWorkload *workload,
                         FcUntimedCalls *untimed, GError **error)
{
    int64_t bytes = 0;
    const int32_t micro_batches = count_micro_batches(table->ops, &bytes);
    const int64_t stage_ranks = MAX(table->sizes[TENSOR], 1) * table->sizes[DATA];
    const int32_t stages =
        micro_batches > 0 && stage_ranks > 0 ? (int32_t)(workload->rank_count / stage_ranks) : 1;
    if ((int64_t)stages * FC_LEN(table->ops) > FC_MAX_UNROLLED_OPS)
        return fc_fail_at(error, fc_origin(table->origin.file, 0),
                          "%d stages of these calls are past the limit of %d; give fewer micro-batches", stages,
                          FC_MAX_UNROLLED_OPS);
    g_autoptr(GArray) backward = FC_ARRAY_OF(FcOp);
    g_autoptr(GArray) forward = FC_ARRAY_OF(FcOp);
    g_autoptr(GArray) afterwards = FC_ARRAY_OF(FcOp);
    GArray *const phases[PHASE_COUNT] = {backward, forward, afterwards};
    for (int32_t i = 0; i < FC_LEN(table->ops); i++) {
        FcOp op = FC_ITEMS(table->ops, FcOp)[i];
        if (stages > 1 && op.kind != FC_OP_COLLECTIVE)
            continue;
        if (op.process_groups == FC_NONE)
            fc_untimed_add(untimed, &op, table->origin.file,
                           "go between pipeline stages that the groups' sizes do not place");
        op.process_groups = op.process_groups == FC_NONE ? 0 : group_sets[op.process_groups];
        g_array_append_val(phases[stages > 1 ? phase_of(&op) : AFTERWARDS], op);
    }
    FcPipeline pipeline = fc_pipeline_new(workload, stages, bytes);
    while (fc_pipeline_next_stage(&pipeline, table->origin.file)) {
        add_slices(&pipeline, forward, micro_batches, true);
        add_slices(&pipeline, backward, micro_batches, false);
        for (int32_t i = 0; i < FC_LEN(afterwards); i++)
            fc_program_add(pipeline.program, FC_ITEMS(afterwards, FcOp)[i], NULL, 0);
    }
    return true;
}

/* Ranks are laid out as Megatron does: tensor parallelism innermost, then experts, data and pipeline. */
static bool fill_workload(const Table *table, FcWorkload *workload, FcUntimedCalls *untimed, GError **error)
{
    static const char *const names[] = {"tp", "dp", "ep", "dp-ep", "tp-ep", "pp", "world"};
    static const FcParallelDimension dimensions[] = {
        FC_DIMENSION_TENSOR, FC_DIMENSION_DATA,     FC_DIMENSION_EXPERT, FC_DIMENSION_DATA,
        FC_DIMENSION_EXPERT, FC_DIMENSION_PIPELINE, FC_DIMENSION_OTHER};
    const int64_t tp = MAX(table->sizes[TENSOR], 1);
    const int64_t strides[] = {
        1, tp, tp, tp * MAX(table->sizes[EXPERT], 1), 1, workload->rank_count / MAX(table->sizes[PIPELINE], 1),
        1};
    int32_t group_sets[GROUP_COUNT] = {0};
    for (int32_t i = 0; i < GROUP_COUNT; i++) {
        group_sets[i] = table->sizes[i] ? fc_tile_process_groups(workload, names[i], dimensions[i],
                                                                 table->sizes[i], strides[i])
                                        : 0;
        if (group_sets[i] < 0)
            return fc_fail_at(error, fc_origin(table->origin.file, 0),
                              "%s of %" PRId64 " ranks, %" PRId64 " apart, does not fill %d ranks; "
                              "start the file with the right \"[rank0 ~ rankN]\"",
                              group_names[i], table->sizes[i], strides[i], workload->rank_count);
    }
    workload->collectives_read = table->calls_read;
    workload->ranks_read = 1;
    return add_programs(table, group_sets, workload, untimed, error);
}

static void table_free(gpointer table)
{
    g_array_unref(((Table *)table)->ops);
    g_free(table);
}

static gpointer parse(FcTraceFiles *files, bool *needs_job_ranks, G_GNUC_UNUSED FcWarnings *warnings,
                      GError **error)
{
    Table *table = g_new(Table, 1);
    *table = (Table){.ops = FC_ARRAY_OF(FcOp)};
    if (!read_table(table, files->input, error)) {
        table_free(table);
        return NULL;
    }
    if (table->step_end > 0)
        g_array_remove_range(g_array_set_size(table->ops, (guint)table->step_end), 0, (guint)table->step_start);
    *needs_job_ranks = table->ranks == 0;
    return table;
}

static FcWorkload *build(gpointer parsed, int32_t job_ranks, FcWarnings *warnings, GError **error)
{
    const Table *table = parsed;
    g_autoptr(FcUntimedCalls) untimed = fc_untimed_new();
    fc_warn(warnings, "AICB's CSV records no compute time; the step is its calls back to back");
    g_autofree char *name = g_path_get_basename(table->origin.file);
    g_autoptr(FcWorkload) workload = fc_workload_new(name, table->ranks ? (int32_t)table->ranks : job_ranks);
    return fill_workload(table, workload, untimed, error) &&
                   fc_untimed_report(untimed, workload, warnings, error)
               ? g_steal_pointer(&workload)
               : NULL;
}

static bool recognises(FcBytes head)
{
    return strcasestr(head.bytes, column_names[GROUP_SIZE]) && strcasestr(head.bytes, column_names[TYPE]);
}

const FcTraceFormat fc_format_aicb_csv = {
    .name = "AICB's CSV",
    .is_one_file = true,
    .recognises = recognises,
    .parse = parse,
    .build = build,
    .free_parsed = table_free,
};
