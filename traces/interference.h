/* What calls take from a GPU, and how much of a recorded kernel's time is due to the calls recorded beside it.
 */
#pragma once

#include "models/overlap.h"
#include "traces/workload.h"

static inline const FcOverlapModel *fc_model_overlap(const FcModel *model)
{
    return fc_model_find(model, FC_PART_OVERLAP, "calls");
}

static inline FcBlocksKind fc_blocks_kind_of(const FcOp *call)
{
    return call->kind == FC_OP_COLLECTIVE ? FC_BLOCKS_COLLECTIVE
           : call->kind == FC_OP_SEND     ? FC_BLOCKS_SEND
                                          : FC_BLOCKS_RECEIVE;
}

/* The bytes that a call reads and writes in one rank's memory. */
double fc_call_memory_bytes(const FcOverlapModel *overlap, const FcWorkload *workload, const FcOp *call);

/* Gives a recorded workload's kernels the times that they would take alone, and their `memory_share`, so that a
 * replay on a cluster does not charge for its calls twice. `target` stands for a recorded GPU that the
 * catalogue lacks. Any other workload is left as it is. Call it before the workload is scaled. */
void fc_workload_remove_interference(FcWorkload *workload, const FcModel *model, const FcGpuModel *target);
