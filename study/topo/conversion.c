#include "study/topo/conversion.h"

#include "topologies/formats/export.h"
#include "topologies/formats/node_xml.h"
#include "topologies/formats/spec_xml.h"

bool fc_cluster_format_read(const FcOptions *options, FcClusterFormat *format, GError **error)
{
    static const char *const names[] = {"cluster", "nccl", "slurm", "slurm-blocks", "ibsim", NULL};
    const char *path = fc_settings_text(options->settings, "output", "");
    int32_t index = g_str_has_suffix(path, ".conf")  ? FC_AS_SLURM
                    : g_str_has_suffix(path, ".net") ? FC_AS_IBSIM
                                                     : FC_AS_CLUSTER;
    if (!fc_settings_choice(options->settings, "as", names, &index, error))
        return false;
    *format = (FcClusterFormat)index;
    return *path || !fc_options_have(options, "as") ||
           fc_fail(error, "--as names the kind of file that --output writes; add --output FILE");
}

char *fc_cluster_convert(const FcScenario *scenario, FcClusterFormat format, FcWarnings *warnings,
                         GError **error)
{
    const FcCluster *cluster = scenario->cluster;
    if (format == FC_AS_NCCL && cluster->types->len > 1) {
        g_autofree char *name = fc_cluster_node_name(cluster, scenario->job->ranks->node);
        fc_warn(
            warnings,
            "NCCL's file holds one node, and the nodes differ; it is that of %s, and --hosts chooses another",
            name);
    }
    if (format >= FC_AS_SLURM && !cluster->nodes->name)
        fc_warn(warnings,
                "nodes without names are written as node0, node1, ...; give the real ones with --names");
    if (format >= FC_AS_SLURM && scenario->spec->faults->len > 0)
        fc_warn(warnings, "faults are not written: only cluster XML can hold them");
    g_autoptr(FcXml) root = format == FC_AS_CLUSTER ? fc_spec_to_xml(scenario->spec)
                            : format == FC_AS_NCCL
                                ? fc_node_to_xml(fc_job_type(scenario->job, 0)->node, FC_COMMAND_LINE)
                                : NULL;
    if (root)
        return fc_xml_print(root);
    return format == FC_AS_SLURM          ? fc_export_slurm_tree(cluster)
           : format == FC_AS_SLURM_BLOCKS ? fc_export_slurm_blocks(cluster)
                                          : fc_export_ibsim(cluster, error);
}
