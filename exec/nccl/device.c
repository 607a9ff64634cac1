/* NCCL as a device: the real library runs each case, and our tuner plugin holds it to the case's recipe. */
#include <dlfcn.h>
#include <errno.h>
#include <nccl.h>
#include <stdio.h>
#include <sys/mman.h>

#include "exec/cuda/gpu.h"
#include "exec/inputs.h"
#include "exec/machine.h"
#include "tuner/plugin.h"
#include "tuner/writer.h"

typedef struct {
    FcCudaGpu gpu;
    ncclComm_t communicator;
    int table; /* a descriptor, or -1 */
    void *plugin;
    const FcTunerCounts *counts;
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

static void set_cluster_variables(const FcRunner *runner)
{
    const FcTrial *trial = runner->trial;
    const FcCluster *cluster = trial->job->cluster;
    const bool is_tcp = trial->transport == FC_TRANSPORT_TCP;
    g_autofree char *adapters = trial->adapters ? g_strjoinv(",", trial->adapters) : NULL;
    g_autofree char *exactly = adapters ? g_strconcat("=", adapters, NULL) : NULL;
    set_variable(runner, "NCCL_NET", is_tcp ? "Socket" : trial->transport == FC_TRANSPORT_VERBS ? "IB" : NULL);
    /* Left alone, NCCL's own bootstrap listens on an outside interface. */
    if (trial->keeps_to_loopback || fc_runner_is_one_machine(runner))
        set_variable(runner, "NCCL_SOCKET_IFNAME", "=lo");
    set_variable(runner, is_tcp ? "NCCL_SOCKET_IFNAME" : "NCCL_IB_HCA", exactly);
    set_number(runner, "NCCL_IB_QPS_PER_CONNECTION", cluster->qps);
    /* NCCL would count a server with fast NICs as several nodes, and the table's rows would not apply. */
    set_variable(runner, "NCCL_NET_DISABLE_INTRA", cluster->fabric ? NULL : "1");
    if (trial->gid_index != FC_NONE)
        set_number(runner, "NCCL_IB_GID_INDEX", trial->gid_index);
    if (trial->traffic_class > 0)
        set_number(runner, "NCCL_IB_TC", trial->traffic_class);
    g_autoptr(FcSettings) variables = fc_settings_new();
    g_autoptr(FcSettings) described = fc_cluster_variables(cluster);
    fc_settings_overlay(variables, cluster->spec->variables);
    fc_settings_overlay(variables, described);
    for (int32_t i = 0; i < FC_LEN(variables); i++) {
        const FcSetting *variable = fc_settings_at(variables, i);
        if (g_str_has_prefix(variable->name, "NCCL_"))
            set_variable(runner, variable->name, variable->value);
    }
}

/* NCCL asks no tuner about sends, or about a call that moves nothing. */
static bool is_tuned(const FcCase *item)
{
    const FcLayout *layout = item->schedule.layout;
    return !fc_collective_is_p2p(layout->collective) && layout->rank_count > 1 && fc_case_bytes(item) > 0;
}

static bool add_entry(GArray *entries, const FcCase *item, GError **error)
{
    const FcLayout *layout = item->schedule.layout;
    FcPlanEntry entry = {.collective = layout->collective,
                         .ranks = layout->rank_count,
                         .min_bytes = fc_case_bytes(item),
                         .max_bytes = fc_case_bytes(item),
                         .recipe = item->recipe};
    entry.recipe.channels = item->schedule.channels;
    const char *obstacle = fc_tuner_obstacle(&entry.recipe);
    if (obstacle)
        return fc_fail(error, "NCCL cannot be held to a recipe that %s; use --device cuda", obstacle);
    if (!is_tuned(item))
        return true;
    for (int32_t i = 0; i < FC_LEN(entries); i++) {
        const FcPlanEntry *earlier = &FC_ITEMS(entries, FcPlanEntry)[i];
        if (earlier->min_bytes == entry.min_bytes)
            return fc_recipe_equal(&earlier->recipe, &entry.recipe) ||
                   fc_fail(error,
                           "two sizes come to %" PRId64 " bytes and have different recipes; leave one out",
                           entry.min_bytes);
    }
    g_array_append_val(entries, entry);
    return true;
}

/* The table is a file without a name, so that nothing is left behind. NCCL will load the same copy of the
 * plugin.
 */
static bool install_tuner(FcRunner *runner, GError **error)
{
    Nccl *nccl = runner->device_state;
    const FcTrial *trial = runner->trial;
    g_autoptr(GArray) entries = FC_ARRAY_OF(FcPlanEntry);
    for (const FcCase *item = trial->cases; item < trial->cases + trial->case_count; item++)
        if (!add_entry(entries, item, error))
            return false;
    g_autofree char *plugin = fc_beside_program(FC_TUNER_LIBRARY);
    if (!(nccl->plugin = dlopen(plugin, RTLD_NOW)) || !(nccl->counts = dlsym(nccl->plugin, FC_TUNER_COUNTS)))
        return fc_fail_run(error, "%s; `make` builds the tuner plugin", dlerror());
    g_autofree char *text = fc_tuner_table_text(trial->job, entries);
    if ((nccl->table = memfd_create("fabricast-tuner", MFD_CLOEXEC)) < 0 ||
        dprintf(nccl->table, "%s", text) < 0)
        return fc_fail_run(error, "cannot write the tuner's table: %s", g_strerror(errno));
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", nccl->table);
    set_variable(runner, "NCCL_TUNER_PLUGIN", plugin);
    set_variable(runner, FC_TUNER_VARIABLE, path);
    return true;
}

static bool open_device(FcRunner *runner, GError **error)
{
    runner->device_state = g_memdup2(&(Nccl){.table = -1}, sizeof(Nccl));
    if (!fc_member_barrier(runner->member, error) || !install_tuner(runner, error))
        return false;
    set_cluster_variables(runner);
    return fc_member_barrier(runner->member, error) && fc_cuda_open(runner, error) &&
           check(ncclGetVersion(&runner->seat.nccl_version), "tell its version", error);
}

static void close_device(FcRunner *runner)
{
    Nccl *nccl = runner->device_state;
    g_clear_pointer(&nccl->communicator, ncclCommDestroy);
    g_clear_pointer(&nccl->plugin, dlclose);
    fc_close(&nccl->table);
    fc_cuda_close(runner);
}

/* One communicator serves all cases. A tuner can choose only among the channels that it was made with. */
static bool prepare(FcRunner *runner, GError **error)
{
    Nccl *nccl = runner->device_state;
    const FcTrial *trial = runner->trial;
    if (nccl->communicator)
        return true;
    if (fc_seats_share_gpus(runner->seats, trial->job->rank_count))
        return fc_fail_run(error, "NCCL needs a GPU for each rank; start fewer, or use --device cuda");
    g_autoptr(GArray) letters = FC_ARRAY_OF(Invitation);
    Invitation invitation = {.rank = FC_EVERYONE};
    if (runner->rank == 0 && !check(ncclGetUniqueId(&invitation.id), "start", error))
        return false;
    g_array_append_vals(letters, &invitation, runner->rank == 0);
    if (!fc_member_exchange(runner->member, letters, error))
        return false;
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    for (const FcCase *item = trial->cases; item < trial->cases + trial->case_count; item++)
        if (is_tuned(item))
            config.minCTAs = config.maxCTAs = MAX(config.minCTAs, item->schedule.channels);
    fc_member_note_state(runner->member, "is starting NCCL", FC_NONE);
    return (letters->len == 1 || fc_fail_run(error, "rank 0 sent a damaged message")) &&
           check(ncclCommInitRankConfig(&nccl->communicator, trial->job->rank_count,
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

/* NCCL falls back on its own choice without a word, and the row would then bear the wrong name. */
static bool check_held(const FcRunner *runner, uint64_t planned_before, GError **error)
{
    const Nccl *nccl = runner->device_state;
    const FcRecipe *recipe = &runner->item->recipe;
    const int32_t islands = runner->trial->job->island_count;
    if (atomic_load(&nccl->counts->left_to_nccl) > 0)
        return fc_fail_run(
            error,
            "NCCL does not allow %s with %s here, or does not see %d node%s; NCCL_DEBUG=INFO says "
            "which. Correct the cluster, give another --algo or --proto, or use --device cuda",
            fc_algorithms[recipe->algorithm]->title, fc_protocol_names[recipe->protocol], islands,
            islands == 1 ? "" : "s");
    return atomic_load(&nccl->counts->planned) > planned_before ||
           fc_fail_run(error, "NCCL did not ask the tuner plugin, and so is not held to the plan; it takes one "
                              "from release 2.21 on, and NCCL_DEBUG=INFO says more");
}

static bool launch(FcRunner *runner, char *input, char *output, int32_t calls, GError **error)
{
    const Nccl *nccl = runner->device_state;
    const uint64_t planned = atomic_load(&nccl->counts->planned);
    for (int32_t i = 0; i < calls; i++)
        if (!check(queue_call(runner, input, output), "run the call", error))
            return false;
    return !is_tuned(runner->item) || check_held(runner, planned, error);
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
