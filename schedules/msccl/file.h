/* An MSCCL file in memory. Each GPU has thread blocks, which run their steps in order. */
#pragma once

#include "schedules/msccl/msccl.h"

typedef enum {
    FC_MSCCL_SEND,
    FC_MSCCL_RECEIVE,
    FC_MSCCL_RECEIVE_COPY_SEND,
    FC_MSCCL_RECEIVE_REDUCE_SEND,
    FC_MSCCL_RECEIVE_REDUCE_COPY,
    FC_MSCCL_RECEIVE_REDUCE_COPY_SEND,
    FC_MSCCL_COPY,
    FC_MSCCL_REDUCE,
    FC_MSCCL_NOTHING,
    FC_MSCCL_TYPE_COUNT,
} FcMscclType;

typedef struct {
    bool receives;
    bool reads_source;
    bool reads_target;
    bool writes_target;
    bool sends;
} FcMscclEffects;

extern const FcMscclEffects fc_msccl_effects[FC_MSCCL_TYPE_COUNT];

typedef enum {
    FC_MSCCL_INPUT,
    FC_MSCCL_OUTPUT,
    FC_MSCCL_SCRATCH,
    FC_MSCCL_BUFFER_COUNT,
} FcMscclBuffer;

/* As the file spells them. Each list ends with NULL. */
extern const char *const fc_msccl_type_names[];
extern const char *const fc_msccl_buffer_names[];
extern const char *const fc_msccl_collective_names[];

typedef struct {
    int32_t buffer; /* FcMscclBuffer */
    int32_t offset; /* in chunks */
} FcMscclPlace;

typedef struct {
    int32_t line;
    int32_t type; /* FcMscclType */
    FcMscclPlace source;
    FcMscclPlace target;
    int32_t count;
    int32_t after_block; /* of the same GPU, or FC_NONE */
    int32_t after_step;
    bool is_awaited;
} FcMscclStep;

typedef struct {
    int32_t line;
    int32_t send; /* ranks, or FC_NONE */
    int32_t receive;
    int32_t channel;
    GArray *steps; /* FcMscclStep */
} FcMscclBlock;

typedef struct {
    int32_t scratch_chunks;
    GArray *blocks; /* FcMscclBlock */
} FcMscclGpu;

struct FcMsccl {
    FcMscclHead head;
    FcMscclGpu *gpus;
};

FcMsccl *fc_msccl_new(FcMscclHead head);
FcMscclBlock *fc_msccl_add_block(FcMscclGpu *gpu, FcMscclBlock block);

static inline FcMscclBlock *fc_msccl_block(const FcMscclGpu *gpu, int32_t block)
{
    return &FC_ITEMS(gpu->blocks, FcMscclBlock)[block];
}

static inline FcMscclStep *fc_msccl_step(const FcMscclBlock *block, int32_t step)
{
    return &FC_ITEMS(block->steps, FcMscclStep)[step];
}

/* The chunks that the input or the output holds. */
int32_t fc_msccl_chunks(const FcMscclHead *head, FcMscclBuffer buffer);
/* The peer's block that is the other end of a block of `rank`, or FC_NONE. */
int32_t fc_msccl_other_end(const FcMsccl *msccl, int32_t rank, const FcMscclBlock *block, bool is_sending);

FcXml *fc_msccl_to_xml(const FcMsccl *msccl);
