#include "traces/llm/stage.h"

#define BUCKET_PARAMETERS 40e6 /* Megatron-LM's default */
#define OPTIMIZER_BYTES 12.0   /* Adam keeps the weight and two moments in fp32 */

static double held(const double *parameters)
{
    return parameters[FC_WEIGHTS_DENSE] + parameters[FC_WEIGHTS_ROUTED];
}

static void add_slot(FcLlmStage *stage, const FcLlmBlock *blocks, int32_t kind, int32_t *bucket)
{
    const FcLlmSlot slot = {.block = &blocks[kind], .kind = kind};
    const int32_t index = FC_LEN(g_array_append_val(stage->slots, slot)) - 1;
    FcLlmSlot *slots = FC_ITEMS(stage->slots, FcLlmSlot);
    if (stage->layout->zero == 3 || held(slots[*bucket].bucket_parameters) >= BUCKET_PARAMETERS)
        *bucket = index;
    slots[*bucket].opens_bucket = true;
    for (int32_t weights = 0; weights < FC_WEIGHTS_COUNT; weights++) {
        slots[*bucket].bucket_parameters[weights] += blocks[kind].parameters[weights];
        stage->parameters[weights] += blocks[kind].parameters[weights];
    }
}

/* Prediction layers stay with the output. As many as the last chunk has room for count among the layers that
 * are dealt out. */
static int32_t dealt_layers(const FcLlm *llm, const FcLlmLayout *layout)
{
    int32_t counted = FC_LEN(llm->prediction_layers);
    while (fc_llm_chunk_layers(layout, FC_LEN(llm->layers) + counted, layout->pp * layout->vp - 1) < counted)
        counted--;
    return FC_LEN(llm->layers) + counted;
}

static void add_chunk(FcLlmStage *stage, const FcLlm *llm, const FcLlmBlock *blocks, int32_t chunk)
{
    const FcLlmLayout *layout = stage->layout;
    const int32_t dealt = dealt_layers(llm, layout);
    int32_t start = 0;
    for (int32_t earlier = 0; earlier < chunk; earlier++)
        start += fc_llm_chunk_layers(layout, dealt, earlier);
    int32_t bucket = FC_LEN(stage->slots);
    if (chunk == 0)
        add_slot(stage, blocks, FC_LLM_EMBEDDING_KIND, &bucket);
    for (int32_t layer = start;
         layer < MIN(start + fc_llm_chunk_layers(layout, dealt, chunk), FC_LEN(llm->layers)); layer++)
        add_slot(stage, blocks, g_array_index(llm->layers, int32_t, layer), &bucket);
    if (chunk < layout->pp * layout->vp - 1)
        return;
    add_slot(stage, blocks, FC_LLM_OUTPUT_KIND, &bucket);
    for (int32_t layer = 0; layer < FC_LEN(llm->prediction_layers); layer++)
        add_slot(stage, blocks, g_array_index(llm->prediction_layers, int32_t, layer), &bucket);
}

FcLlmStage fc_llm_stage_new(int32_t number, const FcLlm *llm, const FcLlmLayout *layout,
                            const FcLlmBlock *blocks)
{
    FcLlmStage stage = {
        layout, number, FC_ARRAY_OF(FcLlmSlot), FC_NEW(int32_t, fc_llm_stage_chunks(layout) + 1), {0}};
    for (int32_t chunk = 0; chunk < fc_llm_stage_chunks(layout); chunk++) {
        add_chunk(&stage, llm, blocks, fc_llm_model_chunk(layout, number, chunk));
        stage.chunk_starts[chunk + 1] = FC_LEN(stage.slots);
    }
    return stage;
}

void fc_llm_stage_clear(FcLlmStage *stage)
{
    g_clear_pointer(&stage->slots, g_array_unref);
    g_clear_pointer(&stage->chunk_starts, g_free);
}

/* The host may launch one of two paired passes while the GPU runs the other. */
double fc_llm_chunk_s(const FcLlmStage *stage, int32_t chunk)
{
    const bool counts_host = !fc_llm_pairs_passes(stage->layout);
    double sum_s = 0;
    for (int32_t slot = stage->chunk_starts[chunk]; slot < stage->chunk_starts[chunk + 1]; slot++) {
        const FcLlmBlock *block = fc_llm_stage_slot(stage, slot)->block;
        sum_s += fc_llm_block_pass_s(&block->forward, counts_host) +
                 fc_llm_block_pass_s(&block->backward, counts_host);
    }
    return sum_s;
}

double fc_llm_stage_owned(const FcLlmStage *stage, int32_t level)
{
    double sum = 0;
    for (FcLlmWeights weights = 0; weights < FC_WEIGHTS_COUNT; weights++)
        sum +=
            stage->parameters[weights] /
            (stage->layout->zero >= level ? fc_llm_group_size(stage->layout, fc_llm_data_group(weights)) : 1);
    return sum;
}

/* Under ZeRO, the two stages of DualPipe that hold the same chunks share their optimizer's state too. */
static double optimized(const FcLlmStage *stage)
{
    return fc_llm_stage_owned(stage, 1) /
           (fc_llm_is_dualpipe(stage->layout) && stage->layout->zero > 0 ? 2 : 1);
}

/* Adam reads and writes its state, writes the bf16 weight, and passes over the gradient three times: for its
 * norm, to use it, and to clear it. */
FcKernels fc_llm_stage_optimizer(const FcLlmStage *stage, const FcLlmPricing *pricing)
{
    return fc_llm_memory_pass(pricing, optimized(stage) * (2 * OPTIMIZER_BYTES + FC_BF16_BYTES +
                                                           3 * fc_llm_gradient_bytes(stage->layout)));
}

static double peak_activation_bytes(const FcLlmStage *stage)
{
    g_autofree double *chunk_bytes = FC_NEW(double, fc_llm_stage_chunks(stage->layout));
    double passing_bytes = 0;
    for (int32_t chunk = 0; chunk < fc_llm_stage_chunks(stage->layout); chunk++)
        for (int32_t slot = stage->chunk_starts[chunk]; slot < stage->chunk_starts[chunk + 1]; slot++) {
            chunk_bytes[chunk] += fc_llm_stage_slot(stage, slot)->block->kept_bytes;
            passing_bytes = MAX(passing_bytes, fc_llm_stage_slot(stage, slot)->block->passing_bytes);
        }
    g_autoptr(GArray) passes = fc_llm_passes(stage->layout, stage->number);
    double bytes = 0;
    double peak_bytes = 0;
    for (const FcLlmPass *pass = FC_ITEMS(passes, FcLlmPass); pass < FC_ITEMS(passes, FcLlmPass) + passes->len;
         pass++) {
        /* The backward pass of a pair frees memory as the forward pass takes it. */
        if (pass->kind != FC_PASS_INPUT_GRADIENTS)
            bytes += pass->kind == FC_PASS_FORWARD ? chunk_bytes[pass->chunk] : -chunk_bytes[pass->chunk];
        peak_bytes = pass->is_paired ? peak_bytes : MAX(peak_bytes, bytes);
    }
    return peak_bytes + passing_bytes;
}

double fc_llm_stage_memory_bytes(const FcLlmStage *stage)
{
    const FcLlmLayout *layout = stage->layout;
    const int32_t zero = fc_llm_running_zero(layout);
    /* Beside the shares, ZeRO 2 holds a whole bucket of gradients, and ZeRO 3 two of weights as well. */
    double bucket = 0;
    for (int32_t slot = 0; layout->shard_group > 1 && slot < FC_LEN(stage->slots); slot++)
        bucket = MAX(bucket, held(fc_llm_stage_slot(stage, slot)->bucket_parameters));
    const double gradients = zero >= 2 ? fc_llm_stage_owned(stage, 2) + bucket : held(stage->parameters);
    const double weights = zero == 3 ? fc_llm_stage_owned(stage, 3) + 2 * bucket : held(stage->parameters);
    return OPTIMIZER_BYTES * optimized(stage) + fc_llm_gradient_bytes(layout) * gradients +
           FC_BF16_BYTES * weights + peak_activation_bytes(stage);
}
