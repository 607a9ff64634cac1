#include "api/command.h"
#include "report/calibration.h"

static bool answer(const FcOptions *options, FcReport *report, GError **error)
{
    const char *profile = fc_options_text(options, "output");
    g_auto(FcCalibrationAnswer) fit = {0};
    if (!fc_calibrate_to_files(&fit, options, report->warnings, error))
        return false;
    const bool may_be_kept = fc_calibration_check(&fit, error);
    fc_report_calibration(report, &fit, may_be_kept, profile);
    if (fc_options_have(options, "csv"))
        fc_report_likely_faults_as_warnings(report, fit.calibration);
    return may_be_kept && (!profile || fc_calibration_write_profile(profile, &fit, error));
}

const FcCommand fc_command_calibrate = {
    .syntax =
        {
            .name = "calibrate",
            .takes_cluster = true,
            .takes_files = true,
            .options =
                (const FcOption[]){
                    {"output", 'o', "FILE", "Write the fitted parameters as a profile"},
                    FC_MEASURED_OPTIONS,
                    {0},
                },
        },
    .operand_name = "FILE...",
    .summary = "Which model parameters fit my measurements?",
    .examples =
        "  fabricast calibrate 1-node.log 2-nodes.log 8-nodes.log --net roce --output ours.ini\n"
        "  fabricast calibrate *.out --cluster superpod-256 --set net.ib.latency_us=3 --output ours.ini\n"
        "  fabricast sim superpod-4096 --profile ours.ini\n",
    .answer = answer,
};
