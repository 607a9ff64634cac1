#include "cli/diagnose.h"

#include "validate/diagnosis/environment.h"
#include "validate/diagnosis/timings.h"

static void assume_count(FcSettings *options, const char *name, int32_t count)
{
    if (!fc_settings_find(options, name))
        fc_settings_set_integer(options, name, count, FC_OPTION);
}

/* The log's job on the commonest server, or on the one that NVLink between nodes implies. */
static void assume_cluster(FcSettings *options, const FcSetupLog *log, const FcSettings *variables)
{
    bool has_fabric = fc_settings_find(variables, "NCCL_MNNVL_ENABLE") && log->hosts->len == 0;
    for (int32_t i = 0; i < FC_LEN(log->hosts); i++)
        has_fabric |= *((const FcLogHost *)log->hosts->pdata[i])->uuid != '\0';
    fc_settings_set(options, "node", has_fabric ? "gb200" : "h100", FC_OPTION);
    if (!has_fabric && log->max_local_ranks > 0)
        assume_count(options, "gpus-per-node", MIN(log->max_local_ranks, 8));
}

static int32_t count_nodes(const FcSetupLog *log)
{
    enum {
        MAX_NODES = 512
    };
    const int32_t hosts = fc_setup_log_hosts(log);
    return log->max_nodes == 1 && hosts <= 1 ? 1 : CLAMP(MAX(hosts, log->max_nodes), 2, MAX_NODES);
}

/* A run on one node says nothing of the network that a log or a script beside it is about. */
static bool is_of_larger_job(const FcEvidence *evidence, const FcMeasured *measured)
{
    bool is_larger = evidence->log->max_nodes > 1 || fc_setup_log_hosts(evidence->log) > FC_LEN(measured->runs);
    for (int32_t i = 0; !is_larger && i < FC_LEN(evidence->variables); i++) {
        is_larger = true;
        for (int32_t j = 0; j < FC_LEN(measured->runs); j++)
            is_larger &= ((const FcRun *)measured->runs->pdata[j])->origin.file !=
                         fc_settings_at(evidence->variables, i)->origin.file;
    }
    return is_larger;
}

/* The largest run's job; or else the cluster that the options describe, completed from the log. */
static bool find_yardstick(FcYardstick *yardstick, FcScenario *own, const FcMeasured *measured,
                           const FcEvidence *evidence, const FcInvocation *invocation, GError **error)
{
    for (int32_t i = 0; i < FC_LEN(measured->items); i++) {
        const FcJob *job = ((const FcMeasuredRun *)measured->items->pdata[i])->scenario.job;
        yardstick->job = !yardstick->job || job->rank_count > yardstick->job->rank_count ? job : yardstick->job;
    }
    if (yardstick->job && (yardstick->job->node_count > 1 || !is_of_larger_job(evidence, measured)))
        return true;
    g_autoptr(FcSettings) options = fc_settings_new();
    fc_settings_overlay(options, invocation->options);
    FcInvocation draft = *invocation;
    draft.options = options;
    draft.operand = fc_settings_text(options, "cluster", NULL);
    yardstick->is_assumed =
        !draft.operand && !fc_settings_find(options, "node") && !fc_settings_find(options, "gpu");
    if (yardstick->is_assumed && yardstick->job)
        fc_settings_set(options, "node", fc_job_gpu(yardstick->job, 0)->model->node, FC_OPTION);
    else if (yardstick->is_assumed)
        assume_cluster(options, evidence->log, evidence->variables);
    if (!draft.operand && !fc_settings_find(options, "names"))
        assume_count(options, "nodes", count_nodes(evidence->log));
    if (!fc_scenario_open(own, &draft, NULL, error))
        return false;
    yardstick->job = own->job;
    return true;
}

/* Runs that cannot be predicted can still be held against each other, so the first failure is only kept. */
static GArray *predict_runs(FcMeasured *measured, FcInvocation *invocation, GError **failure)
{
    const bool is_described =
        fc_settings_find(invocation->options, "cluster") || fc_settings_find(invocation->options, "net");
    for (int32_t i = 0; i < FC_LEN(measured->runs); i++) {
        const FcRun *run = measured->runs->pdata[i];
        if (is_described || !run->is_on_other_hardware)
            fc_measured_predict(measured, i, invocation, *failure ? NULL : failure);
        else if (!*failure)
            fc_fail_at(
                failure, run->origin,
                "the run does not say what it ran on; describe that with --cluster, or --node and --net");
    }
    GArray *curves = FC_ARRAY_OF(FcCurve);
    for (int32_t i = 0; i < FC_LEN(measured->items); i++) {
        const FcMeasuredRun *item = measured->items->pdata[i];
        const FcCurve curve = {&item->sweep, NULL};
        g_array_append_val(curves, curve);
    }
    if (!*failure && curves->len == 0 && measured->runs->len > 0)
        fc_fail(failure, FC_ALL_LEFT_OUT);
    return curves;
}

static bool check_run_options(const FcInvocation *invocation, const FcMeasured *measured, GError **error)
{
    for (const char *const *name = FC_NAMES("collective", "algo", "proto", "channels", "ngpus"); *name; name++)
        if (measured->runs->len == 0 && fc_settings_find(invocation->options, *name))
            return fc_fail(error, "--%s describes a timed run, and the files hold none; leave it out", *name);
    return true;
}

static bool run(FcInvocation *invocation, GError **error)
{
    g_auto(FcEvidence) evidence = fc_evidence_new();
    g_auto(FcMeasured) measured = {0};
    if (!fc_measured_read(&measured, &evidence, invocation, error) ||
        !check_run_options(invocation, &measured, error))
        return false;
    g_autoptr(GError) unpredicted = NULL;
    g_autoptr(GArray) curves = predict_runs(&measured, invocation, &unpredicted);
    g_auto(FcScenario) scenario = {0};
    FcYardstick yardstick = {0};
    if (!find_yardstick(&yardstick, &scenario, &measured, &evidence, invocation, error))
        return false;

    g_autoptr(GPtrArray) findings = fc_findings_new();
    const uint32_t ruled_out = fc_setup_log_judge(evidence.log, &yardstick, findings);
    fc_environment_judge(evidence.variables, &yardstick, findings);
    fc_counters_judge(evidence.counters, findings, invocation->warnings);
    fc_timings_judge(&(FcTimings){measured.runs, measured.collectives, curves, ruled_out}, findings,
                     invocation->warnings);
    fc_findings_sort(findings);

    /* "No finding" would be taken for a clean bill of health. */
    if (unpredicted && findings->len == 0)
        return fc_fail(error, "%s", unpredicted->message);
    if (unpredicted)
        fc_warn(invocation->warnings, "some times were not held against a prediction: %s",
                unpredicted->message);
    for (int32_t i = 0; yardstick.is_assumed && i < FC_LEN(findings); i++)
        if (((const FcFinding *)findings->pdata[i])->change)
            fc_warn_of_assumption(
                invocation->warnings, FC_COMMAND_LINE,
                "the costs are for an assumed cluster; describe yours with --cluster or --node");
    fc_diagnosis_report(invocation, &measured, &evidence, findings);
    return true;
}

const FcCommand fc_command_diagnose = {
    .name = "diagnose",
    .operand_name = "FILE...",
    .summary = "Why is my cluster slower than predicted?",
    .examples = "  fabricast diagnose all_reduce.log --cluster superpod-256\n"
                "  fabricast diagnose nccl-debug.log job.sh perfquery.txt --node h100\n"
                "  fabricast diagnose pair-*.log\n",
    .takes_cluster = true,
    .takes_files = true,
    .options = (const FcOption[]){FC_MEASURED_OPTIONS, {0}},
    .run = run,
};
