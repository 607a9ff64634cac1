#include "study/topo/audit.h"

#include "study/scenario/parser.h"

static gint worst_first(gconstpointer one, gconstpointer other)
{
    const double a = fc_loss_share(&((const FcPricedDefect *)one)->loss);
    const double b = fc_loss_share(&((const FcPricedDefect *)other)->loss);
    return (a < b - 1e-9) - (a > b + 1e-9);
}

bool fc_list_defects(FcDefectList *list, const FcScenario *scenario, FcWarnings *warnings, GError **error)
{
    list->found = fc_cluster_audit(scenario->cluster, error);
    if (!list->found)
        return false;
    g_autofree FcLoss *losses = fc_defects_price(scenario->job, list->found, warnings);
    list->worst_first = FC_ARRAY_OF(FcPricedDefect);
    for (int32_t i = 0; i < FC_LEN(list->found); i++) {
        const FcPricedDefect priced = {list->found->pdata[i], losses[i]};
        g_array_append_val(list->worst_first, priced);
    }
    g_array_sort(list->worst_first, worst_first);
    return fc_check_not_cancelled(error);
}

void fc_defect_list_clear(FcDefectList *list)
{
    g_clear_pointer(&list->worst_first, g_array_unref);
    g_clear_pointer(&list->found, g_ptr_array_unref);
}

static bool read_design_options(FcOptions *design, const char *text, const FcOptions *options, GError **error)
{
    static const FcSyntax syntax = {.name = "--against", .takes_cluster = true};
    if (!strstr(text, "--") || g_file_test(text, G_FILE_TEST_EXISTS))
        design->operand = fc_intern_string(text);
    else if (!fc_options_parse_text(design, &syntax, text, error))
        return false;
    /* Both clusters are timed with one model. */
    const FcSetting *profile = fc_settings_find(options->settings, "profile");
    if (profile && !fc_options_have(design, "profile"))
        fc_settings_set(design->settings, profile->name, profile->value, profile->origin);
    fc_settings_overlay(design->parameters, options->parameters);
    return true;
}

/* Its warnings say that they are about the design. */
static bool open_design(FcScenario *design, const char *text, const FcOptions *options, FcWarnings *warnings,
                        GError **error)
{
    g_auto(FcOptions) design_options = fc_options_new();
    g_autoptr(FcWarnings) design_warnings = fc_warnings_new();
    if (!read_design_options(&design_options, text, options, error) ||
        !fc_scenario_open(design, &design_options, (FcScenarioSetup){0}, design_warnings, error))
        return false;
    for (int32_t i = 0; i < FC_LEN(design_warnings); i++)
        fc_warn_under(warnings, "the design", fc_warning_at(design_warnings, i));
    return true;
}

bool fc_check_against_design(FcDesignCheck *check, const FcScenario *built, const FcOptions *options,
                             FcWarnings *warnings, GError **error)
{
    check->design = fc_options_text(options, "against");
    g_auto(FcScenario) design = {0};
    if (!open_design(&design, check->design, options, warnings, error))
        return false;
    check->differences = fc_cluster_differences(built->cluster, design.cluster);
    for (int32_t i = 0; i < FC_PROBES; i++) {
        FcBandwidthPair pair = {.collective = fc_probe_collectives[i]};
        pair.built_bytes_per_s = fc_probe_busbw_bytes_per_s(built->job, pair.collective);
        pair.design_bytes_per_s = fc_probe_busbw_bytes_per_s(design.job, pair.collective);
        if (pair.built_bytes_per_s >= 0 && pair.design_bytes_per_s >= 0)
            check->bandwidths[check->bandwidth_count++] = pair;
    }
    return fc_check_not_cancelled(error);
}

void fc_design_check_clear(FcDesignCheck *check)
{
    g_clear_pointer(&check->differences, g_array_unref);
}
