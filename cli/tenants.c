#include "cli/tenants.h"

#include "traces/llm/step.h"
#include "traces/reader.h"
#include "traces/scale.h"

/* The first option that describes a workload, other than `allowed`; or NULL. */
static const FcSetting *find_step_option(const FcSettings *options, const char *allowed)
{
    for (const FcSpecOption *option = fc_step_options; option->name; option++)
        if (g_strcmp0(option->name, allowed) != 0 && fc_settings_find(options, option->name))
            return fc_settings_find(options, option->name);
    return NULL;
}

/* `scales` says whether compute is moved to the job's GPU. */
static FcWorkload *read_trace(const FcSettings *options, const FcJob *job, bool scales, FcWarnings *warnings,
                              GError **error)
{
    const FcSetting *stray = find_step_option(options, "dp");
    int32_t dp = 0;
    if ((stray &&
         !fc_fail(error, "--%s describes a model's step, and --trace has its own; keep one", stray->name)) ||
        !fc_settings_integer(options, "dp", 1, FC_MOST_GPUS, &dp, error))
        return NULL;
    g_autoptr(FcWorkload) read =
        fc_trace_read(fc_settings_text(options, "trace", NULL),
                      &(FcTraceOptions){.ranks = job ? job->rank_count : 0}, warnings, error);
    FcWorkload *workload =
        read && dp > 0 ? fc_workload_with_dp(read, dp, warnings, error) : g_steal_pointer(&read);
    if (workload && job && scales)
        fc_workload_scale_compute(workload, job->cluster->model, fc_job_gpu(job, 0)->model, warnings);
    return workload;
}

static bool add_workload(FcTenants *tenants, const FcSettings *options, const FcJob *job,
                         const FcInvocation *invocation, GError **error)
{
    const bool is_recorded = fc_settings_find(invocation->options, "recorded");
    const bool has_trace = fc_settings_find(options, "trace");
    if (!has_trace && (is_recorded || !fc_settings_find(options, "model")))
        return fc_fail(error, is_recorded ? "--recorded needs a trace; give --trace FILE"
                                          : "there is nothing to replay; give --trace FILE or --model NAME");
    FcWorkload *workload = has_trace ? read_trace(options, job, !is_recorded, invocation->warnings, error)
                                     : fc_step_workload(options, job, invocation->warnings, error);
    if (!workload)
        return false;
    g_ptr_array_add(tenants->workloads, workload);
    if (!is_recorded && workload->rank_count < job->rank_count)
        fc_warn(invocation->warnings, "%s has %d ranks, and takes the first of the job's %d", workload->name,
                workload->rank_count, job->rank_count);
    return is_recorded || workload->rank_count <= job->rank_count ||
           fc_fail(error, "%s has %d ranks, and the job only %d; give it more nodes", workload->name,
                   workload->rank_count, job->rank_count);
}

static bool parse_job(const char *text, FcInvocation *parsed, GError **error)
{
    const FcCommand shape = {
        .name = "--job",
        .takes_workload = true,
        .options = (const FcOption[]){{"hosts", 0, "HOSTLIST", ""}, {"use-nodes", 0, "N", ""}, {0}}};
    if (!fc_invocation_parse(parsed, shape, text, error))
        return false;
    return (!parsed->operand &&
            (fc_settings_find(parsed->options, "hosts") || fc_settings_find(parsed->options, "use-nodes"))) ||
           fc_fail(
               error,
               "--job \"%s\" cannot be used; write it like '--model llama3-8b --use-nodes 4', or with --hosts",
               text);
}

/* Its own hosts, or else the next nodes that no earlier job has. */
static FcJob *place_job(const FcCluster *cluster, const FcSettings *options, bool *is_taken, GError **error)
{
    const FcSetting *hosts = fc_settings_find(options, "hosts");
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
        !fc_settings_integer(options, "use-nodes", 1, used, &used, error))
        return NULL;
    for (int32_t i = 0; i < used; i++)
        is_taken[g_array_index(nodes, int32_t, i)] = true;
    return fc_job_new_on(cluster, FC_ITEMS(nodes, int32_t), used, error);
}

bool fc_tenants_open(FcTenants *tenants, const FcSite *site, FcInvocation *invocation, GError **error)
{
    const GPtrArray *texts = invocation->jobs;
    *tenants = (FcTenants){g_ptr_array_new_with_free_func((GDestroyNotify)fc_workload_free),
                           g_ptr_array_new_with_free_func(texts->len > 0 ? (GDestroyNotify)fc_job_free : NULL)};
    if (texts->len == 0) {
        g_ptr_array_add(tenants->jobs, site->job);
        return add_workload(tenants, invocation->options, site->job, invocation, error);
    }
    const FcSetting *stray = find_step_option(invocation->options, NULL);
    if (stray || (stray = fc_settings_find(invocation->options, "trace")) ||
        (stray = fc_settings_find(invocation->options, "use-nodes")))
        return fc_fail(error, "--%s stands outside every --job; move it into one", stray->name);
    g_autofree bool *is_taken = FC_NEW(bool, site->cluster->node_count);
    for (int32_t i = 0; i < FC_LEN(texts); i++) {
        g_auto(FcInvocation) parsed = fc_invocation_new();
        FcJob *job = parse_job(texts->pdata[i], &parsed, error)
                         ? place_job(site->cluster, parsed.options, is_taken, error)
                         : NULL;
        g_ptr_array_add(tenants->jobs, job);
        if (!job || !add_workload(tenants, parsed.options, job, invocation, error))
            return false;
    }
    return true;
}

void fc_tenants_clear(FcTenants *tenants)
{
    g_clear_pointer(&tenants->workloads, g_ptr_array_unref);
    g_clear_pointer(&tenants->jobs, g_ptr_array_unref);
}
