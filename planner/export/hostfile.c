#include "planner/export/hostfile.h"

char *fc_export_hostfile(const FcCluster *cluster, const GArray *nodes, FcWarnings *warnings, GError **error)
{
    g_autoptr(FcJob) job = fc_job_new_on(cluster, FC_ITEMS(nodes, int32_t), FC_LEN(nodes), error);
    if (!job)
        return NULL;
    GString *text = g_string_new(NULL);
    for (const FcRank *rank = job->ranks; rank < job->ranks + job->rank_count; rank++) {
        g_autofree char *name = fc_cluster_node_name(cluster, rank->node);
        g_string_append_printf(text, "%s\n", name);
        if (!cluster->nodes[rank->node].name)
            fc_warn(warnings,
                    "nodes without names are written as node0, node1, ...; give the real ones with --names");
    }
    return g_string_free(text, FALSE);
}
