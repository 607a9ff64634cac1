#include "cli/scenario.h"

#include "cli/outputs.h"
#include "topologies/spec_conflicts.h"
#include "topologies/spec_open.h"
#include "topologies/spec_options.h"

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
