#include "study/verdict.h"

#include "base/units.h"

void fc_study_say(const FcStudy *study, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(study->verdict, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

static void say_memory(const FcStudy *study)
{
    const GPtrArray *designs = study->designs;
    const FcDesign *nearest = NULL;
    int32_t misfits = 0;
    for (int32_t i = 0; i < FC_LEN(designs); i++) {
        const FcDesign *design = designs->pdata[i];
        misfits += design->lacks_memory;
        if (design->lacks_memory &&
            (!nearest || design->timing->fullest.memory_bytes < nearest->timing->fullest.memory_bytes))
            nearest = design;
    }
    if (!nearest)
        return;
    g_autofree char *gib = g_strdup_printf("%.1f GiB of %.0f", nearest->timing->fullest.memory_bytes / FC_GIB,
                                           nearest->timing->fullest.capacity_bytes / FC_GIB);
    g_autofree char *need = g_strdup_printf("\"%s\" needs %s", nearest->name, gib);
    if (misfits == FC_LEN(designs))
        fc_study_say(study,
                     "Memory: the step does not fit in GPU memory in any design, so none wins. It needs at "
                     "least %s; raise --tp, --pp or --zero, lower --micro-batch, or --recompute more.",
                     gib);
    else if (misfits == 1)
        fc_study_say(study, "Memory: %s. It does not fit in GPU memory, and cannot win.", need);
    else
        fc_study_say(study, "Memory: %d designs do not fit in GPU memory, and cannot win. Even %s.", misfits,
                     need);
}

static int32_t jobs_running(const FcDesign *design)
{
    const GArray *jobs = design->timing->jobs;
    int32_t count = jobs->len > 0 ? 0 : design->timing->copies;
    for (int32_t i = 0; i < FC_LEN(jobs); i++)
        count += FC_ITEMS(jobs, FcStepSummary)[i].copies;
    return count;
}

static void say_tenants(const FcStudy *study)
{
    const GPtrArray *designs = study->designs;
    const FcDesign *emptiest = designs->pdata[0];
    int32_t min_jobs = INT32_MAX;
    int32_t max_jobs = 0;
    int32_t min_idle = INT32_MAX;
    for (int32_t i = 0; i < FC_LEN(designs); i++) {
        const FcDesign *design = designs->pdata[i];
        const int32_t idle = design->idle_nodes;
        min_jobs = MIN(min_jobs, jobs_running(design));
        max_jobs = MAX(max_jobs, jobs_running(design));
        min_idle = MIN(min_idle, idle);
        emptiest = idle > emptiest->idle_nodes ? design : emptiest;
    }
    if (min_jobs < max_jobs)
        fc_study_say(
            study,
            "Tenants: copies fill the other nodes, so the designs run from %d to %d jobs at once, each with a "
            "whole step's work. Their throughputs are of all jobs together; --alone compares one job.",
            min_jobs, max_jobs);
    else if (max_jobs > MAX(FC_LEN(study->options->jobs), 1))
        fc_study_say(
            study,
            "Tenants: copies fill the other nodes, so %d jobs run at once. --alone leaves the copies out.",
            max_jobs);
    const int32_t idle = emptiest->idle_nodes;
    if (idle > min_idle)
        fc_study_say(study, "Idle nodes are paid for: \"%s\" has %d.", emptiest->name, idle);
    else if (idle > 0)
        fc_study_say(study, "Idle nodes are paid for: each design has %d.", idle);
}

void fc_study_say_conditions(const FcStudy *study)
{
    say_memory(study);
    say_tenants(study);
}

void fc_study_say_networks(const FcStudy *study, const FcDesign *leader)
{
    bool has_other = false;
    for (int32_t i = 0; i < FC_LEN(study->designs); i++)
        has_other |= (fc_study_design(study, i)->net == FC_NET_ROCE) != (leader->net == FC_NET_ROCE);
    if (has_other)
        fc_study_say(study, "What RoCE loses to congestion differs from site to site; calibrate on a trial "
                            "cluster before you choose between networks.");
}

void fc_study_pass_on_warnings(const FcStudy *study)
{
    const GPtrArray *featured = study->featured;
    for (int32_t i = 0; i < FC_LEN(featured); i++) {
        const FcDesign *design = featured->pdata[i];
        for (int32_t w = 0; w < FC_LEN(design->warnings); w++) {
            const FcWarning *warning = fc_warning_at(design->warnings, w);
            bool is_common = true;
            for (int32_t j = 0; j < FC_LEN(featured) && is_common; j++)
                is_common = fc_warnings_contain(((FcDesign *)featured->pdata[j])->warnings, warning->text);
            fc_warn_under(study->warnings, is_common ? NULL : design->name, warning);
        }
    }
}
