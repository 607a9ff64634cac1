#include "study/failures.h"

#include "study/false_lead.h"
#include "study/verdict.h"

static bool read_outage_options(const FcSettings *settings, FcOutageOptions *options, GError **error)
{
    options->tries = 4;
    return fc_settings_integer(settings, "failures", 0, 100000, &options->random_links, error) &&
           fc_settings_integer(settings, "tries", 1, 100000, &options->tries, error) &&
           (fc_settings_find(settings, "failures") || !fc_settings_find(settings, "tries") ||
            fc_fail(error, "--tries is for --failures; add --failures 0"));
}

bool fc_failures_check_options(const FcOptions *options, GError **error)
{
    return read_outage_options(options->settings, &(FcOutageOptions){0}, error);
}

static void outage_clear(gpointer outage)
{
    g_ptr_array_unref(((FcWorstOutage *)outage)->faults);
}

/* One that stops the job is worse than any. */
static const FcProbe *worst_of(FcProbe *const *probes, int32_t count)
{
    const FcProbe *worst = probes[0];
    for (int32_t i = 1; i < count && !worst->failure; i++)
        if (probes[i]->failure || probes[i]->timing->throughput * (1 + 1e-9) < worst->timing->throughput)
            worst = probes[i];
    return worst;
}

/* A failure that speeds the job up through NCCL's choice is held against the healthy fabric with the setting
 * that gives as much. */
static bool rebase_gain(const FcStudy *study, FcDesign *design, FcWorstOutage *outage, GError **error)
{
    FcFalseLead found = {0};
    if (outage->slowdown > 0 && !fc_study_find_setting(study, design, 1 / outage->slowdown, &found, error))
        return false;
    if (!found.better)
        return true;
    const double gain =
        fc_design_point_throughput(&found.remedied) / fc_design_point_throughput(&design->point);
    outage->against_setting = found.setting;
    outage->slowdown *= gain;
    fc_study_say(study,
                 "NCCL's choice: in the row \"%s\" of failures, \"%s\" is faster only through the schedules "
                 "that NCCL chooses. That slowdown is against the sound fabric with %s, which gains %.1f%%.",
                 fc_outage_names[outage->kind], design->name, found.setting, 100 * (gain - 1));
    return true;
}

/* Each is held against the healthy fabric with the same seed, which is the first probe. */
static bool try_failures(const FcStudy *study, FcDesign *design, GError **error)
{
    FcOutageOptions options = {.draws = study->seeds};
    g_auto(FcScenario) scenario = {0};
    if (!read_outage_options(study->options->settings, &options, error) ||
        !fc_scenario_open(&scenario, &design->options, (FcScenarioSetup){.is_filled = true}, design->warnings,
                          error))
        return false;
    g_autoptr(GPtrArray) probes = fc_probes_new();
    fc_probes_add(probes, design)->has_one_seed = true;
    int32_t starts[FC_OUTAGE_KINDS + 1] = {1};
    int32_t possible[FC_OUTAGE_KINDS];
    for (FcOutageKind kind = FC_OUTAGE_LINK; kind < FC_OUTAGE_KINDS; kind++) {
        g_autoptr(GPtrArray) outages = fc_outages_of(scenario.cluster, kind, options, &possible[kind]);
        for (int32_t i = 0; i < FC_LEN(outages); i++) {
            FcProbe *probe = fc_probes_add(probes, design);
            probe->has_one_seed = true;
            g_ptr_array_extend(probe->change.faults, outages->pdata[i], fc_copy_text, NULL);
        }
        starts[kind + 1] = FC_LEN(probes);
    }
    if (!fc_study_probe(study, probes, "trying failures", error))
        return false;
    FcProbe *const *all = (FcProbe *const *)probes->pdata;
    if (all[0]->failure)
        return fc_fail(error, "%s: %s", design->name, all[0]->failure->message);
    design->outages = FC_ARRAY_OF(FcWorstOutage);
    g_array_set_clear_func(design->outages, outage_clear);
    for (FcOutageKind kind = FC_OUTAGE_LINK; kind < FC_OUTAGE_KINDS; kind++) {
        const int32_t tried = starts[kind + 1] - starts[kind];
        if (tried == 0)
            continue;
        const FcProbe *worst = worst_of(all + starts[kind], tried);
        const FcWorstOutage outage = {
            kind,
            tried,
            possible[kind],
            g_ptr_array_ref(worst->change.faults),
            worst->failure ? 0 : all[0]->timing->throughput / worst->timing->throughput,
            .stops_because = worst->failure ? fc_intern_string(worst->failure->message) : NULL};
        g_array_append_val(design->outages, outage);
        if (!rebase_gain(study, design, &FC_ITEMS(design->outages, FcWorstOutage)[design->outages->len - 1],
                         error))
            return false;
    }
    return true;
}

bool fc_study_try_failures(const FcStudy *study, GError **error)
{
    for (int32_t i = 0; fc_options_have(study->options, "failures") && i < FC_LEN(study->featured); i++)
        if (!try_failures(study, study->featured->pdata[i], error))
            return false;
    return true;
}
