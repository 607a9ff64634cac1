#include "report/topo/topo.h"
#include "api/command.h"
#include "base/file.h"
#include "exec/survey.h"
#include "report/drawing.h"
#include "study/topo/conversion.h"

static bool detect_machine(FcSpec **detected, const FcOptions *options, GError **error)
{
    if (options->operand || fc_options_have(options, "node"))
        return fc_fail(error, "--detect describes this machine; leave out CLUSTER and --node");
    *detected = fc_survey_machine(error);
    return *detected != NULL;
}

static bool write_cluster(const char *path, const FcScenario *scenario, FcClusterFormat format,
                          FcWarnings *warnings, GError **error)
{
    g_autofree char *text = fc_cluster_convert(scenario, format, warnings, error);
    return text && fc_file_write(path, text, error);
}

static bool draw(const char *path, const FcScenario *scenario, GError **error)
{
    g_autofree char *picture = scenario->cluster->fabric && scenario->job->node_count > 1
                                   ? fc_draw_fabric(scenario->cluster)
                                   : fc_draw_node(scenario->cluster, scenario->job->ranks->node);
    return fc_drawing_write(path, picture, error);
}

static bool answer(const FcOptions *options, FcReport *report, GError **error)
{
    const char *output = fc_options_text(options, "output");
    const char *picture = fc_options_text(options, "draw");
    if (fc_options_have(options, "matrix") && fc_options_have(options, "against"))
        return fc_fail(error, "--matrix and --against are two reports; keep one");
    FcClusterFormat format = FC_AS_CLUSTER;
    g_autoptr(FcSpec) detected = NULL;
    g_auto(FcTopoAnswer) topo = {0};
    if (!fc_cluster_format_read(options, &format, error) ||
        (picture && !fc_drawing_check_path(picture, error)) ||
        (fc_options_have(options, "detect") && !detect_machine(&detected, options, error)) ||
        !fc_examine_cluster(&topo, &detected, options, report->warnings, error))
        return false;
    fc_report_topo(report, &topo);
    return (!output || write_cluster(output, &topo.scenario, format, report->warnings, error)) &&
           (!picture || draw(picture, &topo.scenario, error));
}

const FcCommand fc_command_topo = {
    .syntax =
        {
            .name = "topo",
            .takes_cluster = true,
            .takes_inventories = true,
            .options =
                (const FcOption[]){
                    {"detect", 0, NULL, "Describe this machine, through hwloc, verbs and the CUDA driver"},
                    {"matrix", 0, NULL, "Print the first node's path types as `nvidia-smi topo -m` does"},
                    {"against", 0, "DESIGN",
                     "List how it differs from this cluster, or from these options in quotes"},
                    {"output", 0, "FILE",
                     "Write it: as Slurm's tree to a .conf file, for ibsim to a .net, else as cluster XML"},
                    {"as", 0, "KIND", "What --output writes: cluster, nccl, slurm, slurm-blocks or ibsim"},
                    {"draw", 0, "FILE",
                     "Draw the fabric, or a job's only node, into an .svg, .png, .pdf or .dot file"},
                    {0},
                },
        },
    .operand_name = "[CLUSTER]",
    .summary = "What is this cluster, and what is wrong with it? Converts and draws it.",
    .examples = "  fabricast topo superpod-1024\n"
                "  fabricast topo ibnetdiscover.txt nvidia-smi.txt --against superpod-256 --draw fabric.svg\n"
                "  fabricast topo --detect --output node.xml\n",
    .answer = answer,
};
