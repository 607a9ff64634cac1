#include "cli/plan_table.h"

static bool run(FcInvocation *invocation, GError **error)
{
    g_auto(FcSite) site = {0};
    g_auto(FcRequest) request = {0};
    g_auto(FcFindings) findings = {0};
    if (!fc_site_open(&site, invocation, NULL, error) ||
        !fc_request_read(&request, &site, FC_ALLREDUCE, invocation, error))
        return false;
    const char *path = fc_settings_text(invocation->options, "output", NULL);
    request.wants_every_size = path;
    return fc_plan_report(invocation, &site, &request, &findings, error) &&
           (!path || fc_plan_write(path, site.spec, findings.entries, error));
}

const FcCommand fc_command_plan = {
    .name = "plan",
    .operand_name = "[CLUSTER]",
    .summary = "Which schedule is cheapest at each size, and what does it gain on NCCL's choice?",
    .examples = "  fabricast plan superpod-4096\n"
                "  fabricast plan nvl72-x8 --collective allgather -b 1M -e 1G --output plan.xml\n"
                "  fabricast plan roce-pods-4096 --placement random --sizes 1G\n",
    .takes_cluster = true,
    .takes_collective = true,
    .options = (const FcOption[]){{"output", 0, "FILE", "Save the plan, with its cluster"}, {0}},
    .run = run,
};
