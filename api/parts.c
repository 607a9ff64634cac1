#include "report/parts.h"
#include "api/command.h"

static bool answer(const FcOptions *options, FcReport *report, GError **error)
{
    const char *cables = fc_options_text(options, "cables");
    g_auto(FcPartsAnswer) parts = {0};
    if (!fc_count_parts(&parts, options, report->warnings, error) ||
        (cables && !fc_cables_write(cables, &parts, error)))
        return false;
    fc_report_parts(report, &parts);
    return true;
}

const FcCommand fc_command_parts = {
    .syntax =
        {
            .name = "parts",
            .takes_cluster = true,
            .takes_prices = true,
            .takes_inventories = true,
            .options =
                (const FcOption[]){{"cables", 0, "FILE", "Write every cable, with its two ports, as CSV"}, {0}},
        },
    .operand_name = "[CLUSTER]",
    .summary = "Which switches, cables and optics does it need, at what price and power?",
    .examples = "  fabricast parts --node h100 --nodes 127\n"
                "  fabricast parts --node b300 --nodes 128 --switch sn5600 --planes 2 --cables cables.csv\n",
    .answer = answer,
};
