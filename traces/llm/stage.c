#include "traces/llm/stage.h"

#include "traces/llm/kernels.h"

#define BUCKET_PARAMETERS 40e6 /* Megatron-LM's default */
/* Adam keeps the weight and two moments in fp32. It reads and writes them, writes the bf16 weight, and passes
 * over the gradient three times: for its norm, to use it, and to clear it. */
#define OPTIMIZER_BYTES 12.0
#define OPTIMIZER_TRAFFIC_BYTES (2 * OPTIMIZER_BYTES + 4 * FC_BF16_BYTES)

static double held(const double *parameters)
{
    return parameters[FC_GROUP_DATA] + parameters[FC_GROUP_EXPERT_DATA];
}

static void add_slot(FcLlmStage *stage, const FcLlmBlock *blocks, FcLlmBlockKind kind, int32_t *bucket)
{
    const FcLlmSlot slot = {.block = &blocks[kind], .kind = kind};
    const int32_t index = FC_LEN(g_array_append_val(stage->slots, slot)) - 1;
    FcLlmSlot *slots = FC_ITEMS(stage->slots, FcLlmSlot);
    if (stage->layout->zero == 3 || held(slots[*bucket].bucket_parameters) >= BUCKET_PARAMETERS)
        *bucket = index;
    slots[*bucket].opens_bucket = true;
    for (int32_t group = FC_GROUP_DATA; group < FC_GROUP_COUNT; group++) {
        slots[*bucket].bucket_parameters[group] += blocks[kind].parameters[group];
        stage->parameters[group] += blocks[kind].parameters[group];
    }
}

FcLlmStage fc_llm_stage_new(int32_t number, const FcLlmShape *shape, const FcLlmLayout *layout,
                            const FcLlmBlock *blocks)
{
    FcLlmStage stage = {layout, number, FC_ARRAY_OF(FcLlmSlot), FC_NEW(int32_t, layout->vp + 1), {0}};
    const int32_t chunks = layout->pp * layout->vp;
    for (int32_t chunk = 0, end = 0; chunk < chunks; chunk++) {
        const int32_t start = end;
        end += fc_llm_chunk_layers(layout, shape->layers, chunk);
        if (chunk % layout->pp != number)
            continue;
        int32_t bucket = FC_LEN(stage.slots);
        if (chunk == 0)
            add_slot(&stage, blocks, FC_BLOCK_EMBEDDING, &bucket);
        for (int32_t layer = start; layer < end; layer++)
            add_slot(&stage, blocks, layer < shape->dense_layers ? FC_BLOCK_DENSE : FC_BLOCK_EXPERTS, &bucket);
        if (chunk == chunks - 1)
            add_slot(&stage, blocks, FC_BLOCK_OUTPUT, &bucket);
        stage.chunk_starts[chunk / layout->pp + 1] = FC_LEN(stage.slots);
    }
    return stage;
}

void fc_llm_stage_clear(FcLlmStage *stage)
{
    g_clear_pointer(&stage->slots, g_array_unref);
    g_clear_pointer(&stage->chunk_starts, g_free);
}

/* Forward passes until the pipeline is full, then one of each in turn, then the remaining backward passes. An
 * interleaved stage takes pp micro-batches through one chunk before it turns to the next. */
FcLlmPass fc_llm_stage_pass(const FcLlmStage *stage, int32_t index)
{
    const int32_t pp = stage->layout->pp;
    const int32_t vp = stage->layout->vp;
    const int32_t each_way = fc_llm_stage_pass_count(stage) / 2;
    const int32_t later_stages = pp - 1 - stage->number;
    const int32_t filling = MIN(vp == 1 ? later_stages : 2 * later_stages + (vp - 1) * pp, each_way);
    const bool is_draining = index >= 2 * each_way - filling;
    const bool is_forward = index < filling || (!is_draining && (index - filling) % 2 == 0);
    const int32_t turn = index < filling ? index
                         : is_draining   ? index - each_way
                                         : (index - filling) / 2 + (is_forward ? filling : 0);
    const int32_t chunk = turn / pp % vp;
    return (FcLlmPass){is_forward, is_forward ? chunk : vp - 1 - chunk, turn / (pp * vp) * pp + turn % pp};
}

double fc_llm_stage_compute_s(const FcLlmStage *stage)
{
    double sum_s = 0;
    for (int32_t slot = 0; slot < FC_LEN(stage->slots); slot++)
        sum_s += fc_llm_block_compute_s(fc_llm_stage_slot(stage, slot)->block);
    return sum_s;
}

/* The parameters for which a GPU holds a kind of state that ZeRO shares out from `level` on. */
static double owned(const FcLlmStage *stage, int32_t level)
{
    double sum = 0;
    for (FcLlmGroup group = FC_GROUP_DATA; group < FC_GROUP_COUNT; group++)
        sum += stage->parameters[group] /
               (stage->layout->zero >= level ? fc_llm_group_size(stage->layout, fc_llm_group_axes(group)) : 1);
    return sum;
}

double fc_llm_stage_optimizer_s(const FcLlmStage *stage, const FcGpuModel *gpu)
{
    return fc_memory_pass_s(gpu, owned(stage, 1) * OPTIMIZER_TRAFFIC_BYTES);
}

static double peak_activation_bytes(const FcLlmStage *stage)
{
    g_autofree double *chunk_bytes = FC_NEW(double, stage->layout->vp);
    double passing_bytes = 0;
    for (int32_t chunk = 0; chunk < stage->layout->vp; chunk++)
        for (int32_t slot = stage->chunk_starts[chunk]; slot < stage->chunk_starts[chunk + 1]; slot++) {
            chunk_bytes[chunk] += fc_llm_stage_slot(stage, slot)->block->kept_bytes;
            passing_bytes = MAX(passing_bytes, fc_llm_stage_slot(stage, slot)->block->passing_bytes);
        }
    double bytes = 0;
    double peak_bytes = 0;
    for (int32_t i = 0; i < fc_llm_stage_pass_count(stage); i++) {
        const FcLlmPass pass = fc_llm_stage_pass(stage, i);
        bytes += pass.is_forward ? chunk_bytes[pass.chunk] : -chunk_bytes[pass.chunk];
        peak_bytes = MAX(peak_bytes, bytes);
    }
    return peak_bytes + passing_bytes;
}

double fc_llm_stage_memory_bytes(const FcLlmStage *stage)
{
    /* Beside the shares, ZeRO 2 holds a whole bucket of gradients, and ZeRO 3 two of weights as well. */
    static const double whole_buckets[] = {0, 0, 1, 3};
    const bool is_shared = fc_llm_group_size(stage->layout, fc_llm_group_axes(FC_GROUP_DATA)) > 1;
    double bucket = 0;
    for (int32_t slot = 0; is_shared && slot < FC_LEN(stage->slots); slot++)
        bucket = MAX(bucket, held(fc_llm_stage_slot(stage, slot)->bucket_parameters));
    return OPTIMIZER_BYTES * owned(stage, 1) +
           FC_BF16_BYTES * (owned(stage, 2) + owned(stage, 3) + whole_buckets[stage->layout->zero] * bucket) +
           peak_activation_bytes(stage);
}
