#include "planner/epochs.h"

#include <math.h>

static FcSpec *spec_at(const FcSpec *first, const GPtrArray *late_faults, double at_s)
{
    FcSpec *spec = fc_spec_copy(first);
    for (int32_t i = 0; i < FC_LEN(late_faults); i++) {
        const FcXml *late = late_faults->pdata[i];
        if (fc_fault_time_s(late->attributes) > at_s)
            continue;
        FcXml *fault = fc_xml_new(late->name, late->origin);
        fc_settings_overlay(fault->attributes, late->attributes);
        fc_settings_remove(fault->attributes, "at");
        g_ptr_array_add(spec->faults, fault);
    }
    return spec;
}

static FcJob *same_job_on(const FcCluster *cluster, const FcJob *job, GError **error)
{
    g_autoptr(GArray) nodes = fc_job_nodes(job);
    return fc_job_new_on(cluster, FC_ITEMS(nodes, int32_t), FC_LEN(nodes), error);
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
    *epochs = (FcClusterEpochs){
        FC_ARRAY_OF(FcClusterEpoch), g_ptr_array_new_with_free_func((GDestroyNotify)fc_spec_free),
        g_ptr_array_new_with_free_func((GDestroyNotify)fc_cluster_free),
        g_ptr_array_new_with_free_func((GDestroyNotify)fc_job_free), g_ptr_array_new_with_free_func(g_free)};
    FcClusterEpoch epoch = {0, jobs, jobs};
    g_array_append_val(epochs->epochs, epoch);
    while (isfinite(epoch.at_s = next_time_s(late_faults, epoch.at_s))) {
        g_autoptr(FcWarnings) repeated = fc_warnings_new();
        FcSpec *spec = spec_at(jobs[0]->cluster->spec, late_faults, epoch.at_s);
        FcCluster *cluster = fc_cluster_new(spec, FC_SHORTCUTS_ON, repeated, error);
        FcJob **later = FC_NEW(FcJob *, job_count);
        g_ptr_array_add(epochs->specs, spec);
        g_ptr_array_add(epochs->clusters, cluster);
        g_ptr_array_add(epochs->lists, later);
        for (int32_t i = 0; i < job_count; i++) {
            later[i] = cluster ? same_job_on(cluster, jobs[i], error) : NULL;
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
    g_clear_pointer(&epochs->clusters, g_ptr_array_unref);
    g_clear_pointer(&epochs->specs, g_ptr_array_unref);
    g_clear_pointer(&epochs->lists, g_ptr_array_unref);
}
