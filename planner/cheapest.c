#include "planner/cheapest.h"

/* Times that differ by rounding are equal, and then the earlier candidate stands. */
#define SAME_TIME (1 - 1e-9)

static void add_channel_counts(const FcPlanner *planner, const FcSearchOptions *options, FcOutcome candidate,
                               GArray *candidates)
{
    const FcSizing *sizing = &planner->sizing;
    const FcRecipe recipe = candidate.recipe;
    const int32_t own =
        fc_sizing_channels(sizing, planner->collective, recipe.algorithm, recipe.protocol, candidate.bytes);
    const int32_t useful = fc_sizing_most_channels(sizing, planner->collective, recipe.algorithm,
                                                   recipe.protocol, candidate.bytes);
    const int32_t cap =
        options->most_channels > 0 ? options->most_channels : MAX(FC_DEFAULT_MOST_CHANNELS, own);
    const int32_t most = MIN(cap, MAX(useful, own));
    const int32_t searched = sizing->communicator.graphs[FC_GRAPH_RING].channels;
    for (int32_t channels = 1; channels <= FC_MOST_CHANNELS; channels++) {
        const bool is_natural = channels == own || channels == most ||
                                channels == fc_power_of_two_from(channels) ||
                                (searched > 2 && channels % searched == 0);
        candidate.recipe.channels = channels;
        if (options->limits.channels > 0 ? channels == options->limits.channels
                                         : is_natural && channels <= most)
            g_array_append_val(candidates, candidate);
    }
}

static void add_candidates(const FcPlanner *planner, const FcSearchOptions *options, int64_t bytes,
                           GArray *candidates)
{
    /* Sends have their peers fixed by rank. */
    const bool may_reorder = !fc_collective_is_p2p(planner->collective) && fc_job_is_scattered(planner->job);
    for (FcOrder order = FC_ORDER_PLACED; order <= (may_reorder ? FC_ORDER_PACKED : FC_ORDER_PLACED); order++)
        for (FcAlgorithmId algorithm = FC_TREE; algorithm < FC_ALGORITHM_COUNT; algorithm++)
            for (FcProtocol protocol = FC_PROTOCOL_LL; protocol < FC_PROTOCOL_COUNT; protocol++)
                if (fc_limits_allow(&options->limits, planner, algorithm, protocol))
                    add_channel_counts(
                        planner, options,
                        (FcOutcome){bytes, {algorithm, protocol, .order = order}, .is_contender = true},
                        candidates);
}

static bool is_faster(const FcOutcome *a, const FcOutcome *b)
{
    return a->is_timed && (!b->is_timed || a->prediction.time_s < b->prediction.time_s * SAME_TIME);
}

static bool is_within_cap(const FcSearchOptions *options, const FcOutcome *outcome)
{
    return options->most_channels == 0 || outcome->schedule.channels <= options->most_channels;
}

static bool time_again(FcPlanner *planner, const FcSearchOptions *options, FcVerdict *verdicts, int32_t count,
                       GError **error)
{
    g_autofree FcOutcome *both = FC_NEW(FcOutcome, 2 * count);
    for (int32_t i = 0; i < count; i++) {
        both[i] = verdicts[i].best;
        both[i].is_contender = false;
        both[count + i] = verdicts[i].nccl;
    }
    if (!fc_planner_predict(planner, options->engine, both, 2 * count, error))
        return false;
    for (int32_t i = 0; i < count; i++) {
        verdicts[i].nccl = both[count + i];
        verdicts[i].best = is_faster(&both[count + i], &both[i]) && is_within_cap(options, &both[count + i])
                               ? both[count + i]
                               : both[i];
    }
    return true;
}

bool fc_plan_cheapest(FcPlanner *planner, const FcSearchOptions *options, FcVerdict *verdicts, int32_t count,
                      GError **error)
{
    FcLimits nccl_limits = options->limits;
    if (!fc_limits_add_variables(&nccl_limits, planner, error))
        return false;

    /* Each size's candidates start with NCCL's own choice. */
    g_autoptr(GArray) list = FC_ARRAY_OF(FcOutcome);
    g_autofree int32_t *starts = FC_NEW(int32_t, count + 1);
    for (int32_t i = 0; i < count; i++) {
        FcOutcome own = {.bytes = verdicts[i].bytes};
        if (!fc_nccl_choice(planner, &nccl_limits, own.bytes, &own.recipe, error))
            return false;
        g_array_append_val(list, own);
        add_candidates(planner, options, own.bytes, list);
        starts[i + 1] = FC_LEN(list);
    }

    /* A candidate that faults leave no route for just drops out; NCCL's own must have one. */
    FcOutcome *candidates = FC_ITEMS(list, FcOutcome);
    g_autoptr(GError) failure = NULL;
    fc_planner_predict(planner, FC_ENGINE_FLOW, candidates, FC_LEN(list), &failure);
    for (int32_t i = 0; i < count; i++) {
        verdicts[i].nccl = candidates[starts[i]];
        verdicts[i].best = (FcOutcome){0};
        for (int32_t j = starts[i]; j < starts[i + 1]; j++)
            if (is_faster(&candidates[j], &verdicts[i].best) && is_within_cap(options, &candidates[j]))
                verdicts[i].best = candidates[j];
        if (!verdicts[i].nccl.is_timed || !verdicts[i].best.is_timed)
            return fc_fail(error, "%s",
                           failure ? failure->message : "no schedule fits within the channel limit; raise it");
    }

    if (options->engine != FC_ENGINE_FLOW && !time_again(planner, options, verdicts, count, error))
        return false;
    for (int32_t i = 0; i < count; i++) {
        const double margin = 1 + fc_prediction_uncertainty(planner->job, verdicts[i].bytes).median_error;
        const double best_s = verdicts[i].best.prediction.time_s;
        const double nccl_s = verdicts[i].nccl.prediction.time_s;
        verdicts[i].is_tie = nccl_s <= best_s * margin && best_s <= nccl_s * margin;
    }
    return true;
}

static gint compare_entries(gconstpointer a, gconstpointer b)
{
    const int64_t first = ((const FcPlanEntry *)a)->least_bytes;
    const int64_t second = ((const FcPlanEntry *)b)->least_bytes;
    return (first > second) - (first < second);
}

GArray *fc_plan_entries(const FcPlanner *planner, const FcVerdict *verdicts, int32_t count)
{
    GArray *list = FC_ARRAY_OF(FcPlanEntry);
    for (int32_t i = 0; i < count; i++) {
        const FcPlanEntry entry = {FC_COMMAND_LINE,   planner->collective, planner->job->rank_count,
                                   verdicts[i].bytes, verdicts[i].bytes,   verdicts[i].best.recipe,
                                   verdicts[i].is_tie};
        g_array_append_val(list, entry);
    }
    g_array_sort(list, compare_entries);
    FcPlanEntry *entries = FC_ITEMS(list, FcPlanEntry);
    int32_t kept = MIN(count, 1);
    for (int32_t i = 1; i < count; i++) {
        FcPlanEntry *last = &entries[kept - 1];
        const bool goes_on =
            fc_recipe_equal(&last->recipe, &entries[i].recipe) && last->is_tie == entries[i].is_tie;
        last->most_bytes = entries[i].least_bytes - !goes_on;
        if (!goes_on)
            entries[kept++] = entries[i];
    }
    return g_array_set_size(list, (guint)kept);
}
