#include "base/file.h"
#include "cli/charts.h"
#include "cli/plan_advice.h"
#include "cli/plan_export.h"
#include "cli/table.h"

/* What the options ask for beside the table. */
typedef struct {
    const char *path;
    const FcExport *export; /* or NULL */
    FcRunsOn runner;
    bool is_export_only; /* standard output is the export's */
    bool has_advice;
} Wishes;

static bool is_exported_from(const Wishes *wishes, FcExportBasis basis)
{
    return wishes->export && wishes->export->basis == basis;
}

static bool read_runner(const FcSettings *options, const FcExport *export, FcRunsOn *runner, GError **error)
{
    static const char *const names[] = {"nccl", "msccl", "fabricast", NULL};
    const FcRunsOn implied = export ? export->runner : FC_RUNNER_ANY;
    int32_t index = FC_NONE;
    if (!fc_settings_choice(options, "for", names, &index, error))
        return false;
    *runner = index == FC_NONE ? implied : (FcRunsOn)(FC_RUNNER_NCCL + index);
    return implied == FC_RUNNER_ANY || *runner == implied ||
           fc_setting_fail(fc_settings_find(options, "for"), error,
                           "allows schedules that --emit %s cannot hold; leave it out", export->name);
}

static bool read_wishes(const FcInvocation *invocation, Wishes *wishes, GError **error)
{
    const FcSettings *options = invocation->options;
    wishes->path = fc_settings_text(options, "output", NULL);
    if (!fc_export_read(options, &wishes->export, error) ||
        !read_runner(options, wishes->export, &wishes->runner, error))
        return false;
    wishes->is_export_only = wishes->export && !wishes->path;
    wishes->has_advice = !wishes->is_export_only && invocation->format != FC_FORMAT_CSV &&
                         !fc_settings_find(options, "no-advice");
    return !wishes->is_export_only || invocation->format == FC_FORMAT_TEXT ||
           fc_fail(error, "--emit and --%s both want standard output; give the export a file with --output",
                   invocation->format == FC_FORMAT_JSON ? "json" : "csv");
}

/* Whether NCCL sends between some GPUs of a lone server through its NICs, which are faster than the path
 * between them. */
static bool nccl_splits_server(const FcJob *job)
{
    const FcNodeType *type = fc_job_type(job, 0);
    for (int32_t rank = 1; rank < job->rank_count && !job->cluster->fabric; rank++)
        if (type->gpus[job->ranks[rank].gpu].group != type->gpus[job->ranks[0].gpu].group)
            return true;
    return false;
}

/* A lone server has no fabric. A plan for NCCL needs one where NCCL would use it, and count several nodes. */
static bool open_scenario(FcScenario *scenario, const Wishes *wishes, FcInvocation *invocation, GError **error)
{
    if (!fc_scenario_open(scenario, invocation, NULL, error))
        return false;
    if (wishes->runner != FC_RUNNER_NCCL || !nccl_splits_server(scenario->job))
        return true;
    g_autoptr(FcSettings) options = fc_settings_new();
    fc_settings_set_integer(options, "reserve", 2, FC_COMMAND_LINE);
    g_auto(FcScenario) lone = *scenario;
    return fc_scenario_derive(scenario, lone.spec, &(FcChange){.options = options}, invocation->warnings,
                              error);
}

static bool read_request(FcRequest *request, const FcScenario *scenario, const Wishes *wishes,
                         FcInvocation *invocation, GError **error)
{
    if (!fc_request_read(request, scenario, FC_ALLREDUCE, invocation, error))
        return false;
    const FcExport *export = wishes->export;
    request->search.runner = wishes->runner;
    request->wants_every_size = export ? export->basis == FC_FROM_EVERY_SIZE : wishes->path != NULL;
    return !export || !export->prepare || export->prepare(request, invocation->options, error);
}

/* Placement is chosen at the largest size. `verdicts` may be NULL. */
static FcPlacementAdvice place(const FcRequest *request, const FcSearchResult *verdicts)
{
    const int32_t largest = fc_largest_size(request);
    const FcTiming given = verdicts ? fc_timing_of(&verdicts[largest].nccl)
                                    : (FcTiming){.bytes = g_array_index(request->sizes, int64_t, largest)};
    return fc_placement_advise(request->planner, &request->search, given);
}

static bool wants_placement(const FcRequest *request, const Wishes *wishes, FcInvocation *invocation)
{
    if (is_exported_from(wishes, FC_FROM_PLACEMENT))
        return true;
    if (!wishes->has_advice || !fc_placement_has_choice(request->planner->job))
        return false;
    if (fc_check_quick(request->planner, NULL))
        return true;
    fc_print_line(invocation,
                  "# A placement takes long to choose for so large an all-to-all; --emit hostfile does it.");
    return false;
}

/* Where the given nodes cannot run the job and others can, a host file is still of use. */
static bool outlive(const GError *failure, const Wishes *wishes, const FcPlacementAdvice *placement,
                    GError **error)
{
    const bool has_remedy = placement->tried && placement->given->cannot_run && !placement->advised->cannot_run;
    if (has_remedy && is_exported_from(wishes, FC_FROM_PLACEMENT))
        return true;
    fc_set_error(error, (FcErrorCode)failure->code, FC_COMMAND_LINE, "%s%s", failure->message,
                 has_remedy ? ". --emit hostfile chooses free nodes that work" : "");
    return false;
}

static bool report(FcInvocation *invocation, const FcScenario *scenario, const FcRequest *request,
                   const Wishes *wishes, FcPlacementAdvice *placement, FcPlanReport *findings, GError **error)
{
    g_autoptr(GError) failure = NULL;
    const bool has_table = (!wishes->is_export_only || wishes->export->basis >= FC_FROM_SIZES_ASKED ||
                            fc_settings_find(invocation->options, "plot")) &&
                           fc_plan_report(invocation, scenario, request, findings, &failure);
    if (wants_placement(request, wishes, invocation))
        *placement = place(request, has_table ? findings->verdicts : NULL);
    const GError *obstacle = placement->tried && !failure ? placement->advised->cannot_run : failure;
    if (obstacle && !outlive(obstacle, wishes, placement, error))
        return false;

    if (has_table && wishes->has_advice && scenario->spec->faults->len > 0)
        fc_report_healthy_plan(invocation, request, findings);
    if (placement->tried)
        fc_report_placement(invocation, scenario->job, placement);
    if (has_table && wishes->has_advice && scenario->job->rank_count > 1)
        fc_report_settings(invocation, request, findings);
    return true;
}

static bool emit(FcInvocation *invocation, const Wishes *wishes, const FcExportSource *source, GError **error)
{
    g_autofree char *text = wishes->export->text(source, error);
    if (text && wishes->is_export_only)
        g_string_assign(invocation->text, text);
    return text && (wishes->is_export_only || fc_file_write(wishes->path, text, error));
}

static bool run(FcInvocation *invocation, GError **error)
{
    g_auto(FcScenario) scenario = {0};
    g_auto(FcRequest) request = {0};
    g_auto(FcPlacementAdvice) placement = {0};
    g_auto(FcPlanReport) findings = {0};
    Wishes wishes = {0};
    if (!read_wishes(invocation, &wishes, error) || !fc_charts_check(invocation, error) ||
        !open_scenario(&scenario, &wishes, invocation, error) ||
        !read_request(&request, &scenario, &wishes, invocation, error) ||
        !report(invocation, &scenario, &request, &wishes, &placement, &findings, error))
        return false;
    const FcExportSource source = {&request, &findings, &placement, invocation->options, invocation->warnings};
    const bool is_written =
        wishes.export ? emit(invocation, &wishes, &source, error)
                      : !wishes.path || fc_plan_write(wishes.path, scenario.spec, findings.entries, error);
    return is_written && fc_charts_of_sizes(invocation, error);
}

const FcCommand fc_command_plan = {
    .name = "plan",
    .operand_name = "[CLUSTER]",
    .summary = "Which schedule is cheapest at each size, and what does it gain on NCCL's choice?",
    .examples = "  fabricast plan superpod-4096\n"
                "  fabricast plan nvl72-x8 --collective allgather -b 1M -e 1G --output plan.xml\n"
                "  fabricast plan roce-pods-4096 --placement random --sizes 1G\n"
                "  fabricast plan superpod-256 --sizes 1G --fault nic-slow:node=3,nic=0,gbps=100\n"
                "  fabricast plan superpod-1024 --hosts 'gpu[020-090]' --use-nodes 32 --emit hostfile\n",
    .takes_cluster = true,
    .takes_collective = true,
    .options =
        (const FcOption[]){
            {"output", 0, "FILE", "Save the plan, with its cluster; or the export"},
            {"emit", 0, "KIND", "Export tuner, env, graph, msccl or hostfile, to --output or standard output"},
            {"whole-nodes", 0, NULL,
             "Vouch that no communicator has only some of a node's GPUs, as a graph file needs"},
            {"out-of-place", 0, NULL, "Write the MSCCL file for out-of-place calls (in place)"},
            {"for", 0, "RUNNER", "Only schedules that nccl, msccl or fabricast can run (fabricast)"},
            {"no-advice", 0, NULL, "Skip placement, settings and the plan without faults"},
            FC_PLOT_OPTION,
            {0}},
    .run = run,
};
