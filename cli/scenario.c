#include "cli/scenario.h"

#include "cli/outputs.h"
#include "topologies/domain_check.h"
#include "topologies/graph_fit.h"
#include "topologies/spec_conflicts.h"
#include "topologies/spec_open.h"
#include "topologies/spec_options.h"

static void warn_of_idle_faults(const FcScenario *scenario, FcWarnings *warnings)
{
    g_autofree bool *is_used = FC_NEW(bool, scenario->cluster->node_count);
    for (int32_t rank = 0; rank < scenario->job->rank_count; rank++)
        is_used[scenario->job->ranks[rank].node] = true;
    for (int32_t i = 0; i < FC_LEN(scenario->spec->faults); i++) {
        const FcXml *element = scenario->spec->faults->pdata[i];
        FcFault fault;
        if (!fc_fault_read(element->attributes, element->origin, &fault, NULL))
            continue;
        if (scenario->job->island_count == 1 && fc_fault_is_on_network(&fault))
            fc_warn_at(warnings, fault.origin, "%s has no effect: the job does not use the network",
                       fc_fault_names[fault.kind]);
        else if (fault.node != FC_NONE && !is_used[fault.node] && !scenario->is_filled)
            fc_warn_at(warnings, fault.origin, "%s has no effect: the job does not use node %d",
                       fc_fault_names[fault.kind], fault.node);
    }
}

bool fc_scenario_build(FcScenario *scenario, FcSpec *spec, FcWarnings *warnings, GError **error)
{
    scenario->spec = spec;
    for (guint i = spec->faults->len; scenario->late_faults && i-- > 0;)
        if (fc_fault_time_s(((const FcXml *)spec->faults->pdata[i])->attributes) > 0)
            g_ptr_array_insert(scenario->late_faults, 0, g_ptr_array_steal_index(spec->faults, i));
    scenario->cluster = fc_cluster_new(spec, FC_SHORTCUTS_ON, warnings, error);
    if (!scenario->cluster || !fc_job_take_host_counts(scenario->cluster, spec->settings, error))
        return false;
    scenario->job = fc_job_new(scenario->cluster, error);
    if (!scenario->job)
        return false;
    fc_job_warn_of_unequal_nics(scenario->job, warnings);
    warn_of_idle_faults(scenario, warnings);
    fc_graph_fit_warn(scenario->job, warnings);
    g_autofree char *mismatch = fc_job_clique_mismatch(scenario->job);
    if (mismatch)
        fc_warn(warnings,
                "%s, so traffic between the parts takes the NICs; --no-net-fallback makes that an error",
                mismatch);
    return true;
}

FcSpec *fc_scenario_read(const FcInvocation *invocation, FcSettings *options, GError **error)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    g_ptr_array_add(paths, (gpointer)invocation->operand);
    g_ptr_array_extend(paths, invocation->companions, NULL, NULL);
    g_ptr_array_add(paths, NULL);
    return fc_spec_open((const char *const *)paths->pdata, options, error);
}

bool fc_scenario_open(FcScenario *scenario, FcInvocation *invocation, FcSpec **stored, GError **error)
{
    g_autoptr(FcSettings) options = fc_settings_new();
    fc_settings_overlay(options, invocation->options);
    g_autoptr(FcSpec) spec = NULL;
    if (invocation->operand)
        spec = fc_scenario_read(invocation, options, error);
    else
        spec =
            stored && *stored && !fc_settings_find(options, "node") ? g_steal_pointer(stored) : fc_spec_new();
    if (!spec)
        return false;
    if (fc_settings_find(options, "node") && ((const FcNodeGroup *)spec->groups->pdata[0])->system)
        fc_warn(invocation->warnings, "--node replaces the node that %s describes; --gpu would complete it",
                invocation->operand);
    if (!fc_spec_apply(spec, options, error))
        return false;
    for (int32_t i = 0; i < FC_LEN(invocation->faults); i++)
        if (!fc_spec_add_fault(spec, invocation->faults->pdata[i], error))
            return false;
    fc_settings_overlay(spec->parameters, invocation->parameters);
    if (fc_settings_find(invocation->options, "graph") &&
        fc_settings_find(invocation->variables, FC_GRAPH_VARIABLE))
        return fc_fail(error, "--graph and " FC_GRAPH_VARIABLE " both give the channels; keep one");
    return fc_spec_add_variables(spec, invocation->variables, error) &&
           fc_declare_variable_inputs(spec->variables, error) &&
           fc_spec_resolve_conflicts(spec, invocation->warnings, error) &&
           fc_scenario_build(scenario, g_steal_pointer(&spec), invocation->warnings, error);
}

void fc_scenario_clear(FcScenario *scenario)
{
    fc_job_free(scenario->job);
    fc_cluster_free(scenario->cluster);
    fc_spec_free(scenario->spec);
    g_clear_pointer(&scenario->late_faults, g_ptr_array_unref);
}

char *fc_scenario_describe(const FcScenario *scenario)
{
    const FcJob *job = scenario->job;
    const FcCluster *cluster = scenario->cluster;
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%d rank%s on %d node%s", job->rank_count, job->rank_count == 1 ? "" : "s",
                    job->node_count, job->node_count == 1 ? "" : "s");
    if (scenario->spec->name)
        g_string_append_printf(text, " of %s", scenario->spec->name);
    g_string_append_printf(text, " (%s", fc_job_gpu(job, 0)->model->name);
    if (job->island_count > 1 && cluster->fabric)
        g_string_append_printf(text, ", %s, %s routing%s", fc_net_names[cluster->net],
                               fc_routing_names[cluster->fabric->design.routing],
                               cluster->has_sharp ? ", SHARP" : "");
    if (scenario->spec->faults->len > 0)
        g_string_append_printf(text, ", %d fault%s", FC_LEN(scenario->spec->faults),
                               scenario->spec->faults->len == 1 ? "" : "s");
    g_string_append_c(text, ')');
    return g_string_free(text, FALSE);
}
