#include "traces/llm/pipeline.h"

int32_t fc_llm_stage_chunks(const FcLlmLayout *layout)
{
    return fc_llm_is_dualpipe(layout) ? 2 : layout->vp;
}

int32_t fc_llm_model_chunk(const FcLlmLayout *layout, int32_t stage, int32_t chunk)
{
    return !fc_llm_is_dualpipe(layout) ? chunk * layout->pp + stage
           : chunk == 0                ? stage
                                       : layout->pp - 1 - stage;
}

/* Forward passes until the pipeline is full, then one of each in turn, then the remaining backward passes. An
 * interleaved stage takes pp micro-batches through one chunk before it turns to the next. A paired forward pass
 * ends only with its backward pass, so more must be under way. */
static void add_1f1b(GArray *passes, const FcLlmLayout *layout, int32_t stage)
{
    const int32_t pp = layout->pp;
    const int32_t vp = layout->vp;
    const bool pairs = fc_llm_pairs_passes(layout);
    const int32_t each_way = layout->micro_batches * vp;
    const int32_t later_stages = pp - 1 - stage;
    const int32_t filling =
        MIN(vp == 1 && !pairs ? later_stages : 2 * later_stages + (vp - 1) * pp + pairs, each_way);
    for (int32_t index = 0; index < 2 * each_way; index++) {
        const bool is_steady = index >= filling && index < 2 * each_way - filling;
        const bool is_forward = index < filling || (is_steady && (index - filling) % 2 == 0);
        const int32_t turn = index < filling ? index
                             : !is_steady    ? index - each_way
                                             : (index - filling) / 2 + (is_forward ? filling : 0);
        const int32_t chunk = turn / pp % vp;
        const int32_t micro_batch = turn / (pp * vp) * pp + turn % pp;
        const FcLlmPass pass = {is_forward ? FC_PASS_FORWARD : FC_PASS_BACKWARD,
                                is_forward ? chunk : vp - 1 - chunk, micro_batch == 0,
                                micro_batch == layout->micro_batches - 1, pairs && is_steady && is_forward};
        g_array_append_val(passes, pass);
    }
}

/* The near pipeline is the one that starts in the stage's own half. */
enum {
    NEAR,
    FAR
};

typedef struct {
    GArray *passes;
    int32_t micro_batches; /* of each pipeline */
    int32_t near_chunk;
    bool pairs;
    int32_t done[2][2]; /* by pipeline, and whether forward */
    GArray *deferred;   /* FcLlmPass: the weights' gradients that are still owed, oldest first */
} DualPipe;

static void add_pass(DualPipe *pipe, FcLlmPassKind kind, int32_t pipeline)
{
    const int32_t micro_batch = pipe->done[pipeline][kind == FC_PASS_FORWARD]++;
    FcLlmPass pass = {kind, pipeline ^ pipe->near_chunk, micro_batch == 0,
                      micro_batch == pipe->micro_batches - 1, false};
    g_array_append_val(pipe->passes, pass);
    pass.kind = FC_PASS_WEIGHT_GRADIENTS;
    if (kind == FC_PASS_INPUT_GRADIENTS)
        g_array_append_val(pipe->deferred, pass);
}

static void add_deferred(DualPipe *pipe)
{
    g_array_append_vals(pipe->passes, pipe->deferred->data, 1);
    g_array_remove_index(pipe->deferred, 0);
}

/* A forward pass of one pipeline, with a backward pass of the other. */
static void add_pair(DualPipe *pipe, int32_t pipeline, bool may_pair)
{
    add_pass(pipe, FC_PASS_FORWARD, pipeline);
    g_array_index(pipe->passes, FcLlmPass, pipe->passes->len - 1).is_paired = pipe->pairs && may_pair;
    add_pass(pipe, FC_PASS_BACKWARD, pipeline == NEAR ? FAR : NEAR);
}

/* The schedule of arXiv 2412.19437, figure 5. Half of the micro-batches enter at each end, and the weights'
 * gradients fill what would be bubbles. */
static void add_dualpipe(GArray *passes, const FcLlmLayout *layout, int32_t stage)
{
    const int32_t from_end = MIN(stage, layout->pp - 1 - stage);
    const int32_t to_middle = layout->pp / 2 - 1 - from_end;
    g_autoptr(GArray) deferred = FC_ARRAY_OF(FcLlmPass);
    DualPipe pipe = {passes, layout->micro_batches / 2, stage != from_end, fc_llm_pairs_passes(layout),
                     .deferred = deferred};
    for (int32_t i = 0; i < 2 * to_middle; i++)
        add_pass(&pipe, FC_PASS_FORWARD, NEAR);
    for (int32_t i = 0; i < 2 * (from_end + 1); i++)
        add_pass(&pipe, FC_PASS_FORWARD, i % 2 ? FAR : NEAR);
    for (int32_t i = 0; i < to_middle; i++) {
        add_pass(&pipe, FC_PASS_INPUT_GRADIENTS, FAR);
        add_deferred(&pipe);
        add_pass(&pipe, FC_PASS_FORWARD, FAR);
    }
    /* In the middle, the first gradient comes too late to be worth waiting for. */
    for (int32_t i = 0; i < pipe.micro_batches - layout->pp + from_end + 1; i++) {
        add_pair(&pipe, NEAR, i > 0 || to_middle > 0);
        add_pair(&pipe, FAR, true);
    }
    for (int32_t i = 0; i < to_middle; i++) {
        add_pass(&pipe, FC_PASS_BACKWARD, FAR);
        add_pair(&pipe, FAR, true);
    }
    for (int32_t i = 0; i < 2 * (from_end + 1); i++)
        add_pass(&pipe, i > from_end ? FC_PASS_INPUT_GRADIENTS : FC_PASS_BACKWARD, i % 2 ? NEAR : FAR);
    for (int32_t i = 0; i < to_middle; i++) {
        add_deferred(&pipe);
        add_pass(&pipe, FC_PASS_INPUT_GRADIENTS, NEAR);
    }
    while (deferred->len > 0)
        add_deferred(&pipe);
}

GArray *fc_llm_passes(const FcLlmLayout *layout, int32_t stage)
{
    GArray *passes = FC_ARRAY_OF(FcLlmPass);
    (fc_llm_is_dualpipe(layout) ? add_dualpipe : add_1f1b)(passes, layout, stage);
    return passes;
}
