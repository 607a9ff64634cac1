/* Turns the calls in NCCL's debug output into programs. */
#include "base/intern.h"
#include "traces/formats/formats.h"
#include "traces/formats/matching.h"
#include "traces/formats/nccl_log_records.h"
#include "traces/formats/tiling.h"

#define LOG_FULLY                                                                                              \
    "run with NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,COLL and give every rank's log from its start"

/* The handles on one communicator that the log shows, by rank. */
typedef struct {
    FcLogComm **members;
    int32_t count;
} Group;

static gint by_id_and_rank(gconstpointer one, gconstpointer other)
{
    const FcLogComm *a = *(FcLogComm *const *)one;
    const FcLogComm *b = *(FcLogComm *const *)other;
    const int order = g_strcmp0(a->id, b->id);
    return order ? order : a->rank - b->rank;
}

static GArray *list_groups(FcLog *log)
{
    GArray *groups = FC_ARRAY_OF(Group);
    g_ptr_array_sort(log->comms, by_id_and_rank);
    FcLogComm **comms = (FcLogComm **)log->comms->pdata;
    for (int32_t i = 0; i < FC_LEN(log->comms); i++) {
        if (i == 0 || !comms[i]->id || g_strcmp0(comms[i]->id, comms[i - 1]->id) != 0)
            g_array_append_vals(groups, &(Group){comms + i, 0}, 1);
        FC_ITEMS(groups, Group)[FC_LEN(groups) - 1].count++;
    }
    return groups;
}

static bool is_used(const Group *group)
{
    for (int32_t i = 0; i < group->count; i++)
        if (group->members[i]->is_used)
            return true;
    return false;
}

/* Whether every member is known, is a GPU of its own, and has its calls in the log. */
static bool is_whole(const Group *group)
{
    g_autoptr(GHashTable) gpus = g_hash_table_new(NULL, NULL);
    for (int32_t i = 0; i < group->count; i++) {
        const FcLogComm *comm = group->members[i];
        if (comm->rank != i || comm->size != group->count || FC_LEN(comm->gpu->calls) == 0 ||
            !g_hash_table_add(gpus, comm->gpu))
            return false;
    }
    return true;
}

static bool has_every_rank(const FcLog *log, const GArray *groups)
{
    for (int32_t i = 0; i < FC_LEN(groups); i++) {
        const Group *group = &FC_ITEMS(groups, Group)[i];
        if (!is_whole(group) && (is_used(group) || group->members[0]->size > FC_LEN(log->gpus)))
            return false;
    }
    return log->damaged_count == 0;
}

/* Returns why the call cannot be timed, or NULL. */
static const char *describe_call(const FcLogCall *call, FcOp *op)
{
    const FcLogComm *comm = call->comm;
    if (call->kind == FC_OP_OPAQUE || call->bytes < 0)
        return "are of an operation or a datatype that is not simulated";
    if (call->kind != FC_OP_COLLECTIVE && comm->rank < 0)
        return "are sends or receives, and the log lacks the Init lines that give their ranks; " LOG_FULLY;
    if (comm->process_groups < 0)
        return "are on communicators whose members cannot be worked out; " LOG_FULLY;
    if (call->kind != FC_OP_COLLECTIVE && call->root >= comm->size)
        return "name a peer that is not in their communicator; remove the lines if they are damaged";
    const bool counts_a_share = call->collective == FC_ALLGATHER || call->collective == FC_REDUCESCATTER ||
                                call->collective == FC_ALLTOALL;
    if (call->bytes > FC_TIB / (counts_a_share ? comm->size : 1))
        return "are past the limit of 1 TiB";
    op->bytes = call->bytes * (counts_a_share ? comm->size : 1);
    op->process_groups = comm->process_groups;
    op->peer = call->kind == FC_OP_COLLECTIVE ? 0 : (call->root - comm->rank + comm->size) % comm->size;
    return NULL;
}

typedef struct {
    int32_t kind;
    int32_t process_groups;
    int64_t peer;
} Lane;

/* A transfer that no collective has waited for yet. */
typedef struct {
    int32_t op;
    uint64_t cuda_stream;
} Pending;

/* Collectives take stream 0. Transfers take one for each peer and direction, which is how NCCL runs a group:
 * side by side, and in order with one peer. A collective waits for those on its own CUDA stream. */
static void fill_program(const FcLogGpu *gpu, FcRankProgram *program, FcUntimedCalls *untimed)
{
    g_autoptr(FcIntern) lanes = fc_intern_new(sizeof(Lane));
    g_autoptr(GArray) pending = FC_ARRAY_OF(Pending); /* by lane */
    g_autoptr(GArray) causes = FC_ARRAY_OF(int32_t);
    int32_t last_collective = -1;
    for (int32_t i = 0; i < FC_LEN(gpu->calls); i++) {
        const FcLogCall *call = &FC_ITEMS(gpu->calls, FcLogCall)[i];
        FcOp op = {call->kind, .duration_s = -1, .collective = call->collective, .line = call->line};
        const char *lack = describe_call(call, &op);
        if (lack)
            fc_untimed_add(untimed, &op, gpu->file, lack);
        if (op.kind == FC_OP_SEND || op.kind == FC_OP_RECEIVE) {
            const int32_t lane = fc_intern(lanes, &(Lane){(int32_t)op.kind, op.process_groups, op.peer});
            op.stream = lane + 1;
            FC_ITEMS(g_array_set_size(pending, (guint)lanes->count), Pending)
            [lane] = (Pending){i, call->stream};
            fc_program_add(program, op, &last_collective, last_collective >= 0);
            continue;
        }
        g_array_set_size(causes, 0);
        for (int32_t lane = 0; lane < FC_LEN(pending); lane++) {
            Pending *transfer = &FC_ITEMS(pending, Pending)[lane];
            if (transfer->op >= 0 && transfer->cuda_stream == call->stream) {
                g_array_append_val(causes, transfer->op);
                transfer->op = -1;
            }
        }
        last_collective = fc_program_add(program, op, FC_ITEMS(causes, int32_t), FC_LEN(causes));
    }
}

static gint by_host_and_device(gconstpointer one, gconstpointer other)
{
    const FcLogGpu *a = *(FcLogGpu *const *)one;
    const FcLogGpu *b = *(FcLogGpu *const *)other;
    const int order = strverscmp(a->host, b->host);
    return order ? order : FC_COMPARE(a->device, b->device);
}

static void number_gpus(FcLog *log, const GArray *groups, FcWarnings *warnings)
{
    g_ptr_array_sort(log->gpus, by_host_and_device);
    const Group *world = NULL;
    for (int32_t i = 0; i < FC_LEN(groups); i++) {
        const Group *group = &FC_ITEMS(groups, Group)[i];
        if (group->count == FC_LEN(log->gpus) && is_whole(group) &&
            (!world || group->members[0]->serial < world->members[0]->serial))
            world = group;
    }
    for (int32_t rank = 0; rank < FC_LEN(log->gpus); rank++)
        (world ? world->members[rank]->gpu : (FcLogGpu *)log->gpus->pdata[rank])->rank = rank;
    if (!world)
        fc_warn(warnings,
                "no communicator holds all %d GPUs of the log; they are taken as one job, ranked by host and "
                "device",
                FC_LEN(log->gpus));
}

static const char *process_groups_name(const FcLogComm *comm)
{
    g_autofree char *name = g_strdup_printf("comm %d", comm->serial);
    return fc_intern_string(name);
}

static FcWorkload *build_every_rank(const char *name, FcLog *log, const GArray *groups, FcUntimedCalls *untimed,
                                    FcWarnings *warnings)
{
    FcWorkload *workload = fc_workload_new(name, FC_LEN(log->gpus));
    number_gpus(log, groups, warnings);
    g_autofree int32_t *ranks = FC_NEW(int32_t, workload->rank_count);
    for (int32_t i = 0; i < FC_LEN(groups); i++) {
        const Group *group = &FC_ITEMS(groups, Group)[i];
        if (!is_used(group))
            continue;
        for (int32_t m = 0; m < group->count; m++) {
            ranks[m] = group->members[m]->gpu->rank;
            group->members[m]->process_groups = FC_LEN(workload->group_sets);
        }
        fc_workload_add_process_groups(workload, process_groups_name(group->members[0]), FC_DIMENSION_OTHER,
                                       ranks, 1, group->count);
    }
    for (int32_t i = 0; i < FC_LEN(log->gpus); i++) {
        const FcLogGpu *gpu = log->gpus->pdata[i];
        workload->program_of[gpu->rank] = fc_workload_add_program(workload, gpu->file);
        fill_program(gpu, fc_workload_program(workload, i), untimed);
    }
    return workload;
}

/* How far apart a communicator's members are, going by those whose rank in the job is known. */
static int64_t guess_stride(const Group *group, const FcLogComm *own, int32_t job_ranks, int32_t ranked_gpus)
{
    for (int32_t i = 0; own->gpu->rank >= 0 && i < group->count; i++) {
        const FcLogComm *other = group->members[i];
        if (other->gpu->rank >= 0 && other->rank != own->rank)
            return ABS((other->gpu->rank - own->gpu->rank) / (other->rank - own->rank));
    }
    /* None of the GPUs logged beside this one is a member, so the members are far apart. */
    return own->id && ranked_gpus > 1 ? job_ranks / own->size : 1;
}

static void tile_communicator(FcWorkload *workload, const Group *group, FcLogComm *comm, int32_t ranked_gpus,
                              FcWarnings *warnings)
{
    const bool is_partial = comm->size > 1 && comm->size < workload->rank_count;
    const int64_t stride = is_partial ? guess_stride(group, comm, workload->rank_count, ranked_gpus) : 1;
    comm->process_groups =
        fc_tile_process_groups(workload, process_groups_name(comm), FC_DIMENSION_OTHER, comm->size, stride);
    if (is_partial && comm->process_groups >= 0)
        fc_warn(warnings, "the members of \"%s\" are taken to be %d ranks, %" PRId64 " apart",
                process_groups_name(comm), comm->size, stride);
}

static FcWorkload *build_from_one_rank(const char *name, const FcLog *log, const GArray *groups,
                                       FcUntimedCalls *untimed, FcWarnings *warnings)
{
    const FcLogGpu *busiest = log->gpus->pdata[0];
    for (int32_t i = 1; i < FC_LEN(log->gpus); i++) {
        const FcLogGpu *gpu = log->gpus->pdata[i];
        /* Records without a prefix may be of many GPUs. */
        const bool is_as_sure = !*gpu->host == !*busiest->host || FC_LEN(busiest->calls) == 0;
        if (is_as_sure ? FC_LEN(gpu->calls) > FC_LEN(busiest->calls) : *gpu->host && FC_LEN(gpu->calls) > 0)
            busiest = gpu;
    }
    int32_t job_ranks = 1;
    int32_t ranked_gpus = 0;
    for (int32_t i = 0; i < FC_LEN(log->comms); i++)
        job_ranks = MAX(job_ranks, ((const FcLogComm *)log->comms->pdata[i])->size);
    for (int32_t i = 0; i < FC_LEN(log->comms); i++) {
        const FcLogComm *comm = log->comms->pdata[i];
        if (comm->size == job_ranks && comm->rank >= 0 && comm->gpu->rank < 0) {
            comm->gpu->rank = comm->rank;
            ranked_gpus++;
        }
    }
    fc_warn_at(warnings, fc_origin(busiest->file, 0),
               "the log does not show every rank with its Init lines and all its calls, so the %d calls of %s "
               "stand for "
               "each of %d ranks, and %" PRId64 " other records are not replayed; for more, " LOG_FULLY,
               FC_LEN(busiest->calls), busiest->name, job_ranks, log->call_count - FC_LEN(busiest->calls));
    FcWorkload *workload = fc_workload_new(name, job_ranks);
    for (int32_t i = 0; i < FC_LEN(groups); i++) {
        const Group *group = &FC_ITEMS(groups, Group)[i];
        for (int32_t m = 0; m < group->count; m++)
            if (group->members[m]->gpu == busiest && group->members[m]->is_used)
                tile_communicator(workload, group, group->members[m], ranked_gpus, warnings);
    }
    fill_program(busiest, fc_tile_program(workload, busiest->file), untimed);
    return workload;
}

static gpointer parse(FcTraceFiles *files, G_GNUC_UNUSED bool *needs_job_ranks,
                      G_GNUC_UNUSED FcWarnings *warnings, GError **error)
{
    return fc_log_read(files, error);
}

static FcWorkload *build(gpointer parsed, G_GNUC_UNUSED int32_t job_ranks, FcWarnings *warnings, GError **error)
{
    FcLog *log = parsed;
    if (log->call_count == 0) {
        fc_fail_at(error, fc_origin(log->first_file, 0), "this NCCL log records no whole call; " LOG_FULLY);
        return NULL;
    }
    fc_warn(warnings, "NCCL logs record no compute and no times; the step is the logged calls back to back");
    if (log->damaged_count > 0)
        fc_warn_at(warnings, log->first_damaged,
                   "%" PRId64 " records are cut off or stand for repeats, so calls are missing; "
                   "set NCCL_DEBUG_FILE=nccl.%%h.%%p.log to keep writers apart",
                   log->damaged_count);
    g_autofree char *name = g_path_get_basename(log->first_file);
    g_autoptr(GArray) groups = list_groups(log);
    g_autoptr(FcUntimedCalls) untimed = fc_untimed_new();
    g_autoptr(FcWorkload) workload = has_every_rank(log, groups)
                                         ? build_every_rank(name, log, groups, untimed, warnings)
                                         : build_from_one_rank(name, log, groups, untimed, warnings);
    workload->collectives_read = log->call_count;
    for (int32_t i = 0; i < FC_LEN(log->gpus); i++)
        workload->ranks_read += FC_LEN(((const FcLogGpu *)log->gpus->pdata[i])->calls) > 0;
    return fc_match_calls(workload, untimed, warnings, error) &&
                   fc_untimed_report(untimed, workload, warnings, error)
               ? g_steal_pointer(&workload)
               : NULL;
}

static bool recognises(FcBytes head)
{
    return fc_bytes_contain(head, "NCCL INFO ") || fc_bytes_contain(head, ": opCount ");
}

const FcTraceFormat fc_format_nccl_log = {
    .name = "NCCL debug log",
    .recognises = recognises,
    .parse = parse,
    .build = build,
    .free_parsed = (GDestroyNotify)fc_log_free,
};
