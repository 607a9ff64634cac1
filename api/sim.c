#include "api/command.h"
#include "report/acceptance.h"
#include "report/collective.h"

static bool answer_acceptance(const FcOptions *options, FcReport *report, GError **error)
{
    g_auto(FcAcceptanceListing) listing = {0};
    if (!fc_list_acceptance_tests(&listing, options, report->warnings, error))
        return false;
    fc_report_acceptance_listing(report, &listing);
    return true;
}

static bool answer(const FcOptions *options, FcReport *report, GError **error)
{
    if (fc_options_have(options, "acceptance"))
        return answer_acceptance(options, report, error);
    g_auto(FcCollectiveAnswer) collective = {0};
    if (!fc_time_collective(&collective, options, report->warnings, error))
        return false;
    fc_report_collective(report, &collective, fc_options_have(options, "explain"));
    return fc_chart_collective(fc_options_text(options, "plot"), &collective, report->warnings, error);
}

const FcCommand fc_command_sim = {
    .syntax =
        {
            .name = "sim",
            .takes_cluster = true,
            .takes_collective = true,
            .takes_inventories = true,
            .options =
                (const FcOption[]){
                    {"explain", 0, NULL,
                     "Split each time into launch, latency and transfer, and name the busiest links"},
                    {"acceptance", 0, NULL,
                     "List the tests of an acceptance contract, with expected, warning and reject figures"},
                    {"split", 0, "N",
                     "Run N groups at once, as NCCL_TESTS_SPLIT=\"MOD N\" does: rank r is in group r mod N"},
                    FC_PLAN_OPTION,
                    FC_PLOT_OPTION,
                    {0},
                },
        },
    .operand_name = "[CLUSTER]",
    .summary = "How long does this collective take?",
    .examples =
        "  fabricast sim --node h100 --nodes 16\n"
        "  fabricast sim superpod-1024 --collective allgather --sizes 1G --explain\n"
        "  fabricast sim superpod-256 --algo ring --fault nic-slow:node=3,nic=0,gbps=100\n"
        "  fabricast sim superpod-256 --split 8 --sizes 1G\n"
        "  fabricast sim --node h800 --nodes 8 --collective dispatch --tokens 4096 --hidden 7168 --topk 8\n"
        "  fabricast sim superpod-256 --acceptance\n",
    .keeps_plot_sources = true,
    .answer = answer,
};
