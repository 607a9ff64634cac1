#include "study/pricing.h"

#include "base/units.h"

static bool read_lengths(const FcSetting *list, double *lengths_m, GError **error)
{
    g_auto(GStrv) words = g_strsplit(list ? list->value : "", ",", -1);
    for (int32_t i = 0; words[i]; i++)
        if (i == FC_TIER_CORES || (*words[i] && !(fc_parse_real(words[i], &lengths_m[i]) && lengths_m[i] > 0)))
            return fc_setting_fail(list, error,
                                   "cannot be used; give up to three lengths in metres, like 3,30,100");
    return true;
}

FcBillOfMaterials *fc_pricing_bill(const FcCluster *cluster, const FcOptions *options, FcWarnings *warnings,
                                   GError **error)
{
    double lengths_m[FC_TIER_CORES] = {0};
    return read_lengths(fc_settings_find(options->settings, "lengths"), lengths_m, error)
               ? fc_bill_new(cluster, lengths_m, warnings, error)
               : NULL;
}

bool fc_pricing_apply_quote(FcBillOfMaterials *const *bills, int32_t count, const FcOptions *options,
                            FcWarnings *warnings, GError **error)
{
    const char *path = fc_options_text(options, "prices");
    double usd_rate = 0;
    if (!fc_settings_real(options->settings, "usd-rate", 1e-6, 1e6, &usd_rate, error))
        return false;
    return path ? fc_bills_apply_quote(bills, count, path, usd_rate, warnings, error)
                : usd_rate == 0 || fc_fail(error, "--usd-rate converts a quote; give one with --prices");
}

bool fc_bill_is_indicative(const FcBillOfMaterials *bill)
{
    bool is_indicative = false;
    for (int32_t i = 0; i < FC_LEN(bill->items); i++) {
        const FcItem *item = &FC_ITEMS(bill->items, FcItem)[i];
        is_indicative |= item->each.low_usd >= 0 && strcmp(item->each.date, "quoted") != 0;
    }
    return is_indicative;
}

void fc_bill_list_unknown(const FcBillOfMaterials *bill, FcFigure figure, GPtrArray *parts)
{
    for (int32_t i = 0; i < FC_LEN(bill->items); i++) {
        const FcItem *item = &FC_ITEMS(bill->items, FcItem)[i];
        if ((figure == FC_FIGURE_PRICE ? item->each.low_usd : item->each.watts) < 0 &&
            !g_ptr_array_find(parts, item->part, NULL))
            g_ptr_array_add(parts, (gpointer)item->part);
    }
}

char *fc_join_parts(const GPtrArray *parts)
{
    GString *names = g_string_new(NULL);
    for (int32_t i = 0; i < FC_LEN(parts); i++)
        g_string_append_printf(names, "%s%s", i ? ", " : "", (const char *)parts->pdata[i]);
    return g_string_free(names, FALSE);
}

char *fc_names_of_unknown(const FcBillOfMaterials *bill, FcFigure figure)
{
    g_autoptr(GPtrArray) parts = g_ptr_array_new();
    fc_bill_list_unknown(bill, figure, parts);
    return fc_join_parts(parts);
}
