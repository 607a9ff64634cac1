#include "study/scenario/open.h"

#include "study/scenario/inputs.h"
#include "topologies/domain_check.h"
#include "topologies/graph_fit.h"
#include "topologies/spec_conflicts.h"

static void warn_of_idle_faults(const FcScenario *scenario, bool is_filled, FcWarnings *warnings)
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
        else if (fault.node != FC_NONE && !is_used[fault.node] && !is_filled)
            fc_warn_at(warnings, fault.origin, "%s has no effect: the job does not use node %d",
                       fc_fault_names[fault.kind], fault.node);
    }
}

bool fc_scenario_build(FcScenario *scenario, FcSpec *spec, FcScenarioSetup setup, FcWarnings *warnings,
                       GError **error)
{
    scenario->spec = spec;
    for (guint i = spec->faults->len; setup.late_faults && i-- > 0;)
        if (fc_fault_time_s(((const FcXml *)spec->faults->pdata[i])->attributes) > 0)
            g_ptr_array_insert(setup.late_faults, 0, g_ptr_array_steal_index(spec->faults, i));
    scenario->cluster = fc_cluster_new(spec, FC_SHORTCUTS_ON, warnings, error);
    if (!scenario->cluster || !fc_job_take_host_counts(scenario->cluster, spec->settings, error))
        return false;
    scenario->job = fc_job_new(scenario->cluster, error);
    if (!scenario->job)
        return false;
    fc_job_warn_of_unequal_nics(scenario->job, warnings);
    warn_of_idle_faults(scenario, setup.is_filled, warnings);
    fc_graph_fit_warn(scenario->job, warnings);
    g_autofree char *mismatch = fc_job_clique_mismatch(scenario->job);
    if (mismatch)
        fc_warn(warnings,
                "%s, so traffic between the parts takes the NICs; --no-net-fallback makes that an error",
                mismatch);
    return true;
}

FcSpec *fc_operands_read(const FcOptions *options, FcSettings *settings, GError **error)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    g_ptr_array_add(paths, (gpointer)options->operand);
    g_ptr_array_extend(paths, options->companions, NULL, NULL);
    g_ptr_array_add(paths, NULL);
    return fc_spec_open((const char *const *)paths->pdata, settings, error);
}

bool fc_scenario_open(FcScenario *scenario, const FcOptions *options, FcScenarioSetup setup,
                      FcWarnings *warnings, GError **error)
{
    g_autoptr(FcSettings) settings = fc_settings_new();
    fc_settings_overlay(settings, options->settings);
    g_autoptr(FcSpec) spec = NULL;
    if (options->operand)
        spec = fc_operands_read(options, settings, error);
    else
        spec = setup.stored && *setup.stored && !fc_settings_find(settings, "node")
                   ? g_steal_pointer(setup.stored)
                   : fc_spec_new();
    if (!spec)
        return false;
    if (fc_settings_find(settings, "node") && ((const FcNodeGroup *)spec->groups->pdata[0])->system)
        fc_warn(warnings, "--node replaces the node that %s describes; --gpu would complete it",
                options->operand);
    if (!fc_spec_apply(spec, settings, error))
        return false;
    for (int32_t i = 0; i < FC_LEN(options->faults); i++)
        if (!fc_spec_add_fault(spec, options->faults->pdata[i], error))
            return false;
    fc_settings_overlay(spec->parameters, options->parameters);
    if (fc_options_have(options, "graph") && fc_settings_find(options->variables, FC_GRAPH_VARIABLE))
        return fc_fail(error, "--graph and " FC_GRAPH_VARIABLE " both give the channels; keep one");
    return fc_spec_add_variables(spec, options->variables, error) &&
           fc_declare_variable_inputs(spec->variables, error) &&
           fc_spec_resolve_conflicts(spec, warnings, error) &&
           fc_scenario_build(scenario, g_steal_pointer(&spec), setup, warnings, error);
}

void fc_scenario_clear(FcScenario *scenario)
{
    fc_job_free(scenario->job);
    fc_cluster_free(scenario->cluster);
    fc_spec_free(scenario->spec);
}
