/* What NCCL and a tuner plugin agree on, for ABI versions 2 to 6. NCCL finds a table of functions by the name
 * ncclTunerPlugin_vN. Its enums are ints, and a function's result of 0 is success. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    FC_NCCL_BROADCAST,
    FC_NCCL_REDUCE,
    FC_NCCL_ALLGATHER,
    FC_NCCL_REDUCESCATTER,
    FC_NCCL_ALLREDUCE,
};

enum {
    FC_NCCL_TREE,
    FC_NCCL_RING,
    FC_NCCL_COLLNET_DIRECT,
    FC_NCCL_COLLNET_CHAIN,
    FC_NCCL_NVLS,
    FC_NCCL_NVLS_TREE,
    FC_NCCL_PAT,
    FC_NCCL_ALGORITHM_COUNT,
};

enum {
    FC_NCCL_LL,
    FC_NCCL_LL128,
    FC_NCCL_SIMPLE,
    FC_NCCL_PROTOCOL_COUNT,
};

enum {
    FC_NCCL_LOG_WARN = 2,
    FC_NCCL_LOG_INFO = 3,
    FC_NCCL_LOG_OF_INIT_AND_TUNING = 0x41,
};

typedef void (*FcNcclLogger)(int level, unsigned long subjects, const char *file, int line, const char *format,
                             ...) __attribute__((format(printf, 5, 6)));

typedef int FcTunerInitV2(size_t ranks, size_t nodes, FcNcclLogger log, void **context);
typedef int FcTunerInitV5(void **context, uint64_t communicator, size_t ranks, size_t nodes, FcNcclLogger log,
                          void *domains, void *constants);
typedef int FcTunerChooseV2(void *context, int collective, size_t bytes, int has_collnet, int has_nvls,
                            int pipelined_calls, int *algorithm, int *protocol, int *channels);
/* NCCL declares `costs` as float **, and passes one flat array by algorithm and then protocol. It takes the
 * least cost that is not negative. */
typedef int FcTunerChooseV3(void *context, int collective, size_t bytes, int pipelined_calls, float *costs,
                            int algorithms, int protocols, int *channels);
typedef int FcTunerChooseV4(void *context, int collective, size_t bytes, int pipelined_calls, float *costs,
                            int algorithms, int protocols, int is_registered, int *channels);
typedef int FcTunerFinish(void *context);

typedef struct {
    const char *name;
    FcTunerInitV2 *init;
    FcTunerChooseV2 *choose;
    FcTunerFinish *finish;
} FcTunerV2;

typedef struct {
    const char *name;
    FcTunerInitV2 *init;
    FcTunerChooseV3 *choose;
    FcTunerFinish *finish;
} FcTunerV3;

typedef struct {
    const char *name;
    FcTunerInitV2 *init;
    FcTunerChooseV4 *choose;
    FcTunerFinish *finish;
} FcTunerV4;

typedef struct {
    const char *name;
    FcTunerInitV5 *init;
    FcTunerChooseV4 *choose;
    FcTunerFinish *finish;
} FcTunerV5;

typedef struct {
    FcTunerV5 as_v5;
    void (*size_chunks)(void); /* optional */
} FcTunerV6;
