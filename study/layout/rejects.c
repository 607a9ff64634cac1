#include "study/layout/rejects.h"

#include "base/units.h"
#include "study/layout/nearest.h"

void fc_rejects_add_failure(FcRejects *rejects, const FcPlacedLayout *placed, GError *failure)
{
    if (rejects->failure) {
        g_error_free(failure);
        return;
    }
    g_autofree char *options = fc_step_layout_as_options(&placed->layout, &rejects->start);
    rejects->failure = failure;
    g_prefix_error(&rejects->failure, "with %s: ", options);
}

static void add_misfit(FcRejects *rejects, const FcPlacedLayout *placed, double bytes)
{
    const bool is_first = rejects->min_bytes == 0;
    rejects->min_bytes = is_first ? bytes : MIN(rejects->min_bytes, bytes);
    if (is_first || (bytes < rejects->smallest_bytes &&
                     placed->layout.of[FC_LAYOUT_CP] <= rejects->smallest.layout.of[FC_LAYOUT_CP])) {
        rejects->smallest = *placed;
        rejects->smallest_bytes = bytes;
    }
}

FcLlmStep *fc_rejects_sift(FcRejects *rejects, const FcPlacedLayout *placed)
{
    GError *failure = NULL;
    g_autoptr(FcLlmStep) step = fc_layout_space_step(rejects->space, placed, NULL, &failure);
    const bool fits = step && fc_llm_step_fits(step);
    rejects->steps_sized++;
    rejects->has_fitting |= fits;
    if (!step)
        fc_rejects_add_failure(rejects, placed, failure);
    else if (!fits)
        add_misfit(rejects, placed, step->memory_bytes);
    return fits ? g_steal_pointer(&step) : NULL;
}

/* Nothing suits the given values, so the plainest layout that has them tells why. */
static bool refuse_given(const FcRejects *rejects, GError **error)
{
    FcLayoutSpace *space = rejects->space;
    FcStepLayout layout = rejects->start;
    g_autoptr(GError) refusal = NULL;
    FcPlacedLayout placed;
    if (layout.of[FC_LAYOUT_DP] == 0)
        layout.of[FC_LAYOUT_DP] = MAX(space->ranks / fc_step_layout_replica_ranks(&layout), 1);
    if (fc_layout_space_place(space, &layout, &placed, &refusal))
        return fc_fail(error, "the search found no layout with the given degrees; give fewer");
    g_prefix_error(&refusal, "no layout suits this model, batch and job; ");
    return fc_layout_refuse(space, refusal, error);
}

bool fc_rejects_explain(const FcRejects *rejects, GError **error)
{
    if (fc_rejects_lack_memory(rejects))
        return fc_fail(
            error,
            "no layout fits in GPU memory: the smallest needs %.1f GiB; raise --zero or --nodes, or leave "
            "more of the layout to the search",
            rejects->min_bytes / FC_GIB);
    return rejects->failure ? fc_fail(error, "no layout can run; %s", rejects->failure->message)
                            : refuse_given(rejects, error);
}
