/* A stand-in for libnccl, for the ranks of one process. It gives each call the meaning that NCCL documents, for
 * floats, and says on standard error what each communicator was held to. */
#include <nccl.h>
#include <pthread.h>
#include <stdio.h>

#include "base/core.h"

/* nccl.h declares these two without prototypes. */
ncclResult_t ncclGroupStart(void); // NOLINT(readability-redundant-declaration)
ncclResult_t ncclGroupEnd(void);   // NOLINT(readability-redundant-declaration)

enum {
    MOST_RANKS = 16
};

struct ncclComm {
    int32_t rank;
    int32_t ranks;
    const float *sent[MOST_RANKS];
    float *received[MOST_RANKS];
    size_t count;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;
static bool has_barrier;
static ncclComm_t communicators[MOST_RANKS];
static _Thread_local ncclComm_t grouped;

ncclResult_t ncclGetVersion(int *version)
{
    *version = NCCL_VERSION_CODE;
    return ncclSuccess;
}

const char *ncclGetErrorString(G_GNUC_UNUSED ncclResult_t result)
{
    return "refused by the stand-in library";
}

const char *ncclGetLastError(G_GNUC_UNUSED ncclComm_t comm)
{
    return "";
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *uniqueId)
{
    *uniqueId = (ncclUniqueId){"one job"};
    return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int nranks, ncclUniqueId commId, int rank,
                                    ncclConfig_t *config)
{
    if (strcmp(commId.internal, "one job") != 0)
        return ncclInvalidArgument;
    if (rank == 0 && config->minCTAs > 0)
        (void)fprintf(stderr, "communicator: %s %s %d-%d\n", g_getenv("NCCL_ALGO"), g_getenv("NCCL_PROTO"),
                      config->minCTAs, config->maxCTAs);
    pthread_mutex_lock(&lock);
    has_barrier = has_barrier || pthread_barrier_init(&barrier, NULL, (unsigned)nranks) == 0;
    *comm = communicators[rank] = g_new(struct ncclComm, 1);
    **comm = (struct ncclComm){.rank = rank, .ranks = nranks};
    pthread_mutex_unlock(&lock);
    return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm)
{
    g_free(comm);
    return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm)
{
    return ncclCommDestroy(comm);
}

ncclResult_t ncclCommGetAsyncError(G_GNUC_UNUSED ncclComm_t comm, ncclResult_t *asyncError)
{
    *asyncError = ncclSuccess;
    return ncclSuccess;
}

/* Block b of the output is the sum of the inputs of ranks `first + b` to `last + b`, from `offset` on. */
typedef struct {
    int32_t blocks;
    int32_t first;
    int32_t last;
    size_t offset;
} Meaning;

static ncclResult_t collect(ncclComm_t comm, const void *input, void *output, size_t count, ncclDataType_t type,
                            ncclRedOp_t operation, Meaning meaning)
{
    if (type != ncclFloat32 || operation != ncclSum)
        return ncclInvalidUsage;
    g_autofree float *result = FC_NEW(float, count *(size_t)meaning.blocks);
    comm->sent[0] = input;
    pthread_barrier_wait(&barrier);
    for (int32_t block = 0; block < meaning.blocks; block++)
        for (int32_t rank = meaning.first + block; rank <= meaning.last + block; rank++)
            for (size_t i = 0; i < count; i++)
                result[(size_t)block * count + i] += communicators[rank]->sent[0][meaning.offset + i];
    pthread_barrier_wait(&barrier);
    memcpy(output, result, count * (size_t)meaning.blocks * sizeof *result);
    return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void *sendbuff, void *recvbuff, size_t count, ncclDataType_t datatype,
                           ncclRedOp_t op, ncclComm_t comm, G_GNUC_UNUSED cudaStream_t stream)
{
    return collect(comm, sendbuff, recvbuff, count, datatype, op, (Meaning){1, 0, comm->ranks - 1, 0});
}

ncclResult_t ncclReduce(const void *sendbuff, void *recvbuff, size_t count, ncclDataType_t datatype,
                        ncclRedOp_t op, int root, ncclComm_t comm, G_GNUC_UNUSED cudaStream_t stream)
{
    return collect(comm, sendbuff, recvbuff, count, datatype, op,
                   (Meaning){comm->rank == root, 0, comm->ranks - 1, 0});
}

ncclResult_t ncclReduceScatter(const void *sendbuff, void *recvbuff, size_t recvcount, ncclDataType_t datatype,
                               ncclRedOp_t op, ncclComm_t comm, G_GNUC_UNUSED cudaStream_t stream)
{
    return collect(comm, sendbuff, recvbuff, recvcount, datatype, op,
                   (Meaning){1, 0, comm->ranks - 1, (size_t)comm->rank * recvcount});
}

ncclResult_t ncclAllGather(const void *sendbuff, void *recvbuff, size_t sendcount, ncclDataType_t datatype,
                           ncclComm_t comm, G_GNUC_UNUSED cudaStream_t stream)
{
    return collect(comm, sendbuff, recvbuff, sendcount, datatype, ncclSum, (Meaning){comm->ranks, 0, 0, 0});
}

ncclResult_t ncclBroadcast(const void *sendbuff, void *recvbuff, size_t count, ncclDataType_t datatype,
                           int root, ncclComm_t comm, G_GNUC_UNUSED cudaStream_t stream)
{
    return collect(comm, sendbuff, recvbuff, count, datatype, ncclSum, (Meaning){1, root, root, 0});
}

ncclResult_t ncclGroupStart(void)
{
    grouped = NULL;
    return ncclSuccess;
}

ncclResult_t ncclSend(const void *sendbuff, size_t count, ncclDataType_t datatype, int peer, ncclComm_t comm,
                      G_GNUC_UNUSED cudaStream_t stream)
{
    grouped = comm;
    comm->sent[peer] = sendbuff;
    comm->count = count;
    return datatype == ncclFloat32 ? ncclSuccess : ncclInvalidUsage;
}

ncclResult_t ncclRecv(void *recvbuff, size_t count, G_GNUC_UNUSED ncclDataType_t datatype, int peer,
                      ncclComm_t comm, G_GNUC_UNUSED cudaStream_t stream)
{
    comm->received[peer] = recvbuff;
    return count == comm->count ? ncclSuccess : ncclInvalidUsage;
}

ncclResult_t ncclGroupEnd(void)
{
    pthread_barrier_wait(&barrier);
    for (int32_t peer = 0; peer < grouped->ranks; peer++)
        if (grouped->received[peer])
            memcpy(grouped->received[peer], communicators[peer]->sent[grouped->rank],
                   grouped->count * sizeof(float));
    pthread_barrier_wait(&barrier);
    return ncclSuccess;
}
