#include "cli/pricing.h"

#include <math.h>

#include "base/units.h"

const FcOption fc_pricing_options[] = {
    {"prices", 0, "FILE", "Your quote, as CSV with the columns part and price"},
    {"usd-rate", 0, "R", "The dollars that one unit of the quote's currency buys"},
    {"lengths", 0, "M,M,M",
     "Metres from node to leaf, leaf to spine, spine to core (30, or 3 in a rack; 30; 100)"},
    {0},
};

static const char *const kind_names[] = {"switch", "nic", "switch module", "node module", "fibre",
                                         "copper", "gpu"};

static bool read_lengths(const FcSetting *list, double *lengths_m, GError **error)
{
    g_auto(GStrv) words = g_strsplit(list ? list->value : "", ",", -1);
    for (int32_t i = 0; words[i]; i++)
        if (i == FC_TIER_CORES || (*words[i] && !(fc_parse_real(words[i], &lengths_m[i]) && lengths_m[i] > 0)))
            return fc_setting_fail(list, error,
                                   "cannot be used; give up to three lengths in metres, like 3,30,100");
    return true;
}

FcBillOfMaterials *fc_pricing_bill(const FcCluster *cluster, const FcInvocation *invocation, GError **error)
{
    double lengths_m[FC_TIER_CORES] = {0};
    return read_lengths(fc_settings_find(invocation->options, "lengths"), lengths_m, error)
               ? fc_bill_new(cluster, lengths_m, invocation->warnings, error)
               : NULL;
}

bool fc_pricing_apply_quote(FcBillOfMaterials *const *bills, int32_t count, const FcInvocation *invocation,
                            GError **error)
{
    const char *path = fc_settings_text(invocation->options, "prices", NULL);
    double usd_rate = 0;
    if (!fc_settings_real(invocation->options, "usd-rate", 1e-6, 1e6, &usd_rate, error))
        return false;
    return path ? fc_bills_apply_quote(bills, count, path, usd_rate, invocation->warnings, error)
                : usd_rate == 0 || fc_fail(error, "--usd-rate converts a quote; give one with --prices");
}

static GPtrArray *parts_without(const FcBillOfMaterials *bill, FcFigure figure)
{
    GPtrArray *parts = g_ptr_array_new();
    for (int32_t i = 0; i < FC_LEN(bill->items); i++) {
        const FcItem *item = &FC_ITEMS(bill->items, FcItem)[i];
        if ((figure == FC_FIGURE_PRICE ? item->each.low_usd : item->each.watts) < 0 &&
            !g_ptr_array_find(parts, item->part, NULL))
            g_ptr_array_add(parts, (gpointer)item->part);
    }
    return parts;
}

char *fc_names_of_unknown(const FcBillOfMaterials *bill, FcFigure figure)
{
    g_autoptr(GPtrArray) parts = parts_without(bill, figure);
    g_ptr_array_add(parts, NULL);
    return g_strjoinv(", ", (char **)parts->pdata);
}

char *fc_warn_of_unknown(const FcBillOfMaterials *bill, FcFigure figure, FcWarnings *warnings)
{
    char *list = fc_names_of_unknown(bill, figure);
    if (*list)
        fc_warn(warnings, "no %s is known for %s, so the total is too low; give it with --prices",
                figure == FC_FIGURE_PRICE ? "price" : "power", list);
    return list;
}

static json_t *unknown_json(const FcBillOfMaterials *bill, FcFigure figure)
{
    g_autoptr(GPtrArray) parts = parts_without(bill, figure);
    return fc_json_texts(parts);
}

static json_t *figure_json(double figure)
{
    return figure < 0 ? json_null() : json_real(figure);
}

static json_t *item_json(const FcItem *item)
{
    return json_pack("{s:s, s:o, s:s, s:I, s:o, s:o, s:o, s:o}", "kind", kind_names[item->kind], "part",
                     fc_json_text(item->part), "use", item->use, "count", (json_int_t)item->count, "usd_low",
                     figure_json(item->each.low_usd), "usd_high", figure_json(item->each.high_usd), "source",
                     item->each.low_usd < 0 ? json_null() : fc_json_text(item->each.date), "watts",
                     figure_json(item->each.watts));
}

static json_t *counts_json(const FcBillOfMaterials *bill)
{
    const FcCableRun *runs = bill->runs;
    json_t *list = json_array();
    for (FcTier rung = FC_TIER_NODES; rung < FC_TIER_CORES && runs[rung].links > 0; rung++)
        json_array_append_new(list, json_pack("{s:s, s:s, s:I, s:f}", "from", fc_tier_names[rung], "to",
                                              fc_tier_names[rung + 1], "links", (json_int_t)runs[rung].links,
                                              "length_m", runs[rung].length_m));
    json_t *switches = json_pack("{s:i, s:i, s:i}", "leaf", bill->switches.leaves, "spine",
                                 bill->switches.spines, "core", bill->switches.cores);
    json_t *cables = json_pack("{s:I, s:I}", "node", (json_int_t)runs[FC_TIER_NODES].links, "switch",
                               (json_int_t)runs[FC_TIER_LEAVES].links + runs[FC_TIER_SPINES].links);
    json_t *ports = json_pack("{s:I, s:I}", "used", (json_int_t)bill->used_ports, "spare",
                              (json_int_t)bill->ports - bill->used_ports);
    json_t *modules = json_pack("{s:I, s:I}", "switch", (json_int_t)fc_bill_count(bill, FC_ITEM_SWITCH_MODULE),
                                "node", (json_int_t)fc_bill_count(bill, FC_ITEM_NODE_MODULE));
    return json_pack("{s:o, s:o, s:o, s:o, s:o, s:I, s:I, s:I}", "switches", switches, "cables", cables, "runs",
                     list, "ports", ports, "modules", modules, "cages", (json_int_t)bill->used_cages, "fibres",
                     (json_int_t)fc_bill_count(bill, FC_ITEM_FIBRE), "nics",
                     (json_int_t)fc_bill_count(bill, FC_ITEM_NIC));
}

json_t *fc_bill_json(const FcBillOfMaterials *bill)
{
    const FcBillTotal total = fc_bill_total(bill);
    json_t *fields = counts_json(bill);
    json_t *items = json_array();
    bool is_indicative = false;
    for (int32_t i = 0; i < FC_LEN(bill->items); i++) {
        const FcItem *item = &FC_ITEMS(bill->items, FcItem)[i];
        json_array_append_new(items, item_json(item));
        is_indicative |= item->each.low_usd >= 0 && strcmp(item->each.date, "quoted") != 0;
    }
    json_object_update_new(fields, json_pack("{s:o, s:{s:f, s:f}, s:b, s:f, s:o, s:o}", "items", items,
                                             "cost_usd", "low", total.low_usd, "high", total.high_usd,
                                             "indicative", is_indicative, "power_kw", total.watts / 1e3,
                                             "unpriced", unknown_json(bill, FC_FIGURE_PRICE), "unknown_power",
                                             unknown_json(bill, FC_FIGURE_POWER)));
    return fields;
}

static const FcColumn item_columns[] = {
    {"kind", "", "kind", true},
    {"part", "", "part", true},
    {"for", "", "use", true},
    {"count", "", "count", false},
    {"each from", "(USD)", "usd_low", false},
    {"to", "(USD)", "usd_high", false},
    {"price of", "", "source", true},
    {"each", "(W)", "watts", false},
};

FcTable *fc_item_table_new(void)
{
    return fc_table_new(item_columns, FC_COUNT(item_columns));
}

static void add_figure(FcTable *table, double figure, const char *unknown)
{
    if (figure < 0)
        fc_table_add(table, "%s", unknown);
    else
        fc_table_add(table, "%.10g", round(figure * 100) / 100);
}

void fc_item_table_add(FcTable *table, const FcBillOfMaterials *bill, const char *unknown)
{
    for (int32_t i = 0; i < FC_LEN(bill->items); i++) {
        const FcItem *item = &FC_ITEMS(bill->items, FcItem)[i];
        fc_table_add(table, "%s", kind_names[item->kind]);
        fc_table_add(table, "%s", item->part);
        fc_table_add(table, "%s", item->use);
        fc_table_add(table, "%" PRId64, item->count);
        add_figure(table, item->each.low_usd, unknown);
        add_figure(table, item->each.high_usd, unknown);
        fc_table_add(table, "%s", item->each.low_usd >= 0 ? item->each.date : "none");
        add_figure(table, item->each.watts, unknown);
    }
}
