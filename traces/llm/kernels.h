/* How long one kernel takes on a GPU when nothing runs beside it. docs/kernels.md has the formulas. */
#pragma once

#include "base/error.h"
#include "models/model.h"
#include "models/precision.h"

/* `count` independent products of a rows × depth matrix and a depth × columns one, in one kernel. The operands
 * are already of that precision, and the result is bf16. */
typedef struct {
    double count;
    double rows;
    double columns;
    double depth;
    FcPrecision precision;
    bool is_grouped; /* they are experts' products, whose rows differ from one to the next */
} FcMatmul;

/* The forward pass of fused attention, whose scores never reach memory. */
typedef struct {
    double sequences;
    double queries; /* in each */
    double keys;    /* that a query attends to, on average */
    double heads;
    double kv_heads;
    double key_width;
    double value_width;
    FcPrecision precision;
} FcAttention;

/* Fails if the GPU lacks that precision, or the catalogue a figure that the others need. */
bool fc_kernels_check(const FcGpuModel *gpu, FcPrecision precision, GError **error);
/* The dense peak. */
double fc_peak_flops_per_s(const FcGpuModel *gpu, FcPrecision precision);

double fc_matmul_s(const FcGpuModel *gpu, FcMatmul matmul);
double fc_attention_s(const FcGpuModel *gpu, FcAttention attention);
/* A kernel that only passes over memory. */
double fc_memory_pass_s(const FcGpuModel *gpu, double bytes);
