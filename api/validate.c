#include <math.h>

#include "api/command.h"
#include "report/acceptance.h"
#include "report/gnuplot.h"
#include "report/validation.h"
#include "report/validation_plot.h"

static bool answer_acceptance(const FcOptions *options, FcReport *report, GError **error)
{
    g_auto(FcAcceptanceVerdict) verdict = {0};
    if (!fc_judge_acceptance(&verdict, options, report->warnings, error))
        return false;
    fc_report_acceptance_verdict(report, &verdict);
    return fc_acceptance_verdict_check(&verdict, error);
}

static bool answer(const FcOptions *options, FcReport *report, GError **error)
{
    if (fc_options_have(options, "acceptance") || fc_options_have(options, "contract"))
        return answer_acceptance(options, report, error);
    if (fc_options_have(options, "sizes"))
        return fc_fail(error, "--sizes is for --acceptance; otherwise the sizes are those of the runs");
    double tolerance = INFINITY;
    const char *plot = fc_options_text(options, "plot");
    g_auto(FcValidation) validation = {0};
    if (!fc_tolerance_read(options, &tolerance, error) || (plot && !fc_picture_check_path(plot, error)) ||
        !fc_validate(&validation, options, report->warnings, error) ||
        (plot && !fc_validation_plot_write(plot, &validation, error)))
        return false;
    fc_report_validation(report, &validation);
    return isinf(tolerance) || fc_validation_check(&validation, tolerance, error);
}

const FcCommand fc_command_validate = {
    .syntax =
        {
            .name = "validate",
            .takes_cluster = true,
            .takes_files = true,
            .options =
                (const FcOption[]){
                    {"tolerance", 0, "SHARE",
                     "Exit with 1 if the median error in any band of sizes is above this: 20% or 0.2"},
                    {"plot", 0, "FILE", "Draw measured and predicted into an .svg or .png file, with gnuplot"},
                    {"acceptance", 0, NULL,
                     "Pass or fail the runs against the figures of `sim --acceptance` for the cluster"},
                    {"contract", 0, "FILE",
                     "The same against the figures that `sim --acceptance --json` once printed"},
                    {"sizes", 0, "SIZE", "With --acceptance, the size of its tests (8G)"},
                    FC_MEASURED_OPTIONS,
                    {"engine", 0, "NAME", "flow, or step to follow every chunk (flow)"},
                    {0},
                },
        },
    .operand_name = "FILE...",
    .summary = "How far are these measurements from the prediction?",
    .examples = "  fabricast validate all_reduce.log\n"
                "  fabricast validate slurm-*.out --cluster superpod-256 --tolerance 50% --plot runs.svg\n"
                "  fabricast validate old.log --collective allgather --node a100 --net roce --nic-gbps 100\n"
                "  fabricast validate slurm-*.out --contract contract.json\n",
    .answer = answer,
};
