#include "study/plan/schedules.h"

#include "planner/search/lower_bound.h"
#include "planner/search/ranges.h"

int32_t fc_largest_size(const FcRequest *request)
{
    const int64_t *sizes = FC_ITEMS(request->sizes, int64_t);
    int32_t largest = 0;
    for (int32_t i = 1; i < FC_LEN(request->sizes); i++)
        largest = sizes[i] > sizes[largest] ? i : largest;
    return largest;
}

static FcScheduleRating *rate_schedules(FcPlanner *planner, const FcSearchResult *verdicts, int32_t count)
{
    const FcLowerBound floor = fc_lower_bound_of(planner->job, planner->collective);
    FcScheduleRating *ratings = FC_NEW(FcScheduleRating, count);
    for (int32_t i = 0; i < count; i++) {
        const FcSearchResult *verdict = &verdicts[i];
        const double bound_s = fc_lower_bound_s(&floor, verdict->bytes);
        ratings[i] = (FcScheduleRating){bound_s, bound_s > 0 ? verdict->best.prediction.time_s / bound_s : 1,
                                        fc_runner_of(planner, &verdict->best.recipe, &verdict->nccl.recipe)};
    }
    return ratings;
}

static GArray *join_entries(const GArray *entries)
{
    GArray *ranges = FC_ARRAY_OF(FcSizeRange);
    FcSizeRange *range = NULL;
    for (int32_t i = 0; i < FC_LEN(entries); i++) {
        const FcPlanEntry *entry = &FC_ITEMS(entries, FcPlanEntry)[i];
        const FcRecipe *recipe = &entry->recipe;
        if (!range || recipe->algorithm != range->recipe.algorithm ||
            recipe->protocol != range->recipe.protocol) {
            const FcSizeRange next = {.min_bytes = entry->min_bytes,
                                      .recipe = *recipe,
                                      .min_channels = FC_MAX_CHANNELS,
                                      .max_channels = 1,
                                      .is_tie = true};
            g_array_append_val(ranges, next);
            range = &g_array_index(ranges, FcSizeRange, ranges->len - 1);
        }
        range->max_bytes = entry->max_bytes;
        range->min_channels = MIN(range->min_channels, recipe->channels);
        range->max_channels = MAX(range->max_channels, recipe->channels);
        range->max_gain = MAX(range->max_gain, entry->gain);
        range->is_tie &= entry->is_tie;
        range->has_fabric_order |= recipe->order == FC_ORDER_PACKED;
    }
    return ranges;
}

bool fc_find_best_schedules(FcBestSchedules *best, const FcRequest *request, FcWarnings *warnings,
                            GError **error)
{
    best->verdicts = fc_request_verdicts(request);
    best->entries = fc_plan_ranges(request->planner, &request->search, request->wants_every_size,
                                   best->verdicts, FC_LEN(request->sizes), error);
    if (!best->entries)
        return false;
    fc_request_warn_of_untried(request, best->verdicts, warnings);
    best->count = FC_LEN(request->sizes);
    best->ratings = rate_schedules(request->planner, best->verdicts, best->count);
    best->ranges = join_entries(best->entries);
    return true;
}

void fc_best_schedules_clear(FcBestSchedules *best)
{
    g_free(best->verdicts);
    g_free(best->ratings);
    g_clear_pointer(&best->entries, g_array_unref);
    g_clear_pointer(&best->ranges, g_array_unref);
}
