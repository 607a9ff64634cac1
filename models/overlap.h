/* What a call costs the kernels that run beside it. docs/replay.md has the formula. */
#pragma once

#include "models/field.h"

typedef struct {
    const char *name;
    double sms_per_block;
    double memory_passes; /* bytes of memory traffic, at both ends together, for each byte sent */
    double copy_engine_passes;
    double max_share;        /* of the SMs, and of the memory bandwidth */
    int32_t max_send_blocks; /* that a GPU's sends and receives share */
    int32_t recorded_blocks; /* of a recorded call whose trace does not give them */
} FcOverlapModel;

extern const FcField fc_overlap_fields[];

/* One thread block serves a send and a receive at once, so the two are counted apart. */
typedef enum {
    FC_BLOCKS_COLLECTIVE,
    FC_BLOCKS_SEND,
    FC_BLOCKS_RECEIVE,
    FC_BLOCKS_KIND_COUNT,
} FcBlocksKind;

/* What the calls under way take from one GPU. */
typedef struct {
    double blocks[FC_BLOCKS_KIND_COUNT];
    double memory_bytes_per_s;
} FcCallLoad;

/* How many times as long as alone each part of a kernel takes; at least 1. */
typedef struct {
    double arithmetic;
    double memory;
} FcStretch;

/* A GPU figure of 0 is not known, and that part is not stretched. */
FcStretch fc_overlap_stretch(const FcOverlapModel *overlap, int32_t sm_count, double memory_bytes_per_s,
                             const FcCallLoad *load);
