/* Turns the graphs of Chakra execution traces into programs. */
#include "base/intern.h"
#include "topologies/node.h"
#include "traces/formats/chakra_graph.h"
#include "traces/formats/formats.h"
#include "traces/formats/matching.h"
#include "traces/formats/tiling.h"

typedef struct {
    FcWorkload *workload;
    FcWarnings *warnings;
    FcUntimedCalls *untimed;
    GHashTable *groups;
    GHashTable *group_sets; /* by name; -1 for a group that cannot be laid out */
    bool has_every_rank;
} Job;

/* One graph on its way to a program. */
typedef struct {
    const FcChakraGraph *graph;
    FcRankProgram *program;
    int32_t *op_of; /* by node */
    int32_t last_kernel;
} Rank;

typedef struct {
    int64_t kind;
    int64_t number;
    int64_t peer;
} Stream;

enum {
    HOST_THREAD = -1,
    RECORDED_STREAM = -2,
    BARRIER = 9,
};

static bool is_call(const FcChakraNode *node)
{
    return node->type >= FC_CHAKRA_SEND && !fc_chakra_is_on_host(node);
}

static int64_t peer_of(const FcChakraNode *node)
{
    return node->type == FC_CHAKRA_COLLECTIVE
               ? -1
               : node->values[node->type == FC_CHAKRA_SEND ? FC_CHAKRA_DESTINATION : FC_CHAKRA_SOURCE];
}

static int32_t member_of(const FcProcessGroups *process_groups, int64_t rank)
{
    const int32_t count = process_groups->group_count * process_groups->size;
    if (rank < count && process_groups->ranks[rank] == rank)
        return (int32_t)rank;
    for (int32_t i = 0; i < count; i++)
        if (process_groups->ranks[i] == rank)
            return i;
    return -1;
}

/* Where one rank stands for all, each of the others needs a group of the same shape. */
static int32_t add_process_groups(const Job *job, const char *name, const int32_t *ranks, int32_t size)
{
    if (job->has_every_rank)
        return fc_workload_add_process_groups(job->workload, name, FC_DIMENSION_OTHER, ranks, 1, size);
    return fc_tile_process_groups(job->workload, name, FC_DIMENSION_OTHER, size, fc_stride_of(ranks, size));
}

/* Transfers are matched in order on a group set, so those with a tag get one for the tag and their two ranks.
 */
static int32_t find_process_groups(const Job *job, int32_t rank, const FcChakraNode *node)
{
    const int64_t peer = peer_of(node);
    const int64_t tag = job->has_every_rank && peer >= 0 && peer != rank ? node->values[FC_CHAKRA_TAG] : 0;
    const int32_t pair[] = {(int32_t)MIN(rank, peer), (int32_t)MAX(rank, peer)};
    const GArray *members = g_hash_table_lookup(job->groups, node->group);
    g_autofree char *name = tag > 0 ? g_strdup_printf("ranks %d and %d, tag %" PRId64, pair[0], pair[1], tag)
                            : node->group ? g_strdup_printf("pg %s", node->group)
                                          : g_strdup("world");
    gpointer known = NULL;
    if (g_hash_table_lookup_extended(job->group_sets, name, NULL, &known))
        return GPOINTER_TO_INT(known);
    int32_t process_groups = -1;
    if (tag > 0)
        process_groups = add_process_groups(job, name, pair, FC_COUNT(pair));
    else if (members && FC_LEN(members) > 0)
        process_groups = add_process_groups(job, name, FC_ITEMS(members, int32_t), FC_LEN(members));
    else if (members || !node->group || strcmp(node->group, "0") == 0) /* PyTorch's default group */
        process_groups =
            fc_tile_process_groups(job->workload, name, FC_DIMENSION_OTHER, job->workload->rank_count, 1);
    g_hash_table_insert(job->group_sets, g_steal_pointer(&name), GINT_TO_POINTER(process_groups));
    return process_groups;
}

/* Returns why the call cannot be timed, or NULL. */
static const char *describe_call(const Job *job, int32_t rank, const FcChakraNode *node, FcOp *op)
{
    /* By comm_type. NCCL runs gather and scatter as sends, whose root is not recorded. */
    static const int32_t collectives[] = {
        FC_ALLREDUCE, FC_REDUCE,        FC_ALLGATHER,     -1,          -1, FC_BROADCAST,
        FC_ALLTOALL,  FC_REDUCESCATTER, FC_REDUCESCATTER, FC_ALLREDUCE};
    const bool is_collective = node->type == FC_CHAKRA_COLLECTIVE;
    const int64_t type = node->values[FC_CHAKRA_COMM_TYPE];
    const int64_t bytes = is_collective && type == BARRIER ? FC_BARRIER_BYTES : node->values[FC_CHAKRA_BYTES];
    op->duration_s = node->duration_s > 0 ? node->duration_s : -1;
    job->workload->has_recorded_kernels |= node->duration_s > 0;
    if (bytes < 0)
        return "have no comm_size; convert the trace again with sizes";
    if (is_collective && (type < 0 || type >= FC_COUNT(collectives) || collectives[type] < 0))
        return "are gathers or scatters, or have no known comm_type, and are not simulated";
    if (!is_collective && peer_of(node) < 0)
        return "are sends or receives with no comm_dst or comm_src; add the peers";
    if (node->skips_a_dimension && !node->group)
        return "span only some dimensions (involved_dim) of a network that the trace does not describe; give "
               "them a pg_name";
    const int32_t number = find_process_groups(job, rank, node);
    if (number < 0)
        return "are on groups whose members are unknown or unevenly spaced; give every rank's file, or put a "
               ".json "
               "file beside the trace that maps each pg_name to its ranks";
    const FcProcessGroups *process_groups = fc_workload_process_groups(job->workload, number);
    const int32_t own = member_of(process_groups, rank);
    const int32_t other = is_collective ? own : member_of(process_groups, peer_of(node));
    if (own < 0 || other < 0 || own / process_groups->size != other / process_groups->size)
        return "are on groups that do not hold their rank or its peer; mend the list of members";
    op->kind = is_collective ? FC_OP_COLLECTIVE : node->type == FC_CHAKRA_SEND ? FC_OP_SEND : FC_OP_RECEIVE;
    op->collective = is_collective ? (FcCollective)collectives[type] : FC_SENDRECV;
    op->process_groups = number;
    op->peer = (other - own + process_groups->size) % process_groups->size;
    op->bytes = bytes * (op->collective == FC_ALLGATHER ? process_groups->size : 1);
    return op->bytes > FC_TIB ? "gather more than the limit of 1 TiB" : NULL;
}

static Stream stream_of(const FcChakraNode *node, const FcOp *op)
{
    const int64_t stream = node->values[FC_CHAKRA_STREAM];
    const int64_t thread = node->values[FC_CHAKRA_THREAD];
    if (fc_chakra_is_on_host(node))
        return (Stream){HOST_THREAD, thread, 0};
    if (op->kind != FC_OP_SEND && op->kind != FC_OP_RECEIVE && (stream >= 0 || thread >= 0))
        return (Stream){RECORDED_STREAM, stream >= 0 ? stream : thread, 0};
    return (Stream){op->kind, op->process_groups, op->peer};
}

/* Streams run in order, so the latest cause on each other stream says it all. */
static void add_cause(const FcRankProgram *program, int32_t stream, int32_t cause, GArray *causes)
{
    const int32_t its_stream = fc_program_op(program, cause)->stream;
    for (int32_t i = 0; i < FC_LEN(causes); i++) {
        int32_t *known = &FC_ITEMS(causes, int32_t)[i];
        if (fc_program_op(program, *known)->stream == its_stream) {
            *known = MAX(*known, cause);
            return;
        }
    }
    if (its_stream != stream)
        g_array_append_val(causes, cause);
}

static void find_causes(const Rank *rank, const FcChakraNode *node, int32_t stream, GArray *causes)
{
    const FcRankProgram *program = rank->program;
    bool needs_the_gpu = false;
    for (int32_t i = 0; i < node->need_count; i++) {
        const int32_t need = FC_ITEMS(rank->graph->needs, int32_t)[node->first_need + i];
        const FcOp *cause = fc_program_op(program, rank->op_of[need]);
        needs_the_gpu |= !fc_chakra_is_on_host(fc_chakra_node(rank->graph, need));
        if (cause->kind != FC_OP_SEND) {
            add_cause(program, stream, rank->op_of[need], causes);
            continue;
        }
        for (int32_t j = 0; j < cause->cause_count; j++)
            add_cause(program, stream, FC_ITEMS(program->causes, int32_t)[cause->first_cause + j], causes);
    }
    if (is_call(node) && rank->graph->has_host_nodes && !needs_the_gpu && rank->last_kernel >= 0)
        add_cause(program, stream, rank->last_kernel, causes);
}

static void warn_of_node(const Job *job, const FcChakraNode *node, const FcOp *op)
{
    if (op->kind == FC_OP_COMPUTE && g_str_has_prefix(node->name, "COMP_NODE_") &&
        g_str_has_suffix(node->name, "_FWD"))
        fc_warn(job->warnings, "the trace was converted from a text workload, whose compute figures are copied "
                               "unscaled; they are taken as microseconds");
    else if (node->duration_s == 0 && (node->type == FC_CHAKRA_LOAD || node->type == FC_CHAKRA_STORE ||
                                       (op->kind == FC_OP_COMPUTE && node->values[FC_CHAKRA_FLOPS] > 0)))
        fc_warn(job->warnings, "compute or memory nodes have a size but no duration_micros, so the step is too "
                               "short by their time; add durations");
    else if (fc_chakra_is_on_host(node) && node->type >= FC_CHAKRA_SEND && node->values[FC_CHAKRA_BYTES] > 0)
        fc_warn(job->warnings, "calls on the host (is_cpu_op) keep their recorded time, and are not simulated");
}

static bool fill_program(const Job *job, const FcChakraGraph *graph, FcRankProgram *program, GError **error)
{
    g_autoptr(FcIntern) streams = fc_intern_new(sizeof(Stream));
    g_autofree int32_t *op_of = FC_NEW(int32_t, FC_LEN(graph->nodes));
    g_autoptr(GArray) causes = FC_ARRAY_OF(int32_t);
    Rank rank = {graph, program, op_of, -1};
    for (int32_t i = 0; i < FC_LEN(graph->order); i++) {
        if (!fc_check_not_cancelled(error))
            return false;
        const int32_t index = FC_ITEMS(graph->order, int32_t)[i];
        const FcChakraNode *node = fc_chakra_node(graph, index);
        const bool is_kernel = node->type == FC_CHAKRA_COMPUTE && !fc_chakra_is_on_host(node);
        FcOp op = {is_kernel ? FC_OP_COMPUTE : FC_OP_IDLE, .name = fc_intern_string(node->name),
                   .duration_s = node->duration_s};
        const char *lack = is_call(node) ? describe_call(job, graph->rank, node, &op) : NULL;
        if (lack)
            fc_untimed_add(job->untimed, &op, graph->file, lack);
        warn_of_node(job, node, &op);
        const Stream stream = stream_of(node, &op);
        op.stream = fc_intern(streams, &stream);
        find_causes(&rank, node, op.stream, g_array_set_size(causes, 0));
        op_of[index] = fc_program_add(program, op, FC_ITEMS(causes, int32_t), FC_LEN(causes));
        rank.last_kernel = is_kernel ? op_of[index] : rank.last_kernel;
    }
    return true;
}

static gint by_rank(gconstpointer a, gconstpointer b)
{
    return (*(FcChakraGraph *const *)a)->rank - (*(FcChakraGraph *const *)b)->rank;
}

static bool read_graphs(FcTraceFiles *files, GHashTable *groups, GPtrArray *graphs, FcWarnings *warnings,
                        GError **error)
{
    for (bool has_next = true; has_next;) {
        FcChakraGraph *graph = fc_chakra_graph_read(files->input, groups, warnings, error);
        if (!graph)
            return false;
        g_ptr_array_add(graphs, graph);
        has_next = fc_trace_files_next(files);
        if (graph->rank < 0 && (has_next || FC_LEN(graphs) > 1))
            return fc_fail_at(error, fc_origin(graph->file, 0),
                              "the name gives no rank; name each file PREFIX.RANK.et");
        graph->rank = MAX(graph->rank, 0);
    }
    g_ptr_array_sort(graphs, by_rank);
    for (int32_t i = 1; i < FC_LEN(graphs); i++) {
        const FcChakraGraph *before = graphs->pdata[i - 1];
        const FcChakraGraph *graph = graphs->pdata[i];
        if (graph->rank == before->rank)
            return fc_fail_at(error, fc_origin(graph->file, 0),
                              "this and %s are both rank %d; keep one job a folder", before->file, graph->rank);
    }
    return true;
}

/* The graphs, and what they show of the job as a whole. */
typedef struct {
    GPtrArray *graphs; /* FcChakraGraph, by rank */
    GHashTable *groups;
    int64_t calls;
    int64_t min_ranks;
    bool lists_members;
    GHashTable *callers; /* the ranks that call on each named group, in the form of `groups` */
} Trace;

static void trace_free(gpointer data)
{
    Trace *trace = data;
    g_ptr_array_unref(trace->graphs);
    g_hash_table_unref(trace->groups);
    g_hash_table_unref(trace->callers);
    g_free(trace);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Trace, trace_free)

static void survey_graph(const FcChakraGraph *graph, Trace *trace)
{
    trace->min_ranks = MAX(trace->min_ranks, graph->rank + 1);
    for (int32_t i = 0; i < FC_LEN(graph->nodes); i++) {
        const FcChakraNode *node = fc_chakra_node(graph, i);
        if (!is_call(node))
            continue;
        trace->calls++;
        trace->min_ranks = MAX(trace->min_ranks, MIN(peer_of(node), FC_MAX_GPUS) + 1);
        if (!node->group)
            continue;
        GArray *ranks = g_hash_table_lookup(trace->callers, node->group);
        if (!ranks) {
            ranks = FC_ARRAY_OF(int32_t);
            g_hash_table_insert(trace->callers, (gpointer)node->group, ranks);
        }
        if (FC_LEN(ranks) == 0 || FC_ITEMS(ranks, int32_t)[FC_LEN(ranks) - 1] != graph->rank)
            g_array_append_val(ranks, graph->rank);
    }
}

static void survey_groups(Trace *trace)
{
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, trace->groups);
    for (gpointer value = NULL; g_hash_table_iter_next(&entries, NULL, &value);) {
        const GArray *ranks = value;
        for (int32_t i = 0; i < FC_LEN(ranks); i++)
            trace->min_ranks = MAX(trace->min_ranks, FC_ITEMS(ranks, int32_t)[i] + 1);
        trace->lists_members |= FC_LEN(ranks) > 0;
    }
}

static void take_callers_as_members(const Trace *trace)
{
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, trace->callers);
    for (gpointer name = NULL, ranks = NULL; g_hash_table_iter_next(&entries, &name, &ranks);) {
        if (g_hash_table_contains(trace->groups, name))
            continue;
        g_hash_table_insert(trace->groups, name, g_array_ref(ranks));
    }
}

/* A generated trace may give its work only as operations and bytes. */
static bool check_durations(const FcChakraGraph *graph, GError **error)
{
    bool has_size = false, has_duration = false;
    for (int32_t i = 0; i < FC_LEN(graph->nodes); i++) {
        const FcChakraNode *node = fc_chakra_node(graph, i);
        has_size |= !is_call(node) && node->values[FC_CHAKRA_FLOPS] > 0;
        has_duration |= !is_call(node) && node->duration_s > 0;
    }
    return !has_size || has_duration ||
           fc_fail_at(error, fc_origin(graph->file, 0),
                      "the compute nodes have num_ops but no duration_micros, so their time is unknown; add "
                      "durations, "
                      "or generate the step with --model");
}

static bool has_every_rank(const Trace *trace)
{
    return FC_LEN(trace->graphs) > 1 && FC_LEN(trace->graphs) == trace->min_ranks;
}

static bool says_ranks(const Trace *trace)
{
    return has_every_rank(trace) || trace->lists_members;
}

static gpointer parse(FcTraceFiles *files, bool *needs_job_ranks, FcWarnings *warnings, GError **error)
{
    g_autoptr(Trace) trace = g_new(Trace, 1);
    *trace = (Trace){g_ptr_array_new_with_free_func((GDestroyNotify)fc_chakra_graph_free),
                     fc_chakra_groups_new(), .callers = fc_chakra_groups_new()};
    if (!read_graphs(files, trace->groups, trace->graphs, warnings, error))
        return NULL;
    const FcChakraGraph *first = trace->graphs->pdata[0];
    if (!check_durations(first, error))
        return NULL;
    for (int32_t i = 0; i < FC_LEN(trace->graphs); i++)
        survey_graph(trace->graphs->pdata[i], trace);
    g_autofree char *folder = g_path_get_dirname(first->file);
    if (g_hash_table_size(trace->callers) > 0 && g_hash_table_size(trace->groups) == 0 &&
        !fc_chakra_groups_read(folder, trace->groups, warnings, error))
        return NULL;
    survey_groups(trace);
    if (trace->min_ranks > FC_MAX_GPUS) {
        fc_fail_at(error, fc_origin(first->file, 0),
                   "a peer's rank is past the limit of %d GPUs; check comm_src and comm_dst", FC_MAX_GPUS);
        return NULL;
    }
    if (has_every_rank(trace))
        take_callers_as_members(trace);
    *needs_job_ranks = !says_ranks(trace);
    return g_steal_pointer(&trace);
}

static bool add_programs(const Job *job, const Trace *trace, GError **error)
{
    FcWorkload *workload = job->workload;
    const GPtrArray *graphs = trace->graphs;
    if (!job->has_every_rank) {
        const FcChakraGraph *first = graphs->pdata[0];
        fc_warn_at(job->warnings, fc_origin(first->file, 0),
                   "only %d of %d ranks %s a trace, so rank %d stands for all%s", FC_LEN(graphs),
                   workload->rank_count, FC_LEN(graphs) == 1 ? "has" : "have", first->rank,
                   says_ranks(trace) ? "" : "; the trace does not say how many ranks it had");
        return fill_program(job, first, fc_tile_program(workload, first->file), error);
    }
    for (int32_t rank = 0; rank < FC_LEN(graphs); rank++) {
        const FcChakraGraph *graph = graphs->pdata[rank];
        workload->program_of[rank] = fc_workload_add_program(workload, graph->file);
        if (!fill_program(job, graph, fc_workload_program(workload, rank), error))
            return false;
    }
    return true;
}

static FcWorkload *build(gpointer parsed, int32_t job_ranks, FcWarnings *warnings, GError **error)
{
    const Trace *trace = parsed;
    const FcChakraGraph *first = trace->graphs->pdata[0];
    g_autofree char *name = g_path_get_basename(first->file);
    g_autoptr(FcWorkload) workload = fc_workload_new(name, (int32_t)MAX(trace->min_ranks, job_ranks));
    workload->collectives_read = trace->calls;
    workload->ranks_read = FC_LEN(trace->graphs);
    g_autoptr(FcUntimedCalls) untimed = fc_untimed_new();
    g_autoptr(GHashTable) group_sets = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const Job job = {workload, warnings, untimed, trace->groups, group_sets, has_every_rank(trace)};
    return add_programs(&job, trace, error) && fc_match_calls(workload, untimed, warnings, error) &&
                   fc_untimed_report(untimed, workload, warnings, error)
               ? g_steal_pointer(&workload)
               : NULL;
}

const FcTraceFormat fc_format_chakra = {
    .name = "Chakra trace",
    .recognises = fc_chakra_recognises,
    .parse = parse,
    .build = build,
    .free_parsed = trace_free,
};
