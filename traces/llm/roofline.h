/* How long one kernel takes: its arithmetic or its memory traffic, whichever is slower. docs/training.md has
 * the formulas. */
#pragma once

#include "base/error.h"
#include "models/model.h"

/* `count` independent products of a rows × depth matrix and a depth × columns one. */
typedef struct {
    double count;
    double rows;
    double columns;
    double depth;
    bool is_fp8;
} FcMatmul;

/* Fails if the catalogue lacks a figure that the others need. */
bool fc_roofline_check(const FcGpuModel *gpu, bool is_fp8, GError **error);

double fc_roofline_matmul_s(const FcGpuModel *gpu, FcMatmul matmul);
/* Fused attention, whose scores never reach memory. */
double fc_roofline_attention_s(const FcGpuModel *gpu, double flops);
/* A kernel that only passes over memory. */
double fc_roofline_stream_s(const FcGpuModel *gpu, double bytes);
