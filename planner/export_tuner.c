#include "planner/export_tuner.h"

#include "base/units.h"
#include "tuner/writer.h"

int32_t fc_tuner_most_channels(const FcPlanner *planner, FcAlgorithmId algorithm)
{
    const FcSizing *sizing = &planner->sizing;
    if (algorithm == FC_NVLS && planner->job->island_count > 1)
        return MIN(sizing->nvls_channels, sizing->channels);
    return algorithm == FC_NVLS || algorithm == FC_NVLS_TREE ? sizing->nvls_channels : sizing->channels;
}

static bool check_entry(const FcPlanner *planner, const FcPlanEntry *entry, GError **error)
{
    const char *obstacle = fc_tuner_obstacle(&entry->recipe);
    const int32_t most = fc_tuner_most_channels(planner, entry->recipe.algorithm);
    if (obstacle)
        return fc_fail_at(error, entry->origin,
                          "from %s the plan has a recipe that %s; a tuner table needs a plan --for nccl",
                          fc_format_bytes(entry->least_bytes).text, obstacle);
    return entry->recipe.channels <= most ||
           fc_fail_at(error, entry->origin,
                      "from %s the plan has %d channels, and NCCL sets up only %d for %s here; give "
                      "--max-channels %d",
                      fc_format_bytes(entry->least_bytes).text, entry->recipe.channels, most,
                      fc_algorithm_names[entry->recipe.algorithm], most);
}

char *fc_export_tuner(const FcPlanner *planner, const GArray *entries, GError **error)
{
    if (fc_collective_is_p2p(planner->collective)) {
        fc_fail(error, "NCCL asks no tuner about %s; a tuner table is for the other collectives",
                fc_collective_names[planner->collective]);
        return NULL;
    }
    for (int32_t i = 0; i < FC_LEN(entries); i++) {
        const FcPlanEntry *entry = &FC_ITEMS(entries, FcPlanEntry)[i];
        if (!entry->is_tie && !check_entry(planner, entry, error))
            return NULL;
    }
    return fc_tuner_table_text(planner->job, entries);
}
