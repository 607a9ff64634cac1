/* A running rank, and the two tables of functions that hide its hardware. */
#pragma once

#include "exec/fifo_layout.h"
#include "exec/launch/bootstrap.h"

typedef struct FcRunner FcRunner;

/* Where the buffers live and who follows the script. `open` and `prepare` are called by all ranks together;
 * `close` and `finish` follow them even if they failed. */
typedef struct {
    int32_t (*count_gpus)(GError **error); /* NULL for the host. 0 comes with an error. */
    /* A GPU's folder in sysfs, to be released with free; or NULL. Needs no `open`, and may itself be NULL. */
    char *(*bus_path)(int32_t gpu);
    bool (*open)(FcRunner *runner, GError **error);
    void (*close)(FcRunner *runner);
    char *(*allocate)(FcRunner *runner, int64_t bytes, GError **error);
    void (*release)(FcRunner *runner, char *memory);
    /* Between the host's memory and the device's, either way. */
    bool (*copy)(FcRunner *runner, void *to, const void *from, int64_t bytes, GError **error);
    bool (*prepare)(FcRunner *runner, GError **error);
    /* Queues the calls back to back, and returns when they have ended. */
    bool (*call)(FcRunner *runner, char *input, char *output, int32_t calls, GError **error);
    /* Called by all ranks together after the last call, unless the job has failed. May be NULL. */
    bool (*conclude)(FcRunner *runner, GError **error);
    void (*finish)(FcRunner *runner);
} FcDeviceOps;

typedef struct {
    char *base;
    int64_t bytes;
    int dma_buffer; /* a descriptor for GPU memory, or -1 */
} FcRegion;

/* What a transport carries for one case. */
typedef struct {
    FcProxyConnection *connections;
    int32_t count;
    int32_t fifo_depth;
    FcRegion regions[FC_POOL_DEVICE + 1];
    bool needs_flush; /* a running kernel may not see what a NIC wrote to the GPU until the NIC reads from there
                       */
} FcProxyState;

/* The index of the carrier with that id, or FC_NONE. */
static inline int32_t fc_proxy_find(const FcProxyState *proxy, int64_t id)
{
    for (int32_t low = 0, high = proxy->count; low < high;) {
        const int32_t middle = (low + high) / 2;
        if (proxy->connections[middle].id == id)
            return middle;
        if (proxy->connections[middle].id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return FC_NONE;
}

typedef enum {
    FC_PROGRESS_FAILED,
    FC_PROGRESS_NONE,
    FC_PROGRESS_MADE,
} FcProgressMade;

/* Joins FIFOs across the network. As with a device, `close` and `disconnect` follow even a failure. */
typedef struct {
    bool (*is_present)(const FcRunConfig *config, GError **error);
    bool (*open)(FcRunner *runner, GError **error);
    void (*close)(FcRunner *runner);
    bool (*reaches)(FcRunner *runner, const FcRegion *gpu_memory); /* may be NULL */
    /* Called by all ranks together. `proxy` lasts until `disconnect`. */
    bool (*connect)(FcRunner *runner, const FcProxyState *proxy, GError **error);
    /* Moves what it can. With nothing to move, it waits for up to `wait_s`. */
    FcProgressMade (*progress)(FcRunner *runner, double wait_s, GError **error);
    void (*disconnect)(FcRunner *runner);
} FcTransportOps;

typedef struct FcRankResources FcRankResources;

struct FcRunner {
    FcBootstrap *bootstrap;
    const FcRunConfig *config;
    int32_t rank;
    FcPeerInfo info;
    FcPeerInfo *peers; /* everyone's, without the names */
    int32_t local_ranks;
    bool is_oversubscribed; /* they outnumber the cores */
    int64_t memory_bytes;   /* that was free for them at the start */
    int ipc_socket;
    const FcDeviceOps *device;
    void *device_state;
    const FcTransportOps *transport; /* NULL if all ranks share memory, or NCCL carries the data */
    void *transport_state;
    const FcCase *test_case;
    FcRankResources *resources; /* NULL for a device that follows no script */
};

extern const FcDeviceOps fc_device_host;
extern const FcTransportOps fc_transport_tcp;

/* Whether all the job's ranks are on this machine. */
bool fc_runner_is_one_machine(const FcRunner *runner);

/* The nodes of the cluster that come before this rank's on its machine. */
int32_t fc_runner_nodes_before(const FcRunner *runner);

/* Fails unless every rank on this machine can have so much. */
bool fc_runner_check_memory(const FcRunner *runner, int64_t bytes, GError **error);

static inline bool fc_runner_is_same_process(const FcRunner *runner, int32_t rank)
{
    return rank / runner->config->ranks_per_process == runner->rank / runner->config->ranks_per_process;
}

static inline bool fc_runner_is_same_machine(const FcRunner *runner, int32_t rank)
{
    return runner->peers[rank].machine == runner->info.machine;
}
