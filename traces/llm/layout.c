#include "traces/llm/layout.h"

enum {
    MAX_DEGREE = 1 << 20,
    MAX_SEQUENCE = 1 << 24,
    USUAL_SEQUENCE = 4096,
    USUAL_BATCH_TOKENS = 1 << 22, /* Llama 2's, and that with which Llama 3 starts */
    MAX_USUAL_MICRO_BATCHES = 256,
    ALL_AXES = (1 << FC_AXIS_COUNT) - 1,
};

static int32_t extent(const FcLlmLayout *layout, int32_t axis)
{
    const int32_t extents[] = {layout->tp, layout->cp, layout->ep, layout->dp / layout->ep, layout->pp};
    return extents[axis];
}

static bool read_choices(FcLlmLayout *layout, const FcSettings *options, GError **error)
{
    int32_t precision = 0;
    int32_t attention = 0;
    bool is_off = false;
    if (!fc_settings_choice(options, "precision", FC_NAMES("bf16", "fp8"), &precision, error) ||
        !fc_settings_choice(options, "attention", FC_NAMES("flash", "plain"), &attention, error) ||
        !fc_settings_choice(options, "recompute", FC_NAMES("none", "selective", "full"), &layout->recompute,
                            error) ||
        !fc_settings_integer(options, "zero", 0, 3, &layout->zero, error) ||
        !fc_settings_flag(options, "no-sequence-parallel", &is_off, error))
        return false;
    layout->is_fp8 = precision == 1;
    layout->has_plain_attention = attention == 1;
    layout->has_sequence_parallel = !is_off;
    return true;
}

static bool read_degrees(FcLlmLayout *layout, const FcSettings *options, int32_t rank_count, GError **error)
{
    const char *const names[] = {"tp", "pp", "vp", "dp", "cp", "ep"};
    int32_t *const degrees[] = {&layout->tp, &layout->pp, &layout->vp, &layout->dp, &layout->cp, &layout->ep};
    for (int32_t i = 0; i < FC_COUNT(names); i++) {
        *degrees[i] = 1;
        if (!fc_settings_integer(options, names[i], 1, MAX_DEGREE, degrees[i], error))
            return false;
    }
    const int64_t replica = (int64_t)layout->tp * layout->cp * layout->pp;
    if (rank_count % replica != 0)
        return fc_fail(error,
                       "--tp %d, --cp %d and --pp %d take %" PRId64
                       " GPUs for one copy of the model, which does "
                       "not divide the job's %d; change them or --nodes",
                       layout->tp, layout->cp, layout->pp, replica, rank_count);
    const int32_t filling = (int32_t)(rank_count / replica);
    const FcSetting *dp = fc_settings_find(options, "dp");
    if (dp && layout->dp != filling)
        return fc_setting_fail(
            dp, error,
            "does not fill the job's %d GPUs, which are tp x cp x pp x dp%s; give --dp %d, or "
            "change --nodes",
            rank_count, layout->ep > 1 ? " with ep a part of dp" : "", filling);
    layout->dp = filling;
    return layout->dp % layout->ep == 0 ||
           fc_fail(error,
                   "--ep %d does not divide the %d data-parallel ranks that share the experts; give a divisor",
                   layout->ep, layout->dp);
}

/* The fewest that reach the usual batch, and come in whole rounds of the pipeline. */
static int32_t usual_micro_batches(const FcLlmLayout *layout)
{
    const int64_t sequences = fc_ceil_div(USUAL_BATCH_TOKENS, layout->sequence);
    const int64_t each = fc_ceil_div(sequences, (int64_t)layout->micro_batch * layout->dp);
    return fc_ceil_div32((int32_t)MIN(each, MAX_USUAL_MICRO_BATCHES), layout->pp) * layout->pp;
}

static bool read_batch(FcLlmLayout *layout, const FcSettings *options, GError **error)
{
    int32_t global_batch = 0;
    layout->sequence = USUAL_SEQUENCE;
    layout->micro_batch = 1;
    if (!fc_settings_integer(options, "seq", 1, MAX_SEQUENCE, &layout->sequence, error) ||
        !fc_settings_integer(options, "micro-batch", 1, MAX_DEGREE, &layout->micro_batch, error) ||
        !fc_settings_integer(options, "global-batch", 1, INT32_MAX, &global_batch, error))
        return false;
    const int64_t round = (int64_t)layout->micro_batch * layout->dp;
    if (global_batch % round != 0)
        return fc_fail(
            error,
            "--global-batch %d cannot be dealt to %d data-parallel ranks in micro-batches of %d; give a "
            "multiple of %" PRId64,
            global_batch, layout->dp, layout->micro_batch, round);
    layout->micro_batches = global_batch ? (int32_t)(global_batch / round) : usual_micro_batches(layout);
    if (layout->vp > 1 && layout->micro_batches % layout->pp != 0)
        return fc_fail(error,
                       "an interleaved pipeline takes its micro-batches %d at a time, and there are %d; make "
                       "--global-batch a multiple of %" PRId64 ", or drop --vp",
                       layout->pp, layout->micro_batches, round * layout->pp);
    const int32_t pieces = layout->cp * (layout->has_sequence_parallel ? layout->tp : 1);
    return layout->sequence % pieces == 0 ||
           fc_fail(error,
                   "context and sequence parallelism cut --seq %d into %d pieces; give a multiple of that",
                   layout->sequence, pieces);
}

static bool read_order(FcLlmLayout *layout, const FcSettings *options, GError **error)
{
    static const char *const names[] = {"tp", "cp", "ep", "dp", "pp", NULL};
    const FcSetting *order = fc_settings_find(options, "order");
    g_auto(GStrv) words = g_strsplit_set(order ? order->value : "tp-cp-ep-dp-pp", "-,", -1);
    int32_t stride = 1;
    for (char **word = words; *word; word++) {
        int32_t axis = 0;
        if (!fc_setting_word(order, names, *word, &axis, error))
            return false;
        if (layout->strides[axis])
            return fc_setting_fail(order, error, "names %s twice; remove one", names[axis]);
        layout->strides[axis] = stride;
        stride *= extent(layout, axis);
    }
    for (int32_t axis = 0; axis < FC_AXIS_COUNT; axis++) {
        if (!layout->strides[axis] && extent(layout, axis) > 1)
            return fc_setting_fail(order, error, "does not place %s; add it, as in tp-cp-ep-dp-pp",
                                   names[axis]);
        layout->strides[axis] = MAX(layout->strides[axis], 1);
    }
    return true;
}

static bool check_against(const FcLlmLayout *layout, const FcLlmShape *shape, GError **error)
{
    if (shape->heads % layout->tp != 0)
        return fc_fail(error, "--tp %d does not divide the model's %d attention heads; give a divisor",
                       layout->tp, shape->heads);
    if (shape->kv_heads % layout->tp != 0 && layout->tp % shape->kv_heads != 0)
        return fc_fail(error,
                       "--tp %d does not suit the model's %d key-value heads; give a divisor or a multiple",
                       layout->tp, shape->kv_heads);
    if (layout->ep > 1 && shape->experts == 0)
        return fc_fail(error, "--ep %d needs experts, and the model is dense; drop it", layout->ep);
    if (shape->experts % layout->ep != 0)
        return fc_fail(error, "--ep %d does not divide the model's %d experts; give a divisor", layout->ep,
                       shape->experts);
    if (shape->experts > 0 && layout->tp > 1 && !layout->has_sequence_parallel)
        return fc_fail(error, "experts under --tp need sequence parallelism; drop --no-sequence-parallel");
    if (layout->vp > 1 && layout->pp == 1)
        return fc_fail(error, "--vp %d interleaves a pipeline, and there is none; give --pp, or drop --vp",
                       layout->vp);
    /* The embedding and the output layer can each fill a chunk. */
    return (int64_t)layout->pp * layout->vp <= shape->layers + 2 ||
           fc_fail(error,
                   "--pp %d and --vp %d make more chunks than %d layers can fill; keep their product to %d",
                   layout->pp, layout->vp, shape->layers, shape->layers + 2);
}

bool fc_llm_layout_read(FcLlmLayout *layout, const FcSettings *options, const FcLlmShape *shape,
                        int32_t rank_count, GError **error)
{
    *layout = (FcLlmLayout){0};
    return read_choices(layout, options, error) && read_degrees(layout, options, rank_count, error) &&
           check_against(layout, shape, error) && read_batch(layout, options, error) &&
           read_order(layout, options, error);
}

int32_t fc_llm_group_size(const FcLlmLayout *layout, uint32_t axes)
{
    int32_t size = 1;
    for (int32_t axis = 0; axis < FC_AXIS_COUNT; axis++)
        size *= axes & FC_BIT(axis) ? extent(layout, axis) : 1;
    return size;
}

int32_t *fc_llm_groups(const FcLlmLayout *layout, uint32_t axes)
{
    const int32_t rank_count = fc_llm_group_size(layout, ALL_AXES);
    const int32_t size = fc_llm_group_size(layout, axes);
    int32_t *ranks = FC_NEW(int32_t, rank_count);
    g_autofree int32_t *next_place = FC_NEW(int32_t, rank_count); /* by a group's lowest rank */
    for (int32_t rank = 0, groups = 0; rank < rank_count; rank++) {
        int32_t lowest = rank;
        for (int32_t axis = 0; axis < FC_AXIS_COUNT; axis++)
            if (axes & FC_BIT(axis))
                lowest -= rank / layout->strides[axis] % extent(layout, axis) * layout->strides[axis];
        if (lowest == rank)
            next_place[rank] = size * groups++;
        ranks[next_place[lowest]++] = rank;
    }
    return ranks;
}

int32_t fc_llm_layout_span(const FcLlmLayout *layout)
{
    return MAX(layout->tp > 1 ? layout->strides[FC_AXIS_TP] * layout->tp : 1,
               layout->ep > 1 ? layout->strides[FC_AXIS_EP] * layout->ep : 1);
}

/* The chunks that get a layer less are the last, which has the output layer, and then the earliest, which keep
 * their activations longest. */
int32_t fc_llm_chunk_layers(const FcLlmLayout *layout, int32_t layers, int32_t chunk)
{
    const int32_t chunks = layout->pp * layout->vp;
    const int32_t max = fc_ceil_div32(layers, chunks);
    return max - ((chunk + 1) % chunks < max * chunks - layers);
}
