#include "exec/rank_setup.h"

#include <unistd.h>

#include "exec/ipc_memory.h"
#include "exec/machine.h"
#include "exec/module/loader.h"

/* Called by all ranks together. Updates `peers` with every rank's current info. */
static bool gather_peer_info(FcRunner *runner, GError **error)
{
    const guint shared_bytes = offsetof(FcPeerInfo, host);
    g_autoptr(GArray) records = g_array_new(FALSE, FALSE, shared_bytes);
    FcPeerInfo own = runner->info;
    own.rank = FC_ALL_RANKS;
    g_array_append_val(records, own);
    if (!fc_bootstrap_exchange(runner->bootstrap, records, error))
        return false;
    for (size_t i = 0; i < records->len; i++) {
        memcpy(&own, records->data + i * shared_bytes, shared_bytes);
        memcpy(&runner->peers[own.rank], &own, shared_bytes);
    }
    return true;
}

static const FcDeviceOps *load_device(FcRunDevice device, bool *is_unbuilt, GError **error)
{
    const FcModule *module = fc_module_load("libcuda.so.1", "cuda", is_unbuilt, error);
    if (module && device == FC_RUN_ON_NCCL)
        module = fc_module_load("libnccl.so.2", "nccl", is_unbuilt, error);
    return module ? module->device : NULL;
}

/* Finding no GPU is a failure only if one was asked for. */
static bool find_device(FcRunner *runner, GError **error)
{
    const int32_t asked = runner->config->device;
    runner->device = &fc_device_host;
    if (asked == FC_RUN_ON_HOST ||
        (asked == FC_NONE && !fc_job_gpu(runner->config->job, 0)->model->is_accelerator))
        return true;
    const FcRunDevice wanted = asked == FC_NONE ? FC_RUN_ON_CUDA : (FcRunDevice)asked;
    g_autoptr(GError) absence = NULL;
    bool is_unbuilt = false;
    const FcDeviceOps *device = load_device(wanted, &is_unbuilt, &absence);
    runner->info.gpu_count = device ? device->count_gpus(&absence) : 0;
    if (runner->info.gpu_count > 0) {
        runner->device = device;
        runner->info.device = (int32_t)wanted;
    } else if (asked != FC_NONE) {
        return fc_fail_run(error, "--device %s cannot be used: %s; --device host needs no GPU",
                           fc_run_device_names[asked], absence->message);
    } else if (device || is_unbuilt) {
        fc_bootstrap_warn(runner->bootstrap, "a CUDA driver is installed, and no GPU is used: %s",
                          absence->message);
    }
    return true;
}

static const FcTransportOps *load_verbs(const FcRunConfig *config, GError **error)
{
    const FcModule *verbs = fc_module_load(NULL, "verbs", &(bool){false}, error);
    return verbs && verbs->transport->is_present(config, error) ? verbs->transport : NULL;
}

static bool check_machines(const FcRunner *runner, GError **error)
{
    const FcJob *job = runner->config->job;
    for (int32_t rank = 0; rank < runner->rank; rank++) {
        if (runner->peers[rank].device != runner->info.device)
            return fc_fail_run(error, "it would run on %s, and rank %d on %s; give --device",
                               fc_run_device_names[runner->info.device], rank,
                               runner->info.device == FC_RUN_ON_HOST ? "a GPU" : "the host");
        if (fc_runner_is_same_machine(runner, rank))
            continue;
        if (job->ranks[rank].node == job->ranks[runner->rank].node)
            return fc_fail(error,
                           "it shares a node of the cluster with rank %d, and they run on different machines; "
                           "correct --nodes and --gpus-per-node, and start consecutive ranks on each machine",
                           rank);
        if (runner->config->transport == FC_TRANSPORT_SHM)
            return fc_fail_run(error, "it shares no memory with rank %d; use --transport tcp or verbs", rank);
    }
    return true;
}

/* GPUs of one scale-up domain share memory even across machines. */
static FcTransport best_transport(const FcRunner *runner)
{
    const FcJob *job = runner->config->job;
    if (runner->info.device == FC_RUN_ON_NCCL)
        return FC_TRANSPORT_NCCL;
    if (fc_runner_is_one_machine(runner) || (runner->info.device == FC_RUN_ON_CUDA && job->island_count == 1))
        return FC_TRANSPORT_SHM;
    return job->cluster->net == FC_NET_TCP ? FC_TRANSPORT_TCP : FC_TRANSPORT_VERBS;
}

/* Called by all ranks together, since verbs is the default only if all have it. */
static bool choose_transport(FcRunner *runner, GError **error)
{
    const FcRunConfig *config = runner->config;
    runner->info.transport = config->transport == FC_NONE ? (int32_t)best_transport(runner) : config->transport;
    if (runner->info.device == FC_RUN_ON_NCCL || runner->info.transport == FC_TRANSPORT_SHM)
        return true;
    g_autoptr(GError) absence = NULL;
    const FcTransportOps *verbs =
        runner->info.transport == FC_TRANSPORT_VERBS ? load_verbs(config, &absence) : NULL;
    if (absence && config->transport == FC_TRANSPORT_VERBS)
        return fc_fail_run(error, "--transport verbs cannot be used: %s; --transport tcp needs no RDMA",
                           absence->message);
    if (absence)
        fc_bootstrap_warn(runner->bootstrap, "TCP is used for want of RDMA: %s", absence->message);
    runner->info.has_verbs = verbs != NULL;
    if (!gather_peer_info(runner, error))
        return false;
    for (int32_t rank = 0; rank < config->job->rank_count; rank++)
        verbs = runner->peers[rank].has_verbs ? verbs : NULL;
    runner->info.transport = verbs ? FC_TRANSPORT_VERBS : FC_TRANSPORT_TCP;
    runner->transport = verbs ? verbs : &fc_transport_tcp;
    return runner->transport->open(runner, error);
}

bool fc_runner_open(FcRunner *runner, FcBootstrap *bootstrap, GError **error)
{
    const FcRunConfig *config = bootstrap->config;
    *runner = (FcRunner){.bootstrap = bootstrap,
                         .config = config,
                         .rank = bootstrap->rank,
                         .info = {.rank = bootstrap->rank},
                         .peers = FC_NEW(FcPeerInfo, config->job->rank_count),
                         .memory_bytes = fc_machine_memory_bytes(),
                         .ipc_socket = -1};
    fc_machine_identify(&runner->info);
    fc_bootstrap_note_state(bootstrap, "is looking for its device", FC_NONE);
    if (!fc_ipc_open(runner, error) || !find_device(runner, error) || !gather_peer_info(runner, error) ||
        !check_machines(runner, error))
        return false;
    for (int32_t rank = 0; rank < config->job->rank_count; rank++)
        runner->local_ranks += runner->peers[rank].boot_hash == runner->info.boot_hash;
    runner->is_oversubscribed = runner->local_ranks > sysconf(_SC_NPROCESSORS_ONLN);
    return choose_transport(runner, error) && runner->device->open(runner, error) &&
           gather_peer_info(runner, error);
}

void fc_runner_close(FcRunner *runner)
{
    if (runner->device_state)
        runner->device->close(runner);
    if (runner->transport_state)
        runner->transport->close(runner);
    fc_close(&runner->ipc_socket);
    g_free(runner->peers);
}
