#include "api/command.h"
#include "report/diagnosis.h"

static bool answer(const FcOptions *options, FcReport *report, GError **error)
{
    g_auto(FcDiagnosis) diagnosis = {0};
    if (!fc_diagnose(&diagnosis, options, report->warnings, error))
        return false;
    fc_report_diagnosis(report, &diagnosis);
    return true;
}

const FcCommand fc_command_diagnose = {
    .syntax =
        {
            .name = "diagnose",
            .takes_cluster = true,
            .takes_files = true,
            .options = (const FcOption[]){FC_MEASURED_OPTIONS, {0}},
        },
    .operand_name = "FILE...",
    .summary = "Why is my cluster slower than predicted?",
    .examples = "  fabricast diagnose all_reduce.log --cluster superpod-256\n"
                "  fabricast diagnose nccl-debug.log job.sh perfquery.txt --node h100\n"
                "  fabricast diagnose pair-*.log\n",
    .answer = answer,
};
