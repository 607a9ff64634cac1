/* A GPU as a device. The kernel runs the device program, and a proxy thread drives the transport. */
#include <pthread.h>
#include <stdatomic.h>

#include "exec/cuda/launch.h"
#include "exec/cuda/pools.h"
#include "exec/module/host.h"

enum {
    WARP_THREADS = 32,
    HOPPER = 9,
};

/* exec/cuda/kernel.cu as nvcc built it, which the Makefile names. */
__asm__(".pushsection .rodata\n.balign 16\nfc_kernel_image:\n.incbin \"" FC_KERNEL_IMAGE "\"\n.popsection");
extern const char fc_kernel_image[] __attribute__((visibility("hidden")));

typedef struct {
    FcCudaGpu gpu;
    CUmodule module;
    uint32_t *abort;
    FcCudaPools *pools; /* this and the rest are for the current case */
    char *parts[FC_PROGRAM_PART_COUNT];
    CUfunction kernel;
    int32_t threads;
    int32_t ranks_on_gpu; /* ranks of this process on this GPU */
    FcLaunchParameters launch;
    pthread_t proxy_thread;
    bool has_proxy;
    atomic_bool stops_proxy;
} Cuda;

/* Before Hopper a running kernel may see the tail before what a NIC wrote. So may one whose CPU is joined by
 * C2C, since the tail then comes by that link and the data by PCIe. */
static bool needs_flush(const FcCudaGpu *gpu)
{
    return fc_cuda_attribute(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) < HOPPER ||
           fc_cuda_attribute(gpu, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING) <
               CU_GPU_DIRECT_RDMA_WRITES_ORDERING_OWNER ||
           fc_cuda_attribute(gpu, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES);
}

/* Between GPUs, only NVLink supports all native atomics, so they show that it is there. */
static bool has_nvlink(const FcCudaGpu *gpu, int32_t gpu_count)
{
    int32_t linked = 0;
    for (int32_t i = 0; i < gpu_count; i++) {
        CUdevice peer;
        int has_atomics = 0;
        linked += cuDeviceGet(&peer, i) == CUDA_SUCCESS && peer != gpu->device &&
                  cuDeviceGetP2PAttribute(&has_atomics, CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED,
                                          gpu->device, peer) == CUDA_SUCCESS &&
                  has_atomics;
    }
    return linked > 0 && linked == gpu_count - 1;
}

static void find_gpu_direct(FcRunner *runner)
{
    if (!runner->transport || !runner->transport->reaches)
        return;
    runner->info.has_gpu_direct = fc_cuda_has_gpu_direct(runner);
    if (!runner->info.has_gpu_direct)
        fc_host->bootstrap_warn(runner->bootstrap,
                                "GPUDirect RDMA is not available, so data is staged through the host; it needs "
                                "the open kernel driver's dma-buf, or nvidia-peermem");
}

static bool open_device(FcRunner *runner, GError **error)
{
    Cuda *cuda = runner->device_state = g_new0(Cuda, 1);
    CUdeviceptr abort = 0;
    if (!fc_cuda_open(runner, error) ||
        !fc_cuda_check(
            cuModuleLoadData(&cuda->module, fc_kernel_image),
            "load the kernel, which needs sm_80 or later and a driver as new as its nvcc (580 for CUDA 13)",
            error) ||
        !fc_cuda_check(cuMemHostAlloc((void **)&cuda->abort, sizeof *cuda->abort, CU_MEMHOSTALLOC_DEVICEMAP),
                       "pin host memory", error) ||
        !fc_cuda_check(cuMemHostGetDevicePointer(&abort, cuda->abort, 0), "reach host memory", error))
        return false;
    *cuda->abort = 0;
    cuda->launch.abort = (const uint32_t *)(void *)fc_cuda_address(abort);
    runner->info.has_multicast = fc_cuda_attribute(&cuda->gpu, CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED) != 0;
    runner->info.has_nvlink = has_nvlink(&cuda->gpu, runner->info.gpu_count);
    find_gpu_direct(runner);
    return true;
}

static void close_device(FcRunner *runner)
{
    const Cuda *cuda = runner->device_state;
    if (cuda->abort)
        (void)cuMemFreeHost(cuda->abort);
    if (cuda->module)
        (void)cuModuleUnload(cuda->module);
    fc_cuda_close(runner);
}

static void count_ranks_on_gpu(FcRunner *runner)
{
    Cuda *cuda = runner->device_state;
    cuda->ranks_on_gpu = 0;
    for (int32_t rank = 0; rank < runner->config->job->rank_count; rank++) {
        const bool shares = runner->peers[rank].gpu == runner->info.gpu;
        cuda->ranks_on_gpu += shares && fc_runner_is_same_process(runner, rank);
        if (shares && !fc_runner_is_same_process(runner, rank) && runner->test_case == runner->config->cases)
            fc_host->bootstrap_warn(runner->bootstrap,
                                    "processes take turns on one GPU, which costs milliseconds a step; with "
                                    "-g, ranks share a process and run at once");
    }
}

/* Blocks wait for each other, so all of them must be on the GPU at once. Smaller ones fit more to an SM. */
static bool choose_kernel(FcRunner *runner, GError **error)
{
    static const char *const names[] = FC_KERNEL_NAMES;
    Cuda *cuda = runner->device_state;
    const FcLoweredProgram *lowered = runner->resources->lowered;
    const int32_t blocks = cuda->ranks_on_gpu * FC_LEN(lowered->parts[FC_PART_THREAD_BLOCKS]);
    const int32_t processors = fc_cuda_attribute(&cuda->gpu, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    if (!fc_cuda_check(cuModuleGetFunction(&cuda->kernel, cuda->module,
                                           names[lowered->program.framing - FC_FRAMING_SIMPLE]),
                       "find the kernel", error) ||
        !fc_cuda_check(
            cuFuncGetAttribute(&cuda->threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, cuda->kernel),
            "size a block", error))
        return false;
    for (int each = 0;; cuda->threads /= 2) {
        if (!fc_cuda_check(cuOccupancyMaxActiveBlocksPerMultiprocessor(&each, cuda->kernel, cuda->threads, 0),
                           "size a block", error))
            return false;
        if (each * processors >= blocks)
            return true;
        if (cuda->threads <= WARP_THREADS)
            return fc_fail_run(error,
                               "its GPU holds %d thread blocks at once, and the plan needs %d; use fewer "
                               "--channels, or fewer ranks a GPU",
                               each * processors, blocks);
    }
}

static bool upload_program(FcRunner *runner, GError **error)
{
    Cuda *cuda = runner->device_state;
    const FcLoweredProgram *lowered = runner->resources->lowered;
    for (int32_t part = 0; part < FC_PROGRAM_PART_COUNT; part++) {
        const int64_t bytes = fc_program_part_bytes(lowered, part);
        if (!(cuda->parts[part] = fc_cuda_allocate(runner, bytes, error)) ||
            !fc_cuda_copy(runner, cuda->parts[part], lowered->parts[part]->data, bytes, error))
            return false;
    }
    cuda->launch.program = fc_host->lowered_program_at(lowered, cuda->parts);
    return true;
}

static void *run_proxy(void *data)
{
    FcRunner *runner = data;
    Cuda *cuda = runner->device_state;
    g_autoptr(GError) failure = NULL;
    bool ok = fc_cuda_check(cuCtxSetCurrent(cuda->gpu.context), "open the GPU", &failure);
    while (ok && !atomic_load(&cuda->stops_proxy))
        ok = fc_host->resources_progress(runner, false, &failure);
    if (!ok)
        fc_host->bootstrap_abort(runner->bootstrap, failure);
    return NULL;
}

static bool start_proxy(FcRunner *runner, GError **error)
{
    Cuda *cuda = runner->device_state;
    if (runner->resources->proxy.count == 0)
        return true;
    atomic_store(&cuda->stops_proxy, false);
    const int problem = pthread_create(&cuda->proxy_thread, NULL, run_proxy, runner);
    cuda->has_proxy = problem == 0;
    return cuda->has_proxy || fc_fail_run(error, "cannot start its proxy thread: %s", g_strerror(problem));
}

static void stop_proxy(Cuda *cuda)
{
    atomic_store(&cuda->stops_proxy, true);
    if (cuda->has_proxy)
        pthread_join(cuda->proxy_thread, NULL);
    cuda->has_proxy = false;
}

static bool prepare(FcRunner *runner, GError **error)
{
    Cuda *cuda = runner->device_state;
    count_ranks_on_gpu(runner);
    if (runner->test_case->schedule.layout->listing)
        fc_host->bootstrap_warn(
            runner->bootstrap, "one thread block does all of a GPU's part in an MSCCL file, so its results are "
                               "checked, and its times are not those of MSCCL");
    if (!fc_host->resources_open(runner, error) || !choose_kernel(runner, error) ||
        !fc_cuda_pools_open(runner, &cuda->pools, error))
        return false;
    runner->resources->proxy.needs_flush = needs_flush(&cuda->gpu);
    return fc_host->resources_connect(runner, error) && upload_program(runner, error) &&
           start_proxy(runner, error);
}

/* Each call is one launch, as in NCCL. But ranks that share a GPU may share a hardware queue, where one rank's
 * next launch would block another's current one. Such ranks run several calls in each launch, and wait for it
 * to end. */
static bool launch(FcRunner *runner, char *input, char *output, int32_t calls, GError **error)
{
    Cuda *cuda = runner->device_state;
    cuda->launch.program.buffers[FC_BUFFER_INPUT] = input;
    cuda->launch.program.buffers[FC_BUFFER_OUTPUT] = output;
    cuda->launch.calls = cuda->ranks_on_gpu > 1 ? calls : 1;
    for (int32_t i = 0; i < calls; i += cuda->launch.calls)
        if (!fc_cuda_check(cuLaunchKernel(cuda->kernel,
                                          runner->resources->lowered->parts[FC_PART_THREAD_BLOCKS]->len, 1, 1,
                                          (unsigned)cuda->threads, 1, 1, 0, cuda->gpu.stream,
                                          (void *[]){&cuda->launch}, NULL),
                           "launch the kernel", error))
            return false;
    return true;
}

static bool call(FcRunner *runner, char *input, char *output, int32_t calls, GError **error)
{
    const Cuda *cuda = runner->device_state;
    return fc_cuda_call(runner, &(FcCudaQueue){launch, NULL, cuda->ranks_on_gpu > 1}, input, output, calls,
                        error);
}

/* No connection may close while the proxy at its other end still runs. */
static bool conclude(FcRunner *runner, GError **error)
{
    Cuda *cuda = runner->device_state;
    const FcLoweredProgram *lowered = runner->resources->lowered;
    stop_proxy(cuda);
    return fc_cuda_copy(runner, lowered->parts[FC_PART_ENDS]->data, cuda->parts[FC_PART_ENDS],
                        fc_program_part_bytes(lowered, FC_PART_ENDS), error) &&
           fc_host->bootstrap_barrier(runner->bootstrap, error);
}

static void finish(FcRunner *runner)
{
    Cuda *cuda = runner->device_state;
    if (!fc_host->bootstrap_check_not_aborted(runner->bootstrap, NULL)) {
        __atomic_store_n(cuda->abort, 1, __ATOMIC_RELAXED);
        (void)cuStreamSynchronize(cuda->gpu.stream);
    }
    stop_proxy(cuda);
    for (int32_t part = 0; part < FC_PROGRAM_PART_COUNT; part++)
        fc_cuda_release(runner, g_steal_pointer(&cuda->parts[part]));
    fc_host->resources_disconnect(runner);
    fc_cuda_pools_close(g_steal_pointer(&cuda->pools));
    fc_host->resources_close(runner);
}

static const FcDeviceOps device_ops = {
    .count_gpus = fc_cuda_count_gpus,
    .bus_path = fc_cuda_bus_path,
    .open = open_device,
    .close = close_device,
    .allocate = fc_cuda_allocate,
    .release = fc_cuda_release,
    .copy = fc_cuda_copy,
    .prepare = prepare,
    .call = call,
    .conclude = conclude,
    .finish = finish,
};

const FcModule fc_module = {.device = &device_ops, .list_hardware = fc_cuda_list_gpus};
