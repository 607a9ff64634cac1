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
    uint64_t least_bytes;
    uint64_t most_bytes; /* inclusive */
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

/* Keeps the rows for one shape of communicator. A fault in any row fails the whole file, and leaves no rows. */
bool fc_tuner_table_read(FcTunerTable *table, const char *path, uint64_t ranks, uint64_t nodes,
                         FcTunerProblem *problem);

/* The row that covers a call, or NULL. */
const FcTunerRow *fc_tuner_table_find(const FcTunerTable *table, int32_t collective, uint64_t bytes);
