/* A pipeline for formats that describe one stage, which all stages are taken to be like. Each stage works
 * through the same slices, forward and then backward, and starts a slice when the stage before it has passed
 * that slice on. With n slices of time t each way, a step of s stages takes (n + s - 1) x 2t, as an interleaved
 * 1F1B does. */
#pragma once

#include "traces/workload.h"

typedef struct {
    FcWorkload *workload;
    int32_t stages;
    int64_t bytes;         /* that a rank passes on for each slice */
    int32_t group_sets[2]; /* backward, forward */
    int32_t stage;         /* the one being written */
    FcRankProgram *program;
} FcPipeline;

/* Stages hold consecutive ranks, and must divide them. */
FcPipeline fc_pipeline_new(FcWorkload *workload, int32_t stages, int64_t bytes);

/* Adds the next stage's program. Returns false after the last. */
bool fc_pipeline_next_stage(FcPipeline *pipeline, const char *file);

/* The work of a slice goes between these two, on stream 0. Transfers take streams from 2 on. */
void fc_pipeline_begin_slice(const FcPipeline *pipeline, bool is_forward);
void fc_pipeline_end_slice(const FcPipeline *pipeline, bool is_forward);
