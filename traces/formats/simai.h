/* A SimAI workload as it was read, and the step that it stands for. */
#pragma once

#include "traces/workload.h"

typedef enum {
    FC_SIMAI_FORWARD,
    FC_SIMAI_INPUT_GRADIENT,
    FC_SIMAI_WEIGHT_GRADIENT,
    FC_SIMAI_PASS_COUNT,
} FcSimaiPassKind;

enum {
    FC_SIMAI_TENSOR,
    FC_SIMAI_DATA,
    FC_SIMAI_EXPERT,
    FC_SIMAI_EXPERT_DATA,
    FC_SIMAI_GROUP_COUNT
};

typedef struct {
    double compute_s;
    uint32_t collectives; /* bits by FcCollective */
    int32_t group;
    int64_t bytes;
} FcSimaiPass;

typedef struct {
    const char *name; /* interned */
    int32_t line;
    FcSimaiPass passes[FC_SIMAI_PASS_COUNT];
    double update_s;
    bool is_checkpoint;
    bool starts_recomputing;
} FcSimaiRow;

typedef struct {
    FcOrigin header;
    int32_t tp, ep, pp;
    /* With a pipeline: the rows hold so many micro-batches, each of so many interleaved chunks. */
    int32_t micro_batches, chunks;
    int64_t transfer_bytes;
} FcSimaiLayout;

/* Adds the group sets and programs for `rows`, which are FcSimaiRow and describe one stage. */
bool fc_simai_write_step(FcWorkload *workload, const FcSimaiLayout *layout, const GArray *rows, GError **error);
