#include "cli/charts.h"
#include "cli/replay_layouts.h"
#include "cli/replay_report.h"
#include "cli/request.h"
#include "cli/table.h"
#include "cli/tenants.h"
#include "cli/timeline.h"
#include "planner/epochs.h"

static bool check_options(const FcInvocation *invocation, GError **error)
{
    static const char *const clashes[][2] = {{"plan", "algo"},     {"recorded", "plan"},
                                             {"recorded", "algo"}, {"recorded", "replan"},
                                             {"recorded", "dp"},   {"recorded", "fill"}};
    for (int32_t i = 0; i < FC_COUNT(clashes); i++)
        if (fc_settings_find(invocation->options, clashes[i][0]) &&
            fc_settings_find(invocation->options, clashes[i][1]))
            return fc_fail(error, "--%s and --%s cannot go together; keep one", clashes[i][0], clashes[i][1]);
    return !fc_settings_find(invocation->options, "recorded") ||
           invocation->jobs->len + invocation->faults->len == 0 ||
           fc_fail(error,
                   "--recorded simulates no cluster, so it takes neither --job nor --fault; leave it out");
}

static bool read_policy(const FcSettings *options, FcCallPolicy *policy, FcPlan **plan, GError **error)
{
    const char *path = fc_settings_text(options, "plan", NULL);
    if (path && !(policy->plan = *plan = fc_plan_read(path, error)))
        return false;
    if (path && (*plan)->msccl)
        return fc_fail_at(error, fc_origin(path, 0),
                          "replay takes no MSCCL file; give a plan that `fabricast plan --output` wrote");
    if (!fc_read_algorithms(options, FC_ALLREDUCE, &policy->search.limits, &policy->wants_best, error) ||
        !fc_settings_integer(options, "max-channels", 1, FC_MAX_CHANNELS, &policy->search.max_channels, error))
        return false;
    return policy->wants_best || policy->search.max_channels == 0 ||
           fc_fail(error, "--max-channels bounds the search; add --algo best");
}

/* Fills in each original's step time under other conditions. */
static bool time_steps(const FcReplay *replay, const FcTenants *tenants, double *steps_s, GError **error)
{
    g_autofree FcStepTime *results = FC_NEW(FcStepTime, replay->tenant_count);
    const bool ok = fc_replay(replay, results, error);
    for (int32_t i = 0; ok && i < tenants->original_count; i++)
        steps_s[i] = fc_tenants_mean_step(tenants, results, i).step_s;
    for (int32_t i = 0; i < replay->tenant_count; i++)
        fc_step_time_clear(&results[i]);
    return ok;
}

static bool time_alone(const FcReplay *replay, int32_t tenant, double *step_s, GError **error)
{
    g_auto(FcStepTime) result = {0};
    const bool ok = fc_replay_alone(replay, tenant, &result, error);
    *step_s = result.step_s;
    return ok;
}

static bool time_baselines(const FcReplay *replay, const FcTenants *tenants, const FcCallPolicy *policy,
                           FcBaselines *baselines, GError **error)
{
    const FcCallPolicy nccls = {0};
    FcReplay by_nccl = *replay;
    FcReplay healthy = *replay;
    by_nccl.scheduler = fc_scheduler_of(&nccls);
    healthy.epoch_count = 1;
    g_autofree double *nccl_s = FC_NEW(double, tenants->original_count);
    g_autofree double *healthy_s = FC_NEW(double, tenants->original_count);
    if (((policy->wants_best || policy->plan || policy->search.limits.algorithms) &&
         !time_steps(&by_nccl, tenants, nccl_s, error)) ||
        (replay->epoch_count > 1 && !time_steps(&healthy, tenants, healthy_s, error)))
        return false;
    for (int32_t i = 0; i < tenants->original_count; i++) {
        baselines[i] = (FcBaselines){0, nccl_s[i], healthy_s[i]};
        if (replay->tenant_count > 1 && !time_alone(replay, i, &baselines[i].alone_s, error))
            return false;
    }
    return true;
}

static void warn_of_too_late_faults(const FcReplay *replay, const FcStepTime *results, FcWarnings *warnings)
{
    double longest_s = 0;
    for (int32_t i = 0; i < replay->tenant_count; i++)
        longest_s = MAX(longest_s, results[i].step_s);
    if (replay->epoch_count > 1 && replay->epochs[replay->epoch_count - 1].at_s >= longest_s)
        fc_warn(warnings, "the fault at %g s has no effect: the step has ended by then",
                replay->epochs[replay->epoch_count - 1].at_s);
}

/* The top of the JSON is the first tenant's. */
static bool report(FcInvocation *invocation, const FcScenario *scenario, const FcTenants *tenants,
                   const FcCallPolicy *policy, const FcReplay *replay, const FcStepTime *results,
                   GError **error)
{
    g_autofree FcBaselines *baselines = FC_NEW(FcBaselines, tenants->original_count);
    if (!time_baselines(replay, tenants, policy, baselines, error))
        return false;
    for (int32_t i = 0; i < tenants->original_count; i++)
        fc_report_misfit(invocation, replay->workloads[i]);
    g_autofree char *where = scenario->job ? fc_scenario_describe(scenario) : NULL;
    fc_print_line(invocation, "# %s%s", where ? "Simulated on " : "With the recorded times of all calls",
                  where ? where : "");
    json_t *steps = json_array();
    for (int32_t i = 0; i < tenants->original_count; i++)
        json_array_append_new(steps, fc_report_step(invocation, tenants, i, results, &baselines[i]));
    json_object_update(invocation->json, json_array_get(steps, 0));
    json_object_set_new(invocation->json, "jobs", steps);
    json_object_set_new(invocation->json, "idle_nodes",
                        scenario->job ? json_integer(fc_tenants_idle_nodes(tenants)) : json_null());
    if (invocation->format == FC_FORMAT_CSV)
        fc_report_steps_as_csv(invocation, steps);
    warn_of_too_late_faults(replay, results, invocation->warnings);
    const char *path = fc_settings_text(invocation->options, "timeline", NULL);
    FcReplay originals = *replay;
    originals.tenant_count = tenants->original_count;
    return (!path || fc_timeline_write(path, &originals, results, error)) &&
           fc_charts_write(invocation, steps, error);
}

static bool replay_tenants(FcInvocation *invocation, const FcScenario *scenario, const FcCallPolicy *policy,
                           int32_t threads, GError **error)
{
    const bool replans = fc_settings_find(invocation->options, "replan");
    if (replans && scenario->late_faults->len == 0)
        fc_warn(invocation->warnings, "--replan has no effect: no fault has at= above 0");
    g_auto(FcTenants) tenants = fc_tenants_new();
    g_auto(FcClusterEpochs) epochs = {0};
    if (!fc_tenants_open(&tenants, scenario, invocation, error) ||
        (scenario->job && !fc_epochs_build(&epochs, (const FcJob *const *)tenants.jobs->pdata,
                                           FC_LEN(tenants.jobs), scenario->late_faults, replans, error)))
        return false;
    g_auto(FcTenantPolicies) policies = fc_tenant_policies_of(&tenants, policy);
    const FcReplay replay = {(const FcWorkload *const *)tenants.workloads->pdata,
                             FC_LEN(tenants.workloads),
                             scenario->job ? FC_ITEMS(epochs.epochs, FcClusterEpoch) : NULL,
                             scenario->job ? FC_LEN(epochs.epochs) : 0,
                             fc_scheduler_of_tenants(&policies),
                             fc_settings_find(invocation->options, "every-rank"),
                             .threads = threads};
    g_autofree FcStepTime *results = FC_NEW(FcStepTime, replay.tenant_count);
    const bool ok = fc_replay(&replay, results, error) &&
                    report(invocation, scenario, &tenants, policy, &replay, results, error);
    for (int32_t i = 0; i < replay.tenant_count; i++)
        fc_step_time_clear(&results[i]);
    return ok;
}

static bool describes_cluster(const FcInvocation *invocation)
{
    bool is_described = invocation->operand || invocation->parameters->len + invocation->variables->len > 0;
    for (int32_t i = 0; i < FC_LEN(invocation->options); i++)
        is_described |=
            fc_spec_find_option(fc_spec_options, fc_settings_at(invocation->options, i)->name) != NULL;
    return is_described;
}

static bool run(FcInvocation *invocation, GError **error)
{
    const FcSettings *options = invocation->options;
    g_autoptr(FcPlan) plan = NULL;
    g_auto(FcScenario) scenario = {.late_faults = g_ptr_array_new_with_free_func((GDestroyNotify)fc_xml_unref),
                                   .is_filled = fc_settings_find(options, "fill")};
    gint unplanned = 0;
    FcCallPolicy policy = {.unplanned = &unplanned};
    int32_t threads = 0;
    const bool is_recorded = fc_settings_find(options, "recorded");
    if (!check_options(invocation, error) || !read_policy(options, &policy, &plan, error) ||
        !fc_settings_integer(options, "threads", 1, 1024, &threads, error) ||
        (!is_recorded && !fc_scenario_open(&scenario, invocation, NULL, error)))
        return false;
    if (is_recorded && describes_cluster(invocation))
        fc_warn(invocation->warnings, "the cluster has no effect with --recorded");
    if (fc_settings_find(options, "layouts") ? !fc_rank_layouts(invocation, &scenario, &policy, threads, error)
                                             : !replay_tenants(invocation, &scenario, &policy, threads, error))
        return false;
    if (unplanned > 0)
        fc_warn(invocation->warnings, "the plan has no recipe for some calls, by collective, size and ranks in "
                                      "the group; they get NCCL's choice");
    return true;
}

const FcCommand fc_command_replay = {
    .name = "replay",
    .operand_name = "[CLUSTER]",
    .summary = "How long does this traced or described training step take?",
    .examples =
        "  fabricast replay superpod-1024 --model llama3-70b --tp 8 --pp 4 --global-batch 1024 --zero 1\n"
        "  fabricast replay --node h100 --nodes 16 --trace profiles/ --timeline step.json\n"
        "  fabricast replay superpod-256 --job '--trace a.json.gz --use-nodes 8' --job '--trace b.json.gz "
        "--use-nodes 8'\n",
    .takes_cluster = true,
    .takes_workload = true,
    .options =
        (const FcOption[]){
            FC_JOB_OPTION,
            {"fill", 0, NULL, "Fill the other nodes with copies of the jobs, as compare and size do"},
            {"layouts", 0, NULL, "Rank the TP x PP x DP layouts of --model that fit in GPU memory"},
            {"algo", 0, "NAME,..", "nccl, best, or algorithms for the calls that they can serve (nccl)"},
            {"max-channels", 0, "N", "The most thread blocks that --algo best may take"},
            {"plan", 0, "FILE", "A saved plan's recipes, for the groups that have its rank count"},
            {"replan", 0, NULL, "Choose schedules afresh when a fault with at= strikes"},
            {"recorded", 0, NULL, "Give every call its recorded time, and simulate no cluster"},
            {"every-rank", 0, NULL, "Follow each rank, where otherwise those of one program keep in step"},
            {"timeline", 0, "FILE", "Save the step as a trace that Perfetto opens"},
            FC_PLOT_OPTION,
            {"threads", 0, "N", "Threads to work with (one a core)"},
            {0},
        },
    .run = run,
};
