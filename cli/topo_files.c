/* The files that `topo` writes. */
#include "base/file.h"
#include "cli/drawing.h"
#include "cli/topo.h"
#include "topologies/formats/export.h"
#include "topologies/formats/node_xml.h"
#include "topologies/formats/spec_xml.h"

typedef enum {
    AS_CLUSTER,
    AS_NCCL,
    AS_SLURM,
    AS_SLURM_BLOCKS,
    AS_IBSIM,
} Kind;

static bool read_kind(const FcSettings *options, int32_t *kind, GError **error)
{
    static const char *const names[] = {"cluster", "nccl", "slurm", "slurm-blocks", "ibsim", NULL};
    const char *path = fc_settings_text(options, "output", "");
    *kind = g_str_has_suffix(path, ".conf") ? AS_SLURM : g_str_has_suffix(path, ".net") ? AS_IBSIM : AS_CLUSTER;
    return fc_settings_choice(options, "as", names, kind, error) &&
           (*path || !fc_settings_find(options, "as") ||
            fc_fail(error, "--as names the kind of file that --output writes; add --output FILE"));
}

bool fc_topo_check_files(const FcInvocation *invocation, GError **error)
{
    const char *picture = fc_settings_text(invocation->options, "draw", NULL);
    return read_kind(invocation->options, &(int32_t){0}, error) &&
           (!picture || fc_drawing_check_path(picture, error));
}

static char *text_of(const FcScenario *scenario, Kind kind, FcWarnings *warnings, GError **error)
{
    const FcCluster *cluster = scenario->cluster;
    if (kind == AS_NCCL && cluster->types->len > 1) {
        g_autofree char *name = fc_cluster_node_name(cluster, scenario->job->ranks->node);
        fc_warn(
            warnings,
            "NCCL's file holds one node, and the nodes differ; it is that of %s, and --hosts chooses another",
            name);
    }
    if (kind >= AS_SLURM && !cluster->nodes->name)
        fc_warn(warnings,
                "nodes without names are written as node0, node1, ...; give the real ones with --names");
    if (kind >= AS_SLURM && scenario->spec->faults->len > 0)
        fc_warn(warnings, "faults are not written: only cluster XML can hold them");
    g_autoptr(FcXml) root = kind == AS_CLUSTER ? fc_spec_to_xml(scenario->spec)
                            : kind == AS_NCCL
                                ? fc_node_to_xml(fc_job_type(scenario->job, 0)->node, FC_COMMAND_LINE)
                                : NULL;
    if (root)
        return fc_xml_print(root);
    return kind == AS_SLURM          ? fc_export_slurm_tree(cluster)
           : kind == AS_SLURM_BLOCKS ? fc_export_slurm_blocks(cluster)
                                     : fc_export_ibsim(cluster, error);
}

bool fc_topo_write_files(FcInvocation *invocation, const FcScenario *scenario, GError **error)
{
    const char *path = fc_settings_text(invocation->options, "output", NULL);
    const char *picture_path = fc_settings_text(invocation->options, "draw", NULL);
    int32_t kind = AS_CLUSTER;
    if (!read_kind(invocation->options, &kind, error))
        return false;
    g_autofree char *text = path ? text_of(scenario, (Kind)kind, invocation->warnings, error) : NULL;
    if (path && (!text || !fc_file_write(path, text, error)))
        return false;
    if (!picture_path)
        return true;
    g_autofree char *picture = scenario->cluster->fabric && scenario->job->node_count > 1
                                   ? fc_draw_fabric(scenario->cluster)
                                   : fc_draw_node(scenario->cluster, scenario->job->ranks->node);
    return fc_drawing_write(picture_path, picture, error);
}
