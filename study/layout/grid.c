#include "study/layout/grid.h"

enum {
    MAX_USUAL_SEQUENCES_A_GPU = 256,
    /* cp goes up to the first, or further while each rank keeps the second. */
    USUAL_MAX_CP = 8,
    MIN_TOKENS_A_CP_RANK = 256,
    /* A micro-batch goes up to the first, or further while it is within the second. */
    USUAL_MAX_MICRO_BATCH = 16,
    MAX_MICRO_BATCH_TOKENS = 1 << 16,
    MAX_EP = 4096,
    MAX_CHUNKS = 1024,
};

/* The odd factor of the GPUs times a power of two, so that it can be dealt to any dp that fills them. */
static int32_t usual_batch(const FcLayoutSpace *space)
{
    const FcStepLayout given = fc_step_layout_with_defaults(space->given);
    const int32_t dp = given.of[FC_LAYOUT_DP];
    int64_t batch =
        dp > 0 ? (int64_t)dp * given.of[FC_LAYOUT_PP] : space->ranks / (space->ranks & -space->ranks);
    const int64_t wanted = MIN(fc_ceil_div(FC_USUAL_BATCH_TOKENS, space->sequence),
                               (int64_t)MAX_USUAL_SEQUENCES_A_GPU * space->ranks);
    batch = MIN(batch, INT32_MAX) * given.of[FC_LAYOUT_MICRO_BATCH];
    while (batch < wanted)
        batch *= 2;
    return (int32_t)MIN(batch, INT32_MAX);
}

/* The given value, or else those up to `max` that the model allows beside `others`. */
static GArray *values_of(FcLayoutSpace *space, FcStepLayout others, FcLayoutAxis axis, int32_t max)
{
    GArray *values = FC_ARRAY_OF(int32_t);
    if (space->given.of[axis] > 0)
        return g_array_append_val(values, space->given.of[axis]);
    for (int32_t value = 1; value <= max; value++)
        if (axis == FC_LAYOUT_MICRO_BATCH
                ? others.of[FC_LAYOUT_GLOBAL_BATCH] % value == 0
                : fc_layout_space_allows(space, fc_step_layout_with(others, axis, value)))
            g_array_append_val(values, value);
    return values;
}

FcLayoutGrid fc_layout_grid_new(FcLayoutSpace *space, bool is_vp_for_pipelines)
{
    const int32_t given_batch = space->given.of[FC_LAYOUT_GLOBAL_BATCH];
    const FcStepLayout plain = {.of[FC_LAYOUT_GLOBAL_BATCH] =
                                    given_batch > 0 ? given_batch : usual_batch(space)};
    const FcLayoutGrid grid = {
        fc_step_layout_with(fc_step_layout_with_defaults(space->given), FC_LAYOUT_GLOBAL_BATCH,
                            plain.of[FC_LAYOUT_GLOBAL_BATCH]),
        values_of(space, plain, FC_LAYOUT_TP, space->largest_domain),
        values_of(space, plain, FC_LAYOUT_CP, MAX(USUAL_MAX_CP, space->sequence / MIN_TOKENS_A_CP_RANK)),
        values_of(space, plain, FC_LAYOUT_EP, MIN(space->ranks, MAX_EP)),
        values_of(space, plain, FC_LAYOUT_MICRO_BATCH,
                  MAX(USUAL_MAX_MICRO_BATCH, MAX_MICRO_BATCH_TOKENS / space->sequence)),
        values_of(space, plain, FC_LAYOUT_PP, MIN(space->ranks, MAX_CHUNKS)),
        g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref),
    };
    for (int32_t i = 0; i < FC_LEN(grid.pps); i++) {
        const int32_t pp = g_array_index(grid.pps, int32_t, i);
        GArray *vps =
            values_of(space, fc_step_layout_with(plain, FC_LAYOUT_PP, pp), FC_LAYOUT_VP, MAX_CHUNKS / pp);
        if (vps->len == 0)
            g_array_set_size(vps, 1);
        if (space->given.of[FC_LAYOUT_VP] == 0 || (is_vp_for_pipelines && pp == 1 && grid.pps->len > 1))
            g_array_index(vps, int32_t, 0) = 1;
        g_ptr_array_add(grid.vps, vps);
    }
    return grid;
}

void fc_layout_grid_clear(FcLayoutGrid *grid)
{
    g_array_unref(grid->tps);
    g_array_unref(grid->cps);
    g_array_unref(grid->eps);
    g_array_unref(grid->micro_batches);
    g_array_unref(grid->pps);
    g_ptr_array_unref(grid->vps);
}
