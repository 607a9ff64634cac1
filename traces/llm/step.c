#include "traces/llm/step.h"

#include <math.h>

#include "base/units.h"
#include "traces/llm/kernels.h"

/* About 1 GiB of operations. */
#define MAX_OPERATIONS 16e6

/* NCCL 2.30's defaults: the FIFOs of one connection, and the most channels that it takes unasked. */
#define LL_FIFO_BYTES 524288.0
#define LL128_FIFO_BYTES 4915200.0
#define NCCL_CHANNELS 32
/* A GPU holds the FIFOs that it receives from: its ring's, and the way back along its tree. */
#define CONNECTIONS_A_CHANNEL 2

const FcSpecOption fc_step_options[] = {
    {"model", FC_SCOPE_JOB, "NAME|FILE",
     "A model such as llama3-70b or mixtral-8x7b, or a Hugging Face config.json"},
    {"tp", FC_SCOPE_JOB, "N", "Tensor-parallel ranks (1)"},
    {"pp", FC_SCOPE_JOB, "N", "Pipeline stages (1)"},
    {"vp", FC_SCOPE_JOB, "N", "Interleaved chunks of the model in each stage (1)"},
    {"dp", FC_SCOPE_JOB, "N", "Data-parallel ranks (what fills the job)"},
    {"cp", FC_SCOPE_JOB, "N", "Context-parallel ranks (1)"},
    {"ep", FC_SCOPE_JOB, "N", "Data-parallel ranks that share one set of experts (1)"},
    {"seq", FC_SCOPE_JOB, "N", "Tokens in a sequence (4096)"},
    {"micro-batch", FC_SCOPE_JOB, "N", "Sequences in a micro-batch (1)"},
    {"global-batch", FC_SCOPE_JOB, "N", "Sequences in a step (those that make about 4 million tokens)"},
    {"precision", FC_SCOPE_JOB, "bf16|fp8", "Of the layers' weight matrices (bf16)"},
    {"recompute", FC_SCOPE_JOB, "WHAT",
     "What the backward pass computes again: none, selective or full (none)"},
    {"zero", FC_SCOPE_JOB, "0|1|2|3",
     "Share out the optimizer's state, also gradients, also weights as in FSDP (0)"},
    {"attention", FC_SCOPE_JOB, "flash|plain", "Fused, or with the scores in memory (flash)"},
    {"no-sequence-parallel", FC_SCOPE_JOB, NULL, "Tensor-parallel ranks all hold every token between matrices"},
    {"order", FC_SCOPE_JOB, "AXES", "How ranks are laid out, innermost first (tp-cp-ep-dp-pp)"},
    {0},
};

static int32_t count_of(const FcLlmShape *shape, FcLlmBlockKind kind)
{
    return kind == FC_BLOCK_DENSE     ? shape->dense_layers
           : kind == FC_BLOCK_EXPERTS ? shape->layers - shape->dense_layers
                                      : 1;
}

void fc_llm_step_price(FcLlmStep *step, const FcGpuModel *gpu)
{
    step->gpu = gpu;
    for (FcLlmBlockKind kind = 0; kind < FC_BLOCK_COUNT; kind++) {
        fc_llm_block_clear(&step->blocks[kind]);
        if (count_of(&step->shape, kind) > 0)
            step->blocks[kind] = fc_llm_block_new(kind, &step->shape, &step->layout, gpu);
    }
}

/* Every rank waits for the slowest at each call, so that one sets the pace. */
static bool price_on_slowest(FcLlmStep *step, const FcJob *job, FcWarnings *warnings, GError **error)
{
    g_autoptr(GPtrArray) seen = g_ptr_array_new();
    const FcGpuModel *slowest = NULL;
    double slowest_s = 0;
    step->capacity_bytes = INFINITY;
    for (int32_t rank = 0; rank < job->rank_count; rank++) {
        const FcGpuModel *gpu = fc_job_gpu(job, rank)->model;
        if (g_ptr_array_find(seen, gpu, NULL))
            continue;
        g_ptr_array_add(seen, (gpointer)gpu);
        if (!fc_kernels_check(gpu, step->layout.is_fp8, error))
            return false;
        step->capacity_bytes = MIN(step->capacity_bytes, gpu->capacity_bytes);
        if (gpu->capacity_bytes == 0)
            fc_warn(warnings, "%s has no capacity_gib, so the step may not fit in it; give it in a profile",
                    gpu->name);
        fc_llm_step_price(step, gpu);
        double sum_s = 0;
        for (FcLlmBlockKind kind = 0; kind < FC_BLOCK_COUNT; kind++)
            if (step->blocks[kind].forward)
                sum_s += count_of(&step->shape, kind) * fc_llm_block_compute_s(&step->blocks[kind]);
        if (!slowest || sum_s > slowest_s) {
            slowest = gpu;
            slowest_s = sum_s;
        }
    }
    fc_llm_step_price(step, slowest);
    if (seen->len > 1)
        fc_warn(warnings, "the job mixes GPU models; all compute at the pace of the slowest, %s",
                step->gpu->name);
    return true;
}

/* The whole model is what one GPU would hold and compute. */
static void count_totals(FcLlmStep *step)
{
    const FcLlmLayout alone = {.tp = 1,
                               .pp = 1,
                               .vp = 1,
                               .dp = 1,
                               .cp = 1,
                               .ep = 1,
                               .sequence = step->layout.sequence,
                               .micro_batch = step->layout.micro_batch};
    for (FcLlmBlockKind kind = 0; kind < FC_BLOCK_COUNT; kind++) {
        const double count = count_of(&step->shape, kind);
        if (count == 0)
            continue;
        g_auto(FcLlmBlock) block = fc_llm_block_new(kind, &step->shape, &alone, step->gpu);
        step->parameters += count * block.parameters[FC_GROUP_DATA];
        step->flops += count * block.flops * step->layout.micro_batches * step->layout.dp;
    }
}

static bool check_limits(const FcLlmStep *step, GError **error)
{
    const FcLlmLayout *layout = &step->layout;
    /* For one micro-batch: what passes between chunks, then each block's pieces and buckets. */
    double operations = 6.0 * layout->pp * layout->vp;
    double bytes = fc_llm_activation_bytes(&step->shape, layout);
    for (FcLlmBlockKind kind = 0; kind < FC_BLOCK_COUNT; kind++) {
        const FcLlmBlock *block = &step->blocks[kind];
        const GArray *const passes[] = {block->forward, block->backward};
        for (int32_t pass = 0; pass < FC_COUNT(passes) && block->forward; pass++) {
            operations +=
                count_of(&step->shape, kind) * (2.0 * passes[pass]->len + (layout->zero >= 2 ? 3 : 0));
            for (int32_t i = 0; i < FC_LEN(passes[pass]); i++)
                bytes = MAX(bytes, FC_ITEMS(passes[pass], FcLlmPiece)[i].bytes);
        }
        for (int32_t group = 0; group < FC_GROUP_COUNT; group++)
            bytes = MAX(bytes, FC_BF16_BYTES * block->parameters[group]);
    }
    if (bytes > (double)FC_TIB)
        return fc_fail(error,
                       "one tensor of this step is past the limit of 1 TiB; lower --micro-batch or --seq, or "
                       "raise --tp or --ep");
    return operations * layout->micro_batches <= MAX_OPERATIONS ||
           fc_fail(error,
                   "%d micro-batches a pipeline are past the limit of %.0f million operations a step; lower "
                   "--global-batch, or raise --micro-batch or --dp",
                   layout->micro_batches, MAX_OPERATIONS / 1e6);
}

/* Each process group that a GPU is in is a communicator, with buffers of its own. */
static double nccl_buffer_bytes(const FcLlmLayout *layout, const FcNcclEnv *env)
{
    int32_t communicators = layout->pp > 1;
    for (FcLlmGroup group = FC_GROUP_TENSOR; group < FC_GROUP_COUNT; group++)
        communicators += fc_llm_group_size(layout, fc_llm_group_axes(group)) > 1 &&
                         (group != FC_GROUP_EXPERT_DATA || layout->ep > 1);
    const int32_t max = env->max_channels == FC_UNSET ? NCCL_CHANNELS : MIN(env->max_channels, NCCL_CHANNELS);
    const double simple_bytes = (double)fc_nccl_env_buffer_bytes(env);
    return (double)communicators * MAX(max, env->min_channels) * CONNECTIONS_A_CHANNEL *
           (LL_FIFO_BYTES + LL128_FIFO_BYTES + simple_bytes);
}

static void build_stages(FcLlmStep *step, const FcNcclEnv *env)
{
    step->stages = FC_NEW(FcLlmStage, step->layout.pp);
    for (int32_t stage = 0; stage < step->layout.pp; stage++) {
        step->stages[stage] = fc_llm_stage_new(stage, &step->shape, &step->layout, step->blocks);
        const double bytes = fc_llm_stage_memory_bytes(&step->stages[stage]);
        step->memory_bytes = MAX(step->memory_bytes, bytes);
    }
    step->memory_bytes += round(step->gpu->context_bytes) + nccl_buffer_bytes(&step->layout, env);
}

FcLlmStep *fc_llm_step_new(const FcSettings *options, const FcJob *job, FcWarnings *warnings, GError **error)
{
    const FcSetting *model = fc_settings_find(options, "model");
    if (!model) {
        fc_fail(error, "a training step needs a model; give --model, such as llama3-70b or a config.json");
        return NULL;
    }
    g_autoptr(FcLlmStep) step = g_new0(FcLlmStep, 1);
    if (!fc_llm_shape_open(&step->shape, model, warnings, error) ||
        !fc_llm_layout_read(&step->layout, options, &step->shape, job->rank_count, error) ||
        !price_on_slowest(step, job, warnings, error) || !check_limits(step, error))
        return NULL;
    count_totals(step);
    build_stages(step, &job->cluster->env);
    return g_steal_pointer(&step);
}

double fc_llm_step_lower_bound_s(const FcLlmStep *step)
{
    double slowest_s = 0;
    for (int32_t stage = 0; stage < step->layout.pp; stage++)
        slowest_s = MAX(slowest_s, fc_llm_stage_compute_s(&step->stages[stage]));
    return slowest_s * step->layout.micro_batches;
}

void fc_llm_step_free(FcLlmStep *step)
{
    if (!step)
        return;
    for (int32_t stage = 0; step->stages && stage < step->layout.pp; stage++)
        fc_llm_stage_clear(&step->stages[stage]);
    g_free(step->stages);
    for (int32_t kind = 0; kind < FC_BLOCK_COUNT; kind++)
        fc_llm_block_clear(&step->blocks[kind]);
    g_free(step);
}

FcWorkload *fc_step_workload(const FcSettings *options, const FcJob *job, FcWarnings *warnings, GError **error)
{
    g_autoptr(FcLlmStep) step = fc_llm_step_new(options, job, warnings, error);
    g_autoptr(FcWorkload) workload = step ? fc_llm_step_write(step) : NULL;
    return workload && fc_check_not_cancelled(error) ? g_steal_pointer(&workload) : NULL;
}
