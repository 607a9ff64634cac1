#include "report/scenario.h"

char *fc_scenario_describe(const FcScenario *scenario)
{
    const FcJob *job = scenario->job;
    const FcCluster *cluster = scenario->cluster;
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%d rank%s on %d node%s", job->rank_count, job->rank_count == 1 ? "" : "s",
                    job->node_count, job->node_count == 1 ? "" : "s");
    if (scenario->spec->name)
        g_string_append_printf(text, " of %s", scenario->spec->name);
    g_string_append_printf(text, " (%s", fc_job_gpu(job, 0)->model->name);
    if (job->island_count > 1 && cluster->fabric)
        g_string_append_printf(text, ", %s, %s routing%s", fc_net_names[cluster->net],
                               fc_routing_names[cluster->fabric->design.routing],
                               cluster->has_sharp ? ", SHARP" : "");
    if (scenario->spec->faults->len > 0)
        g_string_append_printf(text, ", %d fault%s", FC_LEN(scenario->spec->faults),
                               scenario->spec->faults->len == 1 ? "" : "s");
    g_string_append_c(text, ')');
    return g_string_free(text, FALSE);
}
