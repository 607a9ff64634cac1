#include "traces/formats/nccl_log_records.h"

#include "base/text.h"
#include "topologies/node.h"

#define MARK "NCCL INFO "
#define CALL_MARK ": opCount "

typedef struct {
    FcLog *log;
    FcOrigin origin;
    GHashTable *processes; /* a set of "host:pid" */
    GHashTable *gpus;      /* by name */
    GHashTable *comms;     /* by "host:pid address", and the latest by " address" */
    GHashTable *ordinals;  /* how many communicators of a size each GPU has made without naming them */
} Reader;

static void gpu_free(gpointer data)
{
    FcLogGpu *gpu = data;
    g_free(gpu->name);
    g_free(gpu->host);
    g_array_unref(gpu->calls);
    g_free(gpu);
}

static void comm_free(gpointer data)
{
    FcLogComm *comm = data;
    g_free(comm->id);
    g_free(comm);
}

void fc_log_free(FcLog *log)
{
    g_ptr_array_unref(log->gpus);
    g_ptr_array_unref(log->comms);
    g_free(log);
}

/* Steps back over characters of `set`, and then over `mark`. Returns NULL if either is missing. */
static const char *back_over(const char *start, const char *at, const char *set, const char *mark)
{
    const char *end = at;
    while (at && at > start && strchr(set, at[-1]))
        at--;
    const size_t length = strlen(mark);
    return at != end && (size_t)(at - start) >= length && memcmp(at - length, mark, length) == 0 ? at - length
                                                                                                 : NULL;
}

FcLogWriter fc_log_writer(GHashTable *processes, const char *start, const char *end)
{
    FcLogWriter writer = {"", -1};
    const char *device = back_over(start, back_over(start, end, " ", "]"), "-" G_CSET_DIGITS, " [");
    const char *thread = back_over(start, device, G_CSET_DIGITS, ":");
    const char *pid = back_over(start, thread, G_CSET_DIGITS, ":");
    const char *host = back_over(start, pid, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-", "");
    if (!host)
        return writer;
    host = thread - MIN(thread - host, (ptrdiff_t)sizeof writer.process - 1);
    memcpy(writer.process, host, (size_t)(thread - host));
    writer.device = g_ascii_strtoll(device + 2, NULL, 10);
    /* A benchmark's figures run into the host's name: "-1host". */
    for (const char *name = writer.process; *name; name++) {
        if (g_hash_table_contains(processes, name)) {
            memmove(writer.process, name, strlen(name) + 1);
            break;
        }
        if (g_ascii_isalpha(*name))
            break;
    }
    return writer;
}

/* The number after `key`; or -1 if it is missing, or is not followed by one of `ends` and so may be cut. */
static int64_t number_after(const char *text, const char *key, guint base, const char *ends)
{
    const char *at = strstr(text, key);
    if (!at)
        return -1;
    char *end = NULL;
    const uint64_t value = g_ascii_strtoull(at + strlen(key), &end, base);
    if (end == at + strlen(key) || (*ends && (!*end || !strchr(ends, *end))))
        return -1;
    return (int64_t)(base == 16 ? value & INT64_MAX : MIN(value, INT64_MAX));
}

static FcLogGpu *find_gpu(Reader *reader, const FcLogWriter *writer)
{
    g_autofree char *name = g_strdup_printf("%s [%" PRId64 "]", writer->process, writer->device);
    FcLogGpu *gpu = g_hash_table_lookup(reader->gpus, name);
    if (gpu)
        return gpu;
    gpu = g_new(FcLogGpu, 1);
    *gpu = (FcLogGpu){g_steal_pointer(&name), g_strndup(writer->process, strcspn(writer->process, ":")),
                      writer->device,         reader->origin.file,
                      FC_ARRAY_OF(FcLogCall), -1};
    g_hash_table_insert(reader->gpus, gpu->name, gpu);
    g_ptr_array_add(reader->log->gpus, gpu);
    return gpu;
}

static char *comm_key(const char *process, int64_t address)
{
    return g_strdup_printf("%s %" PRIx64, process, address);
}

static FcLogComm *find_comm(const Reader *reader, const FcLogWriter *writer, int64_t address)
{
    g_autofree char *key = comm_key(writer->process, address);
    return g_hash_table_lookup(reader->comms, key);
}

static FcLogComm *add_comm(Reader *reader, const FcLogWriter *writer, int64_t address)
{
    FcLogComm *comm = g_new(FcLogComm, 1);
    *comm =
        (FcLogComm){find_gpu(reader, writer), FC_LEN(reader->log->comms) + 1, .rank = -1, .process_groups = -1};
    g_ptr_array_add(reader->log->comms, comm);
    g_hash_table_insert(reader->comms, comm_key(writer->process, address), comm);
    g_hash_table_insert(reader->comms, comm_key("", address), comm);
    if (*writer->process)
        g_hash_table_add(reader->processes, g_strdup(writer->process));
    return comm;
}

static char *identify(Reader *reader, const FcLogWriter *writer, const FcLogComm *comm, const char *text)
{
    const int64_t id = number_after(text, " commId ", 16, " -");
    const FcLogComm *parent = find_comm(reader, writer, number_after(text, " parent ", 16, " "));
    const int64_t split =
        MAX(number_after(text, " childCount ", 10, " "), number_after(text, " splitCount ", 10, " "));
    if (parent && parent->id && split >= 0) {
        g_autofree char *lineage = g_strdup_printf("%s/%" PRId64 "/%" PRId64, parent->id, split,
                                                   number_after(text, " color ", 10, " "));
        return g_compute_checksum_for_string(G_CHECKSUM_SHA1, lineage, -1);
    }
    if (id >= 0)
        return g_strdup_printf("%" PRIx64, id);
    /* Old releases name none, but every member makes its communicators in the same order. */
    char *key = g_strdup_printf("%s %d", comm->gpu->name, comm->size);
    const int32_t ordinal = GPOINTER_TO_INT(g_hash_table_lookup(reader->ordinals, key)) + 1;
    g_hash_table_insert(reader->ordinals, key, GINT_TO_POINTER(ordinal));
    return g_strdup_printf("%d of %d", ordinal, comm->size);
}

static void read_init(Reader *reader, FcLogWriter writer, const char *text, bool is_start)
{
    const int64_t address = number_after(text, "comm ", 16, " ");
    const int64_t rank = number_after(text, " rank ", 10, " ");
    const int64_t size = number_after(text, " nranks ", 10, " ");
    /* The prefix shows the thread's current device, which need not be the communicator's. */
    writer.device = number_after(text, " cudaDev ", 10, " ");
    if (!*writer.process || address < 0 || rank < 0 || rank >= size || size > FC_MAX_GPUS || writer.device < 0)
        return;
    FcLogComm *comm = find_comm(reader, &writer, address);
    if (is_start || !comm || !comm->is_starting) {
        comm = add_comm(reader, &writer, address);
        comm->rank = (int32_t)rank;
        comm->size = (int32_t)size;
        comm->id = identify(reader, &writer, comm, text);
    }
    comm->is_starting = is_start;
}

static void count_damaged(Reader *reader)
{
    if (reader->log->damaged_count++ == 0)
        reader->log->first_damaged = reader->origin;
}

/* The operation whose name ends at `end`. */
static FcLogCall operation_before(const char *start, const char *end)
{
    static const struct {
        const char *name;
        FcOpKind kind;
        FcCollective collective;
    } operations[] = {
        {"AllReduce", FC_OP_COLLECTIVE, FC_ALLREDUCE},
        {"AllGather", FC_OP_COLLECTIVE, FC_ALLGATHER},
        {"ReduceScatter", FC_OP_COLLECTIVE, FC_REDUCESCATTER},
        {"Broadcast", FC_OP_COLLECTIVE, FC_BROADCAST},
        {"Reduce", FC_OP_COLLECTIVE, FC_REDUCE},
        {"AlltoAll", FC_OP_COLLECTIVE, FC_ALLTOALL},
        {"Send", FC_OP_SEND, FC_SENDRECV},
        {"Recv", FC_OP_RECEIVE, FC_SENDRECV},
    };
    for (int32_t i = 0; i < FC_COUNT(operations); i++) {
        const size_t length = strlen(operations[i].name);
        if ((size_t)(end - start) >= length &&
            g_ascii_strncasecmp(end - length, operations[i].name, length) == 0)
            return (FcLogCall){.kind = operations[i].kind, .collective = operations[i].collective};
    }
    return (FcLogCall){.kind = FC_OP_OPAQUE};
}

static bool read_call(Reader *reader, const FcLogWriter *writer, FcLogCall call, const char *text,
                      GError **error)
{
    static const int64_t element_bytes[] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};
    if (call.kind == FC_OP_OPAQUE && !strstr(text, " sendbuff "))
        return true;
    const int64_t count = number_after(text, " count ", 10, " ");
    const int64_t type = number_after(text, " datatype ", 10, " ");
    const int64_t root = number_after(text, " root ", 10, " ");
    const int64_t address = number_after(text, " comm ", 16, " ");
    const int64_t size = number_after(text, "[nranks=", 10, "]");
    const bool is_cut = count < 0 || type < 0 || root < 0 || address < 0;
    if (is_cut || strstr(text, "[repeated "))
        count_damaged(reader);
    if (is_cut)
        return true;
    if (count > FC_TIB || size > FC_MAX_GPUS)
        return fc_fail_at(error, reader->origin,
                          "the call is past the limit of 1 TiB or %d ranks; remove the line if it is damaged",
                          FC_MAX_GPUS);
    call.comm = find_comm(reader, writer, address);
    /* The address of a communicator that was destroyed is used again. */
    if (!call.comm || (size > 0 && call.comm->size > 0 && size != call.comm->size))
        call.comm = add_comm(reader, writer, address);
    call.comm->size = (int32_t)MAX(call.comm->size, size);
    call.comm->is_used = true;
    call.bytes = type < FC_COUNT(element_bytes) ? count * element_bytes[type] : -1;
    call.root = (int32_t)MIN(root, INT32_MAX);
    call.stream = (uint64_t)number_after(text, " stream ", 16, "");
    call.line = reader->origin.line;
    g_array_append_val(call.comm->gpu->calls, call);
    reader->log->call_count++;
    return true;
}

/* What one prefix is followed by: its record, and then any that lost theirs. */
static bool read_records(Reader *reader, FcLogWriter writer, const char *text, GError **error)
{
    const bool is_start = strstr(text, "Init START") != NULL;
    if (is_start || strstr(text, "Init COMPLETE"))
        read_init(reader, writer, text, is_start);
    for (const char *mark = strstr(text, CALL_MARK), *next = NULL; mark; mark = next) {
        next = strstr(mark + 1, CALL_MARK);
        g_autofree char *fields = next ? g_strndup(mark, (gsize)(next - mark)) : g_strdup(mark);
        if (!read_call(reader, &writer, operation_before(text, mark), fields, error))
            return false;
        writer = (FcLogWriter){"", -1};
    }
    return true;
}

static bool read_line(Reader *reader, char *line, GError **error)
{
    fc_text_clean(line);
    FcLogWriter writer = {"", -1};
    for (char *mark = NULL; (mark = strstr(line, MARK)); line = mark + strlen(MARK)) {
        *mark = '\0';
        if (!read_records(reader, writer, line, error))
            return false;
        writer = fc_log_writer(reader->processes, line, mark);
    }
    return read_records(reader, writer, line, error);
}

static bool read_file(Reader *reader, FcInput *input, GError **error)
{
    for (char *line = NULL; fc_input_line(input, &line, error);) {
        if (!line)
            return true;
        reader->origin = fc_input_origin(input);
        if (!read_line(reader, line, error))
            return false;
    }
    return false;
}

FcLog *fc_log_read(FcTraceFiles *files, GError **error)
{
    g_autoptr(FcLog) log = g_new(FcLog, 1);
    *log = (FcLog){g_ptr_array_new_with_free_func(gpu_free), .comms = g_ptr_array_new_with_free_func(comm_free),
                   .first_file = fc_input_origin(files->input).file};
    g_autoptr(GHashTable) processes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) gpus = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) comms = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) ordinals = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Reader reader = {log, FC_COMMAND_LINE, processes, gpus, comms, ordinals};
    do {
        if (!read_file(&reader, files->input, error))
            return NULL;
    } while (fc_trace_files_next(files));
    return g_steal_pointer(&log);
}
