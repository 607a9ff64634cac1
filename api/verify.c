#include "api/command.h"
#include "report/verification.h"

static bool answer(const FcOptions *options, FcReport *report, GError **error)
{
    if (!options->operand)
        return fc_fail(
            error,
            "verify needs a file; give one that `fabricast plan --output` wrote, MSCCL XML or NCCL graph XML");
    g_auto(FcVerification) verification = {0};
    if (!fc_verify_file(&verification, options->operand, report->warnings, error))
        return false;
    fc_report_verification(report, &verification);
    return fc_verification_check(&verification, error);
}

const FcCommand fc_command_verify = {
    .syntax = {.name = "verify"},
    .operand_name = "FILE",
    .summary = "Does this plan, or MSCCL schedule, compute the right result without deadlock?",
    .examples = "  fabricast plan superpod-256 --output plan.xml\n"
                "  fabricast verify plan.xml\n"
                "  fabricast verify allreduce-msccl.xml\n",
    .answer = answer,
};
