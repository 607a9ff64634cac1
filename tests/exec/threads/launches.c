/* A stand-in for libcuda, first half: GPUs, streams and launches. A launch runs the kernel's source on host
 * threads. FAKE_GPUS says how many GPUs there are; without it there is one for every rank. */
#include <cuda.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/core.h"
#include "tests/exec/threads/primitives.h"

enum {
    STACK_BYTES = 256 << 10,
    PROCESSORS = 64,
};

struct CUfunc_st {
    void (*run)(FcLaunchParameters launch);
};

typedef struct {
    CUstream stream;
    Thread place;
    pthread_t id;
} Worker;

/* A stream holds one launch at a time; the next waits for it. */
struct CUstream_st {
    CUfunction kernel;
    FcLaunchParameters launch;
    Block *blocks;
    Worker *workers;
    int32_t worker_count;
    atomic_int running;
};

static int32_t setting(const char *name, int32_t usual)
{
    return g_getenv(name) ? (int32_t)g_ascii_strtoll(g_getenv(name), NULL, 10) : usual;
}

CUresult cuInit(G_GNUC_UNUSED unsigned int Flags)
{
    return setting("FAKE_GPUS", 1) > 0 ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuGetErrorString(CUresult error, const char **pStr)
{
    *pStr = error == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory" : "refused by the stand-in driver";
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    *count = setting("FAKE_GPUS", MAX_COPIES);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int len, G_GNUC_UNUSED CUdevice dev)
{
    g_strlcpy(name, "host threads", (gsize)len);
    return CUDA_SUCCESS;
}

/* Each network namespace is a machine with GPUs of its own. */
CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice dev)
{
    struct stat machine = {0};
    stat("/proc/self/ns/net", &machine);
    *uuid = (CUuuid){{(char)dev}};
    memcpy(uuid->bytes + 1, &machine.st_ino, sizeof machine.st_ino);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev)
{
    const struct {
        CUdevice_attribute attribute;
        int value;
    } values[] = {
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, PROCESSORS},
        {CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, dev},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, setting("FAKE_SM", 90) / 10},
        {CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED, setting("FAKE_MULTICAST", 1)},
        {CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED, setting("FAKE_GPU_DIRECT", 1)},
        {CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING, CU_GPU_DIRECT_RDMA_WRITES_ORDERING_OWNER},
        {CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_FABRIC_SUPPORTED, 1},
    };
    *pi = 0;
    for (int32_t i = 0; i < FC_COUNT(values); i++)
        *pi = values[i].attribute == attrib ? values[i].value : *pi;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetP2PAttribute(int *value, CUdevice_P2PAttribute attrib, CUdevice srcDevice,
                                 CUdevice dstDevice)
{
    *value = attrib != CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED || setting("FAKE_NVLINK", 1);
    return srcDevice == dstDevice ? CUDA_ERROR_INVALID_DEVICE : CUDA_SUCCESS;
}

/* In a PCI domain that no machine has. */
CUresult cuDeviceGetPCIBusId(char *pciBusId, int len, CUdevice dev)
{
    g_snprintf(pciBusId, (gulong)len, "FFFF:%02X:00.0", (unsigned)dev);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, G_GNUC_UNUSED CUdevice dev)
{
    static char context;
    *pctx = (CUcontext)&context;
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    static const unsigned char fat_binary_magic[] = {0x50, 0xed, 0x55, 0xba};
    *module = (CUmodule)image;
    return memcmp(image, fat_binary_magic, sizeof fat_binary_magic) == 0 ? CUDA_SUCCESS
                                                                         : CUDA_ERROR_INVALID_IMAGE;
}

CUresult cuModuleGetFunction(CUfunction *hfunc, G_GNUC_UNUSED CUmodule hmod, const char *name)
{
    static struct CUfunc_st kernels[] = {{fc_kernel_simple}, {fc_kernel_ll}, {fc_kernel_ll128}};
    static const char *const names[] = {"fc_kernel_simple", "fc_kernel_ll", "fc_kernel_ll128"};
    for (int32_t i = 0; i < FC_COUNT(names); i++)
        *hfunc = strcmp(names[i], name) == 0 ? &kernels[i] : i == 0 ? NULL : *hfunc;
    return *hfunc ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuFuncGetAttribute(int *pi, G_GNUC_UNUSED CUfunction_attribute attrib, G_GNUC_UNUSED CUfunction hfunc)
{
    *pi = BLOCK_THREADS;
    return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *numBlocks, G_GNUC_UNUSED CUfunction func,
                                                     G_GNUC_UNUSED int blockSize,
                                                     G_GNUC_UNUSED size_t dynamicSMemSize)
{
    *numBlocks = 1;
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *phStream, G_GNUC_UNUSED unsigned int Flags)
{
    *phStream = g_new0(struct CUstream_st, 1);
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream hStream)
{
    for (int32_t i = 0; i < hStream->worker_count; i++)
        pthread_join(hStream->workers[i].id, NULL);
    hStream->worker_count = 0;
    g_clear_pointer(&hStream->workers, g_free);
    g_clear_pointer(&hStream->blocks, g_free);
    return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream hStream)
{
    return atomic_load(&hStream->running) > 0 ? CUDA_ERROR_NOT_READY : cuStreamSynchronize(hStream);
}

CUresult cuStreamDestroy(CUstream hStream)
{
    cuStreamSynchronize(hStream);
    g_free(hStream);
    return CUDA_SUCCESS;
}

static void *run_worker(void *data)
{
    const Worker *worker = data;
    this_thread = worker->place;
    worker->stream->kernel->run(worker->stream->launch);
    atomic_fetch_sub(&worker->stream->running, 1);
    return NULL;
}

CUresult cuLaunchKernel(CUfunction f, unsigned int gridDimX, unsigned int gridDimY, unsigned int gridDimZ,
                        unsigned int blockDimX, unsigned int blockDimY, unsigned int blockDimZ,
                        unsigned int sharedMemBytes, CUstream hStream, void **kernelParams, void **extra)
{
    if (gridDimX == 0 || blockDimX != BLOCK_THREADS || gridDimY * gridDimZ * blockDimY * blockDimZ != 1 ||
        sharedMemBytes || extra)
        return CUDA_ERROR_INVALID_VALUE;
    cuStreamSynchronize(hStream);
    hStream->kernel = f;
    hStream->launch = *(const FcLaunchParameters *)kernelParams[0];
    hStream->worker_count = (int32_t)(gridDimX * blockDimX);
    hStream->blocks = FC_NEW(Block, gridDimX);
    hStream->workers = FC_NEW(Worker, hStream->worker_count);
    atomic_store(&hStream->running, hStream->worker_count);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, STACK_BYTES);
    for (int32_t i = 0; i < hStream->worker_count; i++) {
        Block *block = &hStream->blocks[i / BLOCK_THREADS];
        if (i % BLOCK_THREADS == 0) {
            pthread_barrier_init(&block->barrier, NULL, BLOCK_THREADS);
            block->tears_lines = !setting("FAKE_NVLINK", 1);
        }
        hStream->workers[i] = (Worker){hStream, .place = {block, i / BLOCK_THREADS, i % BLOCK_THREADS}};
        if (pthread_create(&hStream->workers[i].id, &small, run_worker, &hStream->workers[i]) != 0)
            abort();
    }
    pthread_attr_destroy(&small);
    return CUDA_SUCCESS;
}

/* An event stands for the whole stream that it was last recorded on. */
struct CUevent_st {
    CUstream stream;
};

CUresult cuEventCreate(CUevent *phEvent, G_GNUC_UNUSED unsigned int Flags)
{
    *phEvent = g_new0(struct CUevent_st, 1);
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream)
{
    hEvent->stream = hStream;
    return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent hEvent)
{
    return hEvent->stream ? cuStreamQuery(hEvent->stream) : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuEventDestroy(CUevent hEvent)
{
    g_free(hEvent);
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext ctx)
{
    return ctx ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuDevicePrimaryCtxRelease(G_GNUC_UNUSED CUdevice dev)
{
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(G_GNUC_UNUSED CUmodule hmod)
{
    return CUDA_SUCCESS;
}
