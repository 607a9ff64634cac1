#include "study/scenario/jobs.h"

#include "study/scenario/parser.h"
#include "traces/bare_collective.h"
#include "traces/llm/step.h"
#include "traces/reader.h"
#include "traces/scale.h"

/* The first option that describes a workload, other than `allowed`; or NULL. */
static const FcSetting *find_step_option(const FcSettings *settings, const char *allowed)
{
    for (const FcSpecOption *option = fc_step_options; option->name; option++)
        if (g_strcmp0(option->name, allowed) != 0 && fc_settings_find(settings, option->name))
            return fc_settings_find(settings, option->name);
    return NULL;
}

/* `scales` says whether compute is moved to the job's GPU. */
static FcWorkload *read_trace(const FcSettings *settings, const FcJob *job, bool scales, FcWarnings *warnings,
                              GError **error)
{
    const FcSetting *stray = find_step_option(settings, "dp");
    int32_t dp = 0;
    if ((stray &&
         !fc_fail(error, "--%s describes a model's step, and --trace has its own; keep one", stray->name)) ||
        !fc_settings_integer(settings, "dp", 1, FC_MAX_GPUS, &dp, error))
        return NULL;
    g_autoptr(FcWorkload) read =
        fc_trace_read(fc_settings_text(settings, "trace", NULL),
                      &(FcTraceOptions){.ranks = job ? job->rank_count : 0}, warnings, error);
    FcWorkload *workload =
        read && dp > 0 ? fc_workload_with_dp(read, dp, warnings, error) : g_steal_pointer(&read);
    if (workload && job && scales)
        fc_workload_scale_compute(workload, job->cluster->model, fc_job_gpu(job, 0)->model, warnings);
    return workload;
}

static FcWorkload *make_step(const FcSettings *settings, const FcJob *job, bool is_recorded,
                             FcWarnings *warnings, GError **error)
{
    return fc_settings_find(settings, "trace") ? read_trace(settings, job, !is_recorded, warnings, error)
                                               : fc_step_workload(settings, job, warnings, error);
}

static bool add_step(FcTenants *tenants, const FcSettings *settings, const FcJob *job, const FcOptions *options,
                     FcWarnings *warnings, GError **error)
{
    const bool is_recorded = fc_options_have(options, "recorded");
    if (!fc_settings_find(settings, "trace") && (is_recorded || !fc_settings_find(settings, "model")))
        return fc_fail(error, is_recorded ? "--recorded needs a trace; give --trace FILE"
                                          : "there is nothing to replay; give --trace FILE or --model NAME");
    FcWorkload *workload = make_step(settings, job, is_recorded, warnings, error);
    if (!workload)
        return false;
    fc_tenants_add(tenants, workload, job, NULL);
    return is_recorded || workload->rank_count <= job->rank_count ||
           fc_fail(error, "%s has %d ranks, and the job only %d; give it more nodes", workload->name,
                   workload->rank_count, job->rank_count);
}

/* The first option that describes a collective, or NULL. */
static const FcSetting *find_collective_option(const FcSettings *settings)
{
    for (const FcOption *option = fc_collective_options; option->name; option++)
        if (fc_settings_find(settings, option->name))
            return fc_settings_find(settings, option->name);
    return NULL;
}

bool fc_request_policy(const FcRequest *request, const char *remedy, FcCallPolicy *policy, GError **error)
{
    *policy = (FcCallPolicy){.search = request->search, .wants_best = request->wants_best};
    return (request->search.engine == FC_ENGINE_FLOW && request->planner->gpus_per_thread <= 1) ||
           fc_fail(error, "jobs side by side are timed by the flow engine, with one GPU a thread; %s", remedy);
}

/* It is first planned as sim would, so that what cannot run is refused in the same words. */
static bool add_collective(FcTenants *tenants, FcOptions *parsed, FcJob *job, const FcScenario *whole,
                           FcWarnings *warnings, GError **error)
{
    FcSettings *settings = parsed->settings;
    const FcSetting *stray = find_step_option(settings, NULL);
    if (stray || (stray = fc_settings_find(settings, "trace")))
        return fc_fail(error, "--%s describes a step, and --%s a collective; give each a --job of its own",
                       stray->name, find_collective_option(settings)->name);
    if (fc_settings_find(settings, "threads"))
        return fc_fail(error, "--threads holds for all jobs; move it out of the --job");
    bool has_sizes = false;
    bool chooses = false;
    for (int32_t i = 0; i < FC_LEN(settings); i++) {
        const char *name = fc_settings_at(settings, i)->name;
        has_sizes |= fc_option_gives_sizes(name);
        chooses |= g_strv_contains(fc_options_choosing_schedule, name);
    }
    if (!has_sizes)
        fc_settings_set(settings, "sizes", "1G", FC_OPTION);
    g_auto(FcRequest) request = {0};
    FcCallPolicy policy;
    if (!fc_request_read(&request, &(FcScenario){whole->spec, whole->cluster, .job = job}, FC_ALLREDUCE, parsed,
                         warnings, error) ||
        !fc_request_policy(&request, "leave --engine and -g out of the --job", &policy, error))
        return false;
    g_autofree FcOutcome *outcomes = request.wants_best ? NULL : fc_request_choose(&request, warnings, error);
    if (!outcomes && !request.wants_best)
        return false;
    fc_tenants_add(tenants,
                   fc_workload_of_collective(request.planner->collective, FC_ITEMS(request.sizes, int64_t),
                                             FC_LEN(request.sizes), job->rank_count),
                   job, chooses ? &policy : NULL);
    return true;
}

static bool parse_job(const char *text, FcOptions *parsed, GError **error)
{
    const FcSyntax syntax = {
        .name = "--job",
        .takes_collective = true,
        .takes_workload = true,
        .options = (const FcOption[]){{"hosts", 0, "HOSTLIST", ""}, {"use-nodes", 0, "N", ""}, {0}}};
    if (!fc_options_parse_text(parsed, &syntax, text, error))
        return false;
    return (!parsed->operand &&
            (fc_settings_find(parsed->settings, "hosts") || fc_settings_find(parsed->settings, "use-nodes"))) ||
           fc_fail(
               error,
               "--job \"%s\" cannot be used; write it like '--model llama3-8b --use-nodes 4', or with --hosts",
               text);
}

/* Its own hosts, or else the next nodes that no earlier job has. */
static FcJob *place_job(const FcCluster *cluster, const FcSettings *settings, bool *is_taken, GError **error)
{
    const FcSetting *hosts = fc_settings_find(settings, "hosts");
    g_autoptr(GArray) offered =
        hosts ? fc_job_named_nodes(cluster, hosts, error) : fc_job_offered_nodes(cluster, error);
    g_autoptr(GArray) nodes = FC_ARRAY_OF(int32_t);
    for (int32_t i = 0; offered && i < FC_LEN(offered); i++)
        if (!is_taken[g_array_index(offered, int32_t, i)])
            g_array_append_val(nodes, g_array_index(offered, int32_t, i));
    int32_t used = FC_LEN(nodes);
    if (!offered ||
        (hosts && nodes->len < offered->len &&
         !fc_setting_fail(hosts, error, "has a node of an earlier job; give each job its own")) ||
        (used == 0 && !fc_fail(error, "earlier jobs have all the nodes; give the cluster more")) ||
        !fc_settings_integer(settings, "use-nodes", 1, used, &used, error))
        return NULL;
    for (int32_t i = 0; i < used; i++)
        is_taken[g_array_index(nodes, int32_t, i)] = true;
    return fc_job_new_on(cluster, FC_ITEMS(nodes, int32_t), used, error);
}

static bool add_job(FcTenants *tenants, const FcScenario *scenario, const FcOptions *options,
                    FcWarnings *warnings, FcOptions *parsed, bool *is_taken, GError **error)
{
    FcJob *job = place_job(scenario->cluster, parsed->settings, is_taken, error);
    g_ptr_array_add(tenants->own_jobs, job);
    if (!job || !find_collective_option(parsed->settings))
        return job && add_step(tenants, parsed->settings, job, options, warnings, error);
    return add_collective(tenants, parsed, job, scenario, warnings, error);
}

/* `descriptions` gets each one's options. */
static bool add_jobs(FcTenants *tenants, const FcScenario *scenario, const FcOptions *options,
                     FcWarnings *warnings, GPtrArray *descriptions, GError **error)
{
    const FcSetting *stray = find_step_option(options->settings, NULL);
    if (stray || (stray = fc_settings_find(options->settings, "trace")) ||
        (stray = fc_settings_find(options->settings, "use-nodes")))
        return fc_fail(error, "--%s stands outside every --job; move it into one", stray->name);
    g_autofree bool *is_taken = FC_NEW(bool, scenario->cluster->node_count);
    for (int32_t i = 0; i < FC_LEN(options->jobs); i++) {
        g_auto(FcOptions) parsed = fc_options_new();
        if (!parse_job(options->jobs->pdata[i], &parsed, error) ||
            !add_job(tenants, scenario, options, warnings, &parsed, is_taken, error))
            return false;
        g_ptr_array_add(descriptions, g_ptr_array_ref(parsed.settings));
    }
    return true;
}

/* `context` is the originals' options. */
static FcWorkload *make_again(const void *context, int32_t original, const FcJob *job)
{
    g_autoptr(FcWarnings) repeated = fc_warnings_new();
    return make_step(((const GPtrArray *)context)->pdata[original], job, false, repeated, NULL);
}

bool fc_tenants_open(FcTenants *tenants, const FcScenario *scenario, bool is_constant, const FcOptions *options,
                     FcWarnings *warnings, GError **error)
{
    g_autoptr(GPtrArray) descriptions = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    if (options->jobs->len == 0)
        g_ptr_array_add(descriptions, g_ptr_array_ref(options->settings));
    if (options->jobs->len > 0 ? !add_jobs(tenants, scenario, options, warnings, descriptions, error)
                               : !add_step(tenants, options->settings, scenario->job, options, warnings, error))
        return false;
    return !fc_options_have(options, "fill") ||
           fc_tenants_fill(tenants, (FcWorkloadMaker){make_again, descriptions}, is_constant, error);
}
