/* The step generator: one training step of a transformer, from its shape and its parallel layout.
 * docs/training.md says what is modelled. */
#pragma once

#include "topologies/job.h"
#include "traces/llm/stage.h"
#include "traces/workload.h"

/* Ends with a null name. */
extern const FcSpecOption fc_step_options[];

/* A step that is sized and has its kernels timed, which is cheap, but is not yet written out as a workload. */
typedef struct {
    FcLlmShape shape;
    FcLlmLayout layout;
    const FcGpuModel *gpu; /* the job's slowest */
    FcLlmBlock blocks[FC_BLOCK_COUNT];
    FcLlmStage *stages;
    double parameters;
    double flops;          /* of all ranks, without recomputation */
    double memory_bytes;   /* on the fullest GPU, with its context and NCCL's buffers */
    double capacity_bytes; /* of the job's smallest GPU; 0 if one's is not known */
} FcLlmStep;

/* Options other than fc_step_options are ignored. The job's cluster must outlive the step. */
FcLlmStep *fc_llm_step_new(const FcSettings *options, const FcJob *job, FcWarnings *warnings, GError **error);
void fc_llm_step_free(FcLlmStep *step);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcLlmStep, fc_llm_step_free)

/* Times its kernels on another GPU, which must pass fc_kernels_check and outlive the step's use. */
void fc_llm_step_price(FcLlmStep *step, const FcGpuModel *gpu);

/* No replay of the step on GPUs without faults is faster than this. */
double fc_llm_step_lower_bound_s(const FcLlmStep *step);

/* One program for each pipeline stage. If the context is cancelled, the programs lack their later passes. */
FcWorkload *fc_llm_step_write(const FcLlmStep *step);

/* fc_llm_step_new and fc_llm_step_write in one. */
FcWorkload *fc_step_workload(const FcSettings *options, const FcJob *job, FcWarnings *warnings, GError **error);
