/* A stand-in for libnccl, for the ranks of one process. It gives each call the meaning that NCCL documents, for
 * floats, asks the tuner plugin as NCCL does, and says on standard error whenever the choice changes. */
#include <dlfcn.h>
#include <nccl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/core.h"
#include "tuner/abi.h"

/* nccl.h declares these two without prototypes. */
ncclResult_t ncclGroupStart(void); // NOLINT(readability-redundant-declaration)
ncclResult_t ncclGroupEnd(void);   // NOLINT(readability-redundant-declaration)

enum {
    MAX_RANKS = 16
};

struct ncclComm {
    int32_t rank;
    int32_t ranks;
    const float *sent[MAX_RANKS];
    float *received[MAX_RANKS];
    size_t count;
    int32_t channels;
    const FcTunerV5 *tuner;
    void *tuner_context;
    char choice[64];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;
static bool has_barrier;
static ncclComm_t communicators[MAX_RANKS];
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

G_GNUC_PRINTF(5, 6)
static void log_warning(int level, G_GNUC_UNUSED unsigned long subjects, G_GNUC_UNUSED const char *file,
                        G_GNUC_UNUSED int line, const char *format, ...)
{
    if (level == FC_NCCL_LOG_WARN)
        (void)fprintf(stderr, "NCCL WARN %s\n", format);
}

/* All its ranks are on one node. */
static ncclResult_t load_tuner(ncclComm_t comm)
{
    const char *name = g_getenv("NCCL_TUNER_PLUGIN");
    void *library = name ? dlopen(name, RTLD_NOW | RTLD_LOCAL) : NULL;
    comm->tuner = library ? dlsym(library, "ncclTunerPlugin_v6") : NULL;
    return comm->tuner ? (ncclResult_t)comm->tuner->init(&comm->tuner_context, 1, (size_t)comm->ranks, 1,
                                                         log_warning, NULL, NULL)
                       : ncclSuccess;
}

/* Left alone it takes a Simple ring. It allows no LL128. */
static void choose(ncclComm_t comm, int collective, size_t bytes)
{
    float costs[FC_NCCL_ALGORITHM_COUNT * FC_NCCL_PROTOCOL_COUNT];
    int32_t best = FC_NCCL_RING * FC_NCCL_PROTOCOL_COUNT + FC_NCCL_SIMPLE;
    int channels = 0;
    for (int32_t i = 0; i < FC_COUNT(costs); i++)
        costs[i] = i % FC_NCCL_PROTOCOL_COUNT == FC_NCCL_LL128 ? -1.0F : i == best ? 1.0F : 2.0F;
    if (comm->tuner && comm->tuner->choose(comm->tuner_context, collective, bytes, 1, costs,
                                           FC_NCCL_ALGORITHM_COUNT, FC_NCCL_PROTOCOL_COUNT, 0, &channels) != 0)
        abort();
    for (int32_t i = 0; i < FC_COUNT(costs); i++)
        best = costs[i] >= 0 && costs[i] < costs[best] ? i : best;
    g_autofree char *choice = g_strdup_printf("algorithm %d, protocol %d, %d channels",
                                              best / FC_NCCL_PROTOCOL_COUNT, best % FC_NCCL_PROTOCOL_COUNT,
                                              channels > 0 ? MIN(channels, comm->channels) : comm->channels);
    if (comm->rank == 0 && strcmp(choice, comm->choice) != 0)
        (void)fprintf(stderr, "%s\n", choice);
    g_strlcpy(comm->choice, choice, sizeof comm->choice);
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int nranks, ncclUniqueId commId, int rank,
                                    ncclConfig_t *config)
{
    if (strcmp(commId.internal, "one job") != 0)
        return ncclInvalidArgument;
    pthread_mutex_lock(&lock);
    has_barrier = has_barrier || pthread_barrier_init(&barrier, NULL, (unsigned)nranks) == 0;
    *comm = communicators[rank] = g_new(struct ncclComm, 1);
    **comm = (struct ncclComm){.rank = rank, .ranks = nranks, .channels = MAX(config->minCTAs, 2)};
    pthread_mutex_unlock(&lock);
    return load_tuner(*comm);
}

ncclResult_t ncclCommDestroy(ncclComm_t comm)
{
    if (comm->tuner)
        comm->tuner->finish(comm->tuner_context);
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
    int collective;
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
    const bool has_block_a_rank =
        meaning.collective == FC_NCCL_ALLGATHER || meaning.collective == FC_NCCL_REDUCESCATTER;
    choose(comm, meaning.collective, count * sizeof(float) * (size_t)(has_block_a_rank ? comm->ranks : 1));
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
    return collect(comm, sendbuff, recvbuff, count, datatype, op,
                   (Meaning){FC_NCCL_ALLREDUCE, 1, 0, comm->ranks - 1, 0});
}

ncclResult_t ncclReduce(const void *sendbuff, void *recvbuff, size_t count, ncclDataType_t datatype,
                        ncclRedOp_t op, int root, ncclComm_t comm, G_GNUC_UNUSED cudaStream_t stream)
{
    return collect(comm, sendbuff, recvbuff, count, datatype, op,
                   (Meaning){FC_NCCL_REDUCE, comm->rank == root, 0, comm->ranks - 1, 0});
}

ncclResult_t ncclReduceScatter(const void *sendbuff, void *recvbuff, size_t recvcount, ncclDataType_t datatype,
                               ncclRedOp_t op, ncclComm_t comm, G_GNUC_UNUSED cudaStream_t stream)
{
    return collect(comm, sendbuff, recvbuff, recvcount, datatype, op,
                   (Meaning){FC_NCCL_REDUCESCATTER, 1, 0, comm->ranks - 1, (size_t)comm->rank * recvcount});
}

ncclResult_t ncclAllGather(const void *sendbuff, void *recvbuff, size_t sendcount, ncclDataType_t datatype,
                           ncclComm_t comm, G_GNUC_UNUSED cudaStream_t stream)
{
    return collect(comm, sendbuff, recvbuff, sendcount, datatype, ncclSum,
                   (Meaning){FC_NCCL_ALLGATHER, comm->ranks, 0, 0, 0});
}

ncclResult_t ncclBroadcast(const void *sendbuff, void *recvbuff, size_t count, ncclDataType_t datatype,
                           int root, ncclComm_t comm, G_GNUC_UNUSED cudaStream_t stream)
{
    return collect(comm, sendbuff, recvbuff, count, datatype, ncclSum,
                   (Meaning){FC_NCCL_BROADCAST, 1, root, root, 0});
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
