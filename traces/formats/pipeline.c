#include "traces/formats/pipeline.h"

#include "traces/formats/tiling.h"

enum {
    STREAM_RECEIVE = 2,
    STREAM_SEND,
};

FcPipeline fc_pipeline_new(FcWorkload *workload, int32_t stages, int64_t bytes)
{
    FcPipeline pipeline = {workload, stages, bytes, .stage = -1};
    for (int32_t is_forward = 0; stages > 1 && is_forward < 2; is_forward++)
        pipeline.group_sets[is_forward] =
            fc_tile_process_groups(workload, is_forward ? "pp-forward" : "pp-backward", FC_DIMENSION_PIPELINE,
                                   stages, workload->rank_count / stages);
    return pipeline;
}

bool fc_pipeline_next_stage(FcPipeline *pipeline, const char *file)
{
    if (++pipeline->stage == pipeline->stages)
        return false;
    FcWorkload *workload = pipeline->workload;
    const int32_t program = fc_workload_add_program(workload, file);
    const int32_t ranks = workload->rank_count / pipeline->stages;
    for (int32_t i = 0; i < ranks; i++)
        workload->program_of[pipeline->stage * ranks + i] = program;
    pipeline->program = fc_workload_program(workload, program);
    return true;
}

static FcOp transfer(const FcPipeline *pipeline, FcOpKind kind, bool is_forward)
{
    return (FcOp){.kind = kind,
                  .stream = kind == FC_OP_SEND ? STREAM_SEND : STREAM_RECEIVE,
                  .duration_s = -1,
                  .bytes = pipeline->bytes,
                  .collective = FC_SENDRECV,
                  .process_groups = pipeline->group_sets[is_forward],
                  .peer = is_forward == (kind == FC_OP_SEND) ? 1 : pipeline->stages - 1};
}

void fc_pipeline_begin_slice(const FcPipeline *pipeline, bool is_forward)
{
    if (pipeline->stage == (is_forward ? 0 : pipeline->stages - 1))
        return;
    const int32_t receive =
        fc_program_add(pipeline->program, transfer(pipeline, FC_OP_RECEIVE, is_forward), NULL, 0);
    fc_program_add(pipeline->program, (FcOp){.kind = FC_OP_IDLE}, &receive, 1);
}

void fc_pipeline_end_slice(const FcPipeline *pipeline, bool is_forward)
{
    if (pipeline->stage == (is_forward ? pipeline->stages - 1 : 0))
        return;
    const int32_t done = fc_program_add(pipeline->program, (FcOp){.kind = FC_OP_IDLE}, NULL, 0);
    fc_program_add(pipeline->program, transfer(pipeline, FC_OP_SEND, is_forward), &done, 1);
}
