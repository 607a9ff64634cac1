/* NCCL as a device: the real library runs each case, on a communicator that is held to the case's recipe. */
#include <nccl.h>

#include "exec/cuda/gpu.h"

typedef struct {
    FcCudaGpu gpu;
    ncclComm_t communicator;
    const FcCase *held_to;
} Nccl;

typedef struct {
    int32_t rank;
    ncclUniqueId id;
} Invitation;

static bool check(ncclResult_t result, const char *doing, GError **error)
{
    return result == ncclSuccess || fc_fail_run(error, "NCCL cannot %s: %s %s; NCCL_DEBUG=WARN says more",
                                                doing, ncclGetErrorString(result), ncclGetLastError(NULL));
}

/* Variables belong to the process, so its first rank sets them, before an exchange that the others wait for. */
static void set_variable(const FcRunner *runner, const char *name, const char *value)
{
    if (runner->rank % runner->trial->ranks_a_process == 0 && value)
        g_setenv(name, value, TRUE);
}

static void set_number(const FcRunner *runner, const char *name, int32_t value)
{
    g_autofree char *text = g_strdup_printf("%d", value);
    set_variable(runner, name, text);
}

/* NCCL reads these once. */
static void set_lasting_variables(const FcRunner *runner)
{
    const FcTrial *trial = runner->trial;
    const FcCluster *cluster = trial->job->cluster;
    const bool is_tcp = trial->transport == FC_TRANSPORT_TCP;
    g_autofree char *adapters = trial->adapters ? g_strjoinv(",", trial->adapters) : NULL;
    g_autofree char *exactly = adapters ? g_strconcat("=", adapters, NULL) : NULL;
    set_variable(runner, "NCCL_NET", is_tcp ? "Socket" : trial->transport == FC_TRANSPORT_VERBS ? "IB" : NULL);
    set_variable(runner, is_tcp ? "NCCL_SOCKET_IFNAME" : "NCCL_IB_HCA", exactly);
    set_variable(runner, "NCCL_COLLNET_ENABLE", cluster->has_sharp ? "1" : NULL);
    set_number(runner, "NCCL_IB_QPS_PER_CONNECTION", cluster->qps);
    if (trial->gid_index != FC_NONE)
        set_number(runner, "NCCL_IB_GID_INDEX", trial->gid_index);
    if (trial->traffic_class > 0)
        set_number(runner, "NCCL_IB_TC", trial->traffic_class);
    for (int32_t i = 0; i < FC_LEN(cluster->spec->variables); i++) {
        const FcSetting *variable = fc_settings_at(cluster->spec->variables, i);
        if (g_str_has_prefix(variable->name, "NCCL_"))
            set_variable(runner, variable->name, variable->value);
    }
}

static bool check_recipes(const FcTrial *trial, GError **error)
{
    for (const FcCase *item = trial->cases; item < trial->cases + trial->case_count; item++)
        if (item->recipe.order != FC_ORDER_PLACED || item->recipe.chunk_bytes > 0)
            return fc_fail(error, "NCCL cannot be held to a recipe that %s; use --device cuda",
                           item->recipe.chunk_bytes > 0 ? "sets the chunk size"
                                                        : "visits the nodes in another order than the ranks'");
    return true;
}

static bool open_device(FcRunner *runner, GError **error)
{
    runner->device_state = g_new0(Nccl, 1);
    if (!check_recipes(runner->trial, error) || !fc_member_barrier(runner->member, error))
        return false;
    set_lasting_variables(runner);
    return fc_member_barrier(runner->member, error) && fc_cuda_open(runner, error) &&
           check(ncclGetVersion(&runner->seat.nccl_version), "tell its version", error);
}

static void close_device(FcRunner *runner)
{
    const Nccl *nccl = runner->device_state;
    if (nccl->communicator)
        (void)ncclCommDestroy(nccl->communicator);
    fc_cuda_close(runner);
}

static bool needs_new_communicator(const Nccl *nccl, const FcCase *item)
{
    const FcCase *held = nccl->held_to;
    return !held ||
           (item->recipe.algorithm != FC_DIRECT && (item->recipe.algorithm != held->recipe.algorithm ||
                                                    item->recipe.protocol != held->recipe.protocol ||
                                                    item->schedule.channels != held->schedule.channels));
}

/* NCCL reads NCCL_ALGO and NCCL_PROTO anew for each communicator. It has no such handle on its sends. */
static bool prepare(FcRunner *runner, GError **error)
{
    Nccl *nccl = runner->device_state;
    const FcCase *item = runner->item;
    if (fc_seats_share_gpus(runner->seats, runner->trial->job->rank_count))
        return fc_fail_run(error, "NCCL needs a GPU for each rank; start fewer, or use --device cuda");
    if (!needs_new_communicator(nccl, item))
        return true;
    g_clear_pointer(&nccl->communicator, ncclCommDestroy);
    g_autoptr(GArray) letters = FC_ARRAY_OF(Invitation);
    Invitation invitation = {.rank = FC_EVERYONE};
    if (runner->rank == 0 && !check(ncclGetUniqueId(&invitation.id), "start", error))
        return false;
    g_array_append_vals(letters, &invitation, runner->rank == 0);
    if (!fc_member_exchange(runner->member, letters, error))
        return false;
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    if (item->recipe.algorithm != FC_DIRECT) {
        set_variable(runner, "NCCL_ALGO", fc_algorithms[item->recipe.algorithm]->title);
        set_variable(runner, "NCCL_PROTO", fc_protocol_names[item->recipe.protocol]);
        config.minCTAs = config.maxCTAs = item->schedule.channels;
    }
    nccl->held_to = item;
    if (!fc_member_barrier(runner->member, error))
        return false;
    fc_member_note_state(runner->member, "is starting NCCL", FC_NONE);
    return (letters->len == 1 || fc_fail_run(error, "rank 0 sent a damaged message")) &&
           check(ncclCommInitRankConfig(&nccl->communicator, runner->trial->job->rank_count,
                                        FC_ITEMS(letters, Invitation)->id, runner->rank, &config),
                 "make a communicator", error);
}

static ncclResult_t queue_sends(const FcRunner *runner, const char *input, char *output, size_t count,
                                ncclDataType_t type)
{
    const Nccl *nccl = runner->device_state;
    const FcSchedule *schedule = &runner->item->schedule;
    const int32_t ranks = schedule->layout->rank_count;
    const bool is_to_all = schedule->layout->collective == FC_ALLTOALL;
    ncclResult_t result = ncclGroupStart();
    for (int32_t i = 0; i < (is_to_all ? ranks : 1) && result == ncclSuccess; i++) {
        const int64_t offset = i * schedule->block_bytes;
        result = ncclSend(input + offset, count, type, is_to_all ? i : (runner->rank + 1) % ranks,
                          nccl->communicator, nccl->gpu.stream);
        if (result == ncclSuccess)
            result = ncclRecv(output + offset, count, type, is_to_all ? i : (runner->rank + ranks - 1) % ranks,
                              nccl->communicator, nccl->gpu.stream);
    }
    const ncclResult_t ended = ncclGroupEnd();
    return result == ncclSuccess ? ended : result;
}

static ncclResult_t queue_call(const FcRunner *runner, const char *input, char *output)
{
    static const ncclDataType_t types[] = {[FC_INT32] = ncclInt32,
                                           [FC_HALF] = ncclFloat16,
                                           [FC_BFLOAT16] = ncclBfloat16,
                                           [FC_FLOAT] = ncclFloat32,
                                           [FC_DOUBLE] = ncclFloat64};
    static const ncclRedOp_t operations[] = {
        [FC_SUM] = ncclSum, [FC_PRODUCT] = ncclProd, [FC_MIN] = ncclMin, [FC_MAX] = ncclMax};
    const Nccl *nccl = runner->device_state;
    const FcCase *item = runner->item;
    const size_t count = (size_t)(item->schedule.block_bytes / fc_element_bytes(item->element));
    const ncclDataType_t type = types[item->element];
    const ncclRedOp_t operation = operations[item->operation];
    const int32_t root = item->schedule.layout->root;
    switch (item->schedule.layout->collective) {
    case FC_ALLREDUCE:
        return ncclAllReduce(input, output, count, type, operation, nccl->communicator, nccl->gpu.stream);
    case FC_ALLGATHER:
        return ncclAllGather(input, output, count, type, nccl->communicator, nccl->gpu.stream);
    case FC_REDUCESCATTER:
        return ncclReduceScatter(input, output, count, type, operation, nccl->communicator, nccl->gpu.stream);
    case FC_BROADCAST:
        return ncclBroadcast(input, output, count, type, root, nccl->communicator, nccl->gpu.stream);
    case FC_REDUCE:
        return ncclReduce(input, output, count, type, operation, root, nccl->communicator, nccl->gpu.stream);
    default:
        return queue_sends(runner, input, output, count, type);
    }
}

static bool launch(FcRunner *runner, char *input, char *output, int32_t calls, GError **error)
{
    const FcRecipe *recipe = &runner->item->recipe;
    for (int32_t i = 0; i < calls; i++) {
        if (!check(queue_call(runner, input, output), "run the call", error)) {
            g_prefix_error(error, "held to %s and %s, ", fc_algorithms[recipe->algorithm]->title,
                           fc_protocol_names[recipe->protocol]);
            return false;
        }
    }
    return true;
}

static bool is_healthy(FcRunner *runner, GError **error)
{
    const Nccl *nccl = runner->device_state;
    ncclResult_t state = ncclSuccess;
    return check(ncclCommGetAsyncError(nccl->communicator, &state), "go on", error) &&
           check(state, "go on", error);
}

static bool call(FcRunner *runner, char *input, char *output, int32_t calls, GError **error)
{
    return fc_cuda_call(runner, &(FcCudaQueue){launch, is_healthy, false}, input, output, calls, error);
}

static void finish(FcRunner *runner)
{
    Nccl *nccl = runner->device_state;
    if (!fc_member_goes_on(runner->member, NULL))
        g_clear_pointer(&nccl->communicator, ncclCommAbort);
}

const FcDeviceOps fc_device_nccl = {
    .count_gpus = fc_cuda_count_gpus,
    .open = open_device,
    .close = close_device,
    .allocate = fc_cuda_allocate,
    .release = fc_cuda_release,
    .copy = fc_cuda_copy,
    .prepare = prepare,
    .call = call,
    .finish = finish,
};
