/* Reads a tuner table, whose format is in docs/tuner.md. This runs inside other people's programs, so it needs
 * only libc. */
#pragma once

#include <stdbool.h>

#include "tuner/abi.h"

#define FC_TUNER_TITLE "fabricast-tuner"
#define FC_TUNER_FORMAT "1"
#define FC_TUNER_END "end"

/* Choices are numbered as in abi.h. */
typedef struct {
    int32_t line;
    int32_t collective;
    uint64_t ranks;
    uint64_t nodes;
    uint64_t min_bytes;
    uint64_t max_bytes; /* inclusive */
    int32_t algorithm;
    int32_t protocol;
    int32_t channels;
} FcTunerRow;

typedef struct {
    FcTunerRow *rows; /* to be released with free */
    size_t count;
} FcTunerTable;

typedef struct {
    int32_t line; /* 0: the whole file */
    char text[256];
} FcTunerProblem;

/* Keeps the rows for communicators with these numbers of ranks and nodes. An error in any row fails the whole
 * file, and leaves no rows. */
bool fc_tuner_table_read(FcTunerTable *table, const char *path, uint64_t ranks, uint64_t nodes,
                         FcTunerProblem *problem);

/* The row that covers a call, or NULL. */
const FcTunerRow *fc_tuner_table_find(const FcTunerTable *table, int32_t collective, uint64_t bytes);

/* ABI version 2 does not say what is forbidden, and NCCL 2.21 runs whatever it is told. So this passes only
 * what is sure to run: LL128 and CollNetDirect depend on links that a plugin cannot see, and PAT came later. */
static inline bool fc_tuner_v2_is_sure_to_run(const FcTunerRow *row, bool has_collnet, bool has_nvls)
{
    const bool is_simple_allreduce = row->collective == FC_NCCL_ALLREDUCE && row->protocol == FC_NCCL_SIMPLE;
    if (row->protocol == FC_NCCL_LL128)
        return false;
    switch (row->algorithm) {
    case FC_NCCL_RING:
        return true;
    case FC_NCCL_TREE:
        return row->collective == FC_NCCL_ALLREDUCE;
    case FC_NCCL_COLLNET_CHAIN:
        return is_simple_allreduce && has_collnet;
    case FC_NCCL_NVLS:
        return is_simple_allreduce && has_nvls && (row->nodes == 1 || has_collnet);
    case FC_NCCL_NVLS_TREE:
        return is_simple_allreduce && has_nvls && row->nodes > 1;
    default:
        return false;
    }
}
