#include "planner/advice/healthy.h"

static void row_clear(gpointer row)
{
    g_clear_error(&((FcHealthyRow *)row)->cannot_run);
}

/* Sizes are timed in one batch. One that fails there is timed again alone, so that its row gets its own error.
 */
static void time_with_faults(FcPlanner *faulty, FcEngine engine, const FcSearchResult *healthy,
                             FcHealthyRow *rows, int32_t count)
{
    g_autofree FcOutcome *outcomes = FC_NEW(FcOutcome, count);
    int32_t runnable = 0;
    for (int32_t i = 0; i < count; i++) {
        FcOutcome *outcome = &outcomes[runnable];
        *outcome = (FcOutcome){.bytes = healthy[i].bytes, .recipe = healthy[i].best.recipe};
        runnable += fc_planner_schedule(faulty, &outcome->recipe, outcome->bytes, &outcome->schedule,
                                        &rows[i].cannot_run);
    }
    fc_planner_predict(faulty, engine, outcomes, runnable, NULL);
    FcOutcome *outcome = outcomes;
    for (FcHealthyRow *row = rows; row < rows + count; row++) {
        if (row->cannot_run)
            continue;
        if (outcome->is_timed || fc_planner_predict(faulty, engine, outcome, 1, &row->cannot_run))
            row->faulty_s = outcome->prediction.time_s;
        outcome++;
    }
}

GArray *fc_healthy_plan(FcPlanner *faulty, const FcSearchOptions *options, const FcSearchResult *results,
                        int32_t count, GError **error)
{
    g_auto(FcScenario) scenario = {0};
    g_autoptr(FcPlanner) healthy =
        fc_planner_what_if(faulty, (FcChange){.drops_faults = true}, &scenario, error);
    g_autofree FcSearchResult *plan = FC_NEW(FcSearchResult, count);
    for (int32_t i = 0; i < count; i++)
        plan[i].bytes = results[i].bytes;
    if (!healthy || !fc_plan_cheapest(healthy, options, plan, count, error))
        return NULL;
    g_autoptr(GArray) rows = g_array_set_size(FC_ARRAY_OF(FcHealthyRow), (guint)count);
    g_array_set_clear_func(rows, row_clear);
    for (int32_t i = 0; i < count; i++)
        FC_ITEMS(rows, FcHealthyRow)[i].healthy = fc_timing_of(&plan[i].best);
    time_with_faults(faulty, options->engine, plan, FC_ITEMS(rows, FcHealthyRow), count);
    return fc_check_not_cancelled(error) ? g_steal_pointer(&rows) : NULL;
}
