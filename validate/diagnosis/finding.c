#include "validate/diagnosis/finding.h"

#include "base/names.h"
#include "base/units.h"

static void finding_free(gpointer data)
{
    FcFinding *finding = data;
    g_free(finding->where);
    g_string_free(finding->evidence, TRUE);
    g_free(finding->remedy);
    g_free(finding->cost);
    g_free(finding->change);
    g_free(finding->next_test);
    g_free(finding);
}

GPtrArray *fc_findings_new(void)
{
    return g_ptr_array_new_with_free_func(finding_free);
}

FcFinding *fc_findings_add(GPtrArray *findings, const char *cause, char *where, const char *format, ...)
{
    const int32_t kind = fc_names_find(fc_fault_names, cause);
    FcFinding *finding = g_new(FcFinding, 1);
    *finding = (FcFinding){.cause = cause,
                           .evidence = g_string_new(NULL),
                           .remedy = g_strdup(kind >= 0 ? fc_fault_remedy((FcFaultKind)kind) : ""),
                           .cost = g_strdup("not known")};
    finding->where = where;
    va_list arguments;
    va_start(arguments, format);
    g_string_vprintf(finding->evidence, format, arguments);
    va_end(arguments);
    g_ptr_array_add(findings, finding);
    return finding;
}

FcFinding *fc_findings_find(const GPtrArray *findings, const char *cause)
{
    for (int32_t i = 0; i < FC_LEN(findings); i++)
        if (strcmp(((const FcFinding *)findings->pdata[i])->cause, cause) == 0)
            return findings->pdata[i];
    return NULL;
}

static gint likeliest_first(gconstpointer one, gconstpointer other)
{
    const FcFinding *a = *(const FcFinding *const *)one;
    const FcFinding *b = *(const FcFinding *const *)other;
    if (a->certainty != b->certainty || a->certainty != FC_SHOWN)
        return (gint)a->certainty - (gint)b->certainty;
    return (fc_finding_lost_share(a) < fc_finding_lost_share(b)) -
           (fc_finding_lost_share(a) > fc_finding_lost_share(b));
}

void fc_findings_sort(GPtrArray *findings)
{
    g_ptr_array_sort(findings, likeliest_first);
}

void fc_finding_set(char **text, const char *format, ...)
{
    g_autofree char *earlier = *text;
    va_list arguments;
    va_start(arguments, format);
    *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
}

double fc_finding_lost_share(const FcFinding *finding)
{
    return finding->healthy_bytes_per_s > 0
               ? MAX(0, 1 - finding->busbw_bytes_per_s / finding->healthy_bytes_per_s)
               : finding->stops_the_job;
}

void fc_finding_set_cost(FcFinding *finding, double busbw_bytes_per_s, double healthy_bytes_per_s,
                         const char *what)
{
    finding->busbw_bytes_per_s = busbw_bytes_per_s;
    finding->healthy_bytes_per_s = healthy_bytes_per_s;
    fc_finding_set(&finding->cost, "%.0f%%: %s gives %s GB/s in place of %s",
                   100 * fc_finding_lost_share(finding), what, fc_format_gbs(busbw_bytes_per_s).text,
                   fc_format_gbs(healthy_bytes_per_s).text);
}

void fc_finding_price(FcFinding *finding, const FcYardstick *yardstick, const char *change,
                      const char *variable)
{
    g_auto(FcScenario) sound = {0};
    fc_finding_set(&finding->change, "%s", change);
    if (!fc_scenario_derive(&sound, yardstick->job->cluster->spec, &(FcChange){.unset = FC_NAMES(variable)},
                            NULL, NULL) ||
        sound.job->rank_count < 2)
        return;
    const FcJob *job = sound.job;
    for (int32_t i = 0; i < FC_PROBES; i++) {
        const FcBenchmark probe = {fc_probe_collectives[i], job->node_count, 0, 1, FC_PROBE_BYTES, NULL};
        double with = 0;
        double without = 0;
        if (!fc_benchmark_busbw(&probe, job, "", true, &without, NULL) ||
            !fc_benchmark_busbw(&probe, job, change, true, &with, NULL) ||
            (finding->healthy_bytes_per_s > 0 && 1 - with / without <= fc_finding_lost_share(finding) + 1e-9))
            continue;
        g_autofree char *what =
            g_strdup_printf("%s of %s on %d %s node%s%s", fc_collective_names[probe.collective],
                            fc_format_bytes(probe.bytes).text, job->node_count, fc_job_gpu(job, 0)->model->name,
                            job->node_count == 1 ? "" : "s", yardstick->is_assumed ? " (assumed)" : "");
        fc_finding_set_cost(finding, with, without, what);
    }
}
