/* The tables of kernel timings, with each row put in the terms of traces/llm/kernels.h. */
#pragma once

#include "traces/llm/kernels.h"

typedef enum {
    TABLE_MATMUL,
    TABLE_PREFILL,
    TABLE_LATENT_PREFILL,
    TABLE_DECODE,
    TABLE_LATENT_DECODE,
    TABLE_EXPERTS,
    TABLE_COUNT,
} Table;

extern const char *const table_names[TABLE_COUNT];

/* A layer of experts on the busiest of the GPUs that share it. */
typedef struct {
    FcMatmul down; /* the second product; `count` is of the experts that got a token */
    double tokens; /* in the whole layer */
    double scores; /* that the router compares: each expert's, once for every choice of every token */
    bool is_gated;
} ExpertLayer;

typedef struct {
    Table table;
    int32_t line;
    const FcGpuModel *gpu;
    bool is_held_out; /* with every other timing of its shape, on any GPU and in any precision */
    double measured_s;
    union {
        FcMatmul matmul;
        FcAttention attention;
        ExpertLayer experts;
    };
} Timing;

/* Returns Timing items. Rows in integer or mixed formats, which FcPrecision lacks, are left out. */
GArray *read_timings(const char *folder, const FcModel *model, GError **error);
