#include "planner/epochs.h"

#include <math.h>

#include "topologies/scenario.h"

/* The faults (FcXml) that have struck by `at_s`, as faults that are there from the start. */
static GPtrArray *faults_at(const GPtrArray *late_faults, double at_s)
{
    GPtrArray *faults = g_ptr_array_new_with_free_func((GDestroyNotify)fc_xml_unref);
    for (int32_t i = 0; i < FC_LEN(late_faults); i++) {
        const FcXml *late = late_faults->pdata[i];
        if (fc_fault_time_s(late->attributes) > at_s)
            continue;
        FcXml *fault = fc_xml_new(late->name, late->origin);
        fc_settings_overlay(fault->attributes, late->attributes);
        fc_settings_remove(fault->attributes, "at");
        g_ptr_array_add(faults, fault);
    }
    return faults;
}

static double next_time_s(const GPtrArray *late_faults, double after_s)
{
    double next_s = INFINITY;
    for (int32_t i = 0; i < FC_LEN(late_faults); i++) {
        const double at_s = fc_fault_time_s(((const FcXml *)late_faults->pdata[i])->attributes);
        next_s = at_s > after_s ? MIN(next_s, at_s) : next_s;
    }
    return next_s;
}

bool fc_epochs_build(FcClusterEpochs *epochs, const FcJob *const *jobs, int32_t job_count,
                     const GPtrArray *late_faults, bool replans, GError **error)
{
    *epochs = (FcClusterEpochs){FC_ARRAY_OF(FcClusterEpoch), FC_ARRAY_OF(FcScenario),
                                g_ptr_array_new_with_free_func((GDestroyNotify)fc_job_free),
                                g_ptr_array_new_with_free_func(g_free)};
    g_array_set_clear_func(epochs->scenarios, (GDestroyNotify)fc_scenario_clear);
    FcClusterEpoch epoch = {0, jobs, jobs};
    g_array_append_val(epochs->epochs, epoch);
    while (isfinite(epoch.at_s = next_time_s(late_faults, epoch.at_s))) {
        g_autoptr(GPtrArray) faults = faults_at(late_faults, epoch.at_s);
        FcScenario scenario;
        const bool is_built = fc_scenario_derive(&scenario, jobs[0]->cluster->spec,
                                                 &(FcChange){.faults = faults, .omits_job = true}, NULL, error);
        g_array_append_val(epochs->scenarios, scenario);
        if (!is_built)
            return false;
        FcJob **later = FC_NEW(FcJob *, job_count);
        g_ptr_array_add(epochs->lists, later);
        for (int32_t i = 0; i < job_count; i++) {
            later[i] = fc_job_new_of(scenario.cluster, jobs[i]->ranks, jobs[i]->rank_count, error);
            if (!later[i])
                return false;
            g_ptr_array_add(epochs->jobs, later[i]);
        }
        epoch.jobs = (const FcJob *const *)later;
        epoch.planned_on = replans ? epoch.jobs : jobs;
        g_array_append_val(epochs->epochs, epoch);
    }
    return true;
}

void fc_epochs_clear(FcClusterEpochs *epochs)
{
    g_clear_pointer(&epochs->epochs, g_array_unref);
    g_clear_pointer(&epochs->jobs, g_ptr_array_unref);
    g_clear_pointer(&epochs->scenarios, g_array_unref);
    g_clear_pointer(&epochs->lists, g_ptr_array_unref);
}
