#include "base/file.h"
#include "base/units.h"
#include "cli/site.h"
#include "cli/table.h"
#include "planner/bill.h"

static const char *const kind_names[] = {"switch", "nic", "switch module", "node module", "fibre", "copper"};
static const char *const rung_names[] = {"node", "leaf", "spine", "core"};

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

static const FcColumn cable_columns[] = {
    {"", "", "from", true},  {"", "", "from_port", false}, {"", "", "to", true},   {"", "", "to_port", false},
    {"", "", "gbps", false}, {"", "", "length_m", false},  {"", "", "part", true},
};

typedef struct {
    const FcCluster *cluster;
    const FcBill *bill;
    FcTable *table;
} CableList;

static bool read_lengths(const FcSetting *list, double *lengths_m, GError **error)
{
    g_auto(GStrv) words = g_strsplit(list ? list->value : "", ",", -1);
    for (int32_t i = 0; words[i]; i++)
        if (i == FC_RUNG_CORES || (*words[i] && !(fc_parse_real(words[i], &lengths_m[i]) && lengths_m[i] > 0)))
            return fc_setting_fail(list, error,
                                   "cannot be used; give up to three lengths in metres, like 3,30,100");
    return true;
}

static void list_cable(const FcCable *cable, void *data)
{
    const CableList *list = data;
    const FcFabric *fabric = list->cluster->fabric;
    double rate = fabric->cable_bytes_per_s;
    if (cable->rung == FC_RUNG_NODES) {
        const FcNodeType *type = fc_cluster_type(list->cluster, cable->lower.owner);
        g_autofree char *name = fc_cluster_node_name(list->cluster, cable->lower.owner);
        fc_table_add(list->table, "%s", name);
        rate = fc_type_nic(type, cable->lower.port / fabric->design.planes)->rate_bytes_per_s /
               fabric->design.planes;
    } else {
        fc_table_add(list->table, "%s %d", rung_names[cable->rung], cable->lower.owner);
    }
    fc_table_add(list->table, "%d", cable->lower.port);
    fc_table_add(list->table, "%s %d", rung_names[cable->rung + 1], cable->upper.owner);
    fc_table_add(list->table, "%d", cable->upper.port);
    fc_table_add(list->table, "%g", rate / FC_GBPS);
    fc_table_add(list->table, "%g", list->bill->runs[cable->rung].length_m);
    fc_table_add(list->table, "%s", list->bill->runs[cable->rung].part);
}

static bool write_cables(const FcCluster *cluster, const FcBill *bill, const char *path, GError **error)
{
    g_autoptr(FcTable) table = fc_table_new(cable_columns, FC_COUNT(cable_columns));
    fc_cluster_visit_cables(cluster, list_cable, &(CableList){cluster, bill, table});
    g_auto(FcInvocation) sheet = fc_invocation_new();
    sheet.format = FC_FORMAT_CSV;
    fc_table_print(table, &sheet);
    return fc_file_write(path, sheet.text->str, error);
}

/* A sheet leaves the cell empty, to be filled in. */
static json_t *add_figure(FcTable *table, const FcInvocation *invocation, double figure)
{
    if (figure < 0)
        fc_table_add(table, "%s", invocation->format == FC_FORMAT_CSV ? "" : "?");
    else
        fc_table_add(table, "%.10g", (double)(int64_t)(figure * 100 + 0.5) / 100);
    return figure < 0 ? json_null() : json_real(figure);
}

static void report_items(FcInvocation *invocation, const FcBill *bill)
{
    g_autoptr(FcTable) table = fc_table_new(item_columns, FC_COUNT(item_columns));
    json_t *items = json_array();
    for (int32_t i = 0; i < FC_LEN(bill->items); i++) {
        const FcItem *item = &FC_ITEMS(bill->items, FcItem)[i];
        const bool is_priced = item->each.low_usd >= 0;
        fc_table_add(table, "%s", kind_names[item->kind]);
        fc_table_add(table, "%s", item->part);
        fc_table_add(table, "%s", item->use);
        fc_table_add(table, "%" PRId64, item->count);
        json_t *low = add_figure(table, invocation, item->each.low_usd);
        json_t *high = add_figure(table, invocation, item->each.high_usd);
        fc_table_add(table, "%s", is_priced ? item->each.date : "none");
        json_t *watts = add_figure(table, invocation, item->each.watts);
        json_array_append_new(
            items, json_pack("{s:s, s:o, s:s, s:I, s:o, s:o, s:o, s:o}", "kind", kind_names[item->kind], "part",
                             fc_json_text(item->part), "use", item->use, "count", (json_int_t)item->count,
                             "usd_low", low, "usd_high", high, "source",
                             is_priced ? fc_json_text(item->each.date) : json_null(), "watts", watts));
    }
    json_object_set_new(invocation->json, "items", items);
    fc_table_print(table, invocation);
}

static void report_counts(FcInvocation *invocation, const FcCluster *cluster, const FcBill *bill)
{
    const json_int_t node_links = bill->runs[FC_RUNG_NODES].links;
    const json_int_t switch_links = bill->runs[FC_RUNG_LEAVES].links + bill->runs[FC_RUNG_SPINES].links;
    const json_int_t switch_modules = fc_bill_count(bill, FC_ITEM_SWITCH_MODULE);
    const json_int_t node_modules = fc_bill_count(bill, FC_ITEM_NODE_MODULE);
    const json_int_t fibres = fc_bill_count(bill, FC_ITEM_FIBRE);
    json_t *runs = json_array();
    fc_print_line(invocation, "Cluster   %s%s%d nodes, %d GPUs", cluster->spec->name ? cluster->spec->name : "",
                  cluster->spec->name ? ": " : "", cluster->node_count, cluster->gpu_count);
    fc_print_line(invocation,
                  "Switches  %d leaf, %d spine, %d core; %" PRId64 " of %" PRId64 " ports used, in %" PRId64
                  " cages",
                  bill->switches.leaves, bill->switches.spines, bill->switches.cores, bill->used_ports,
                  bill->ports, bill->used_cages);
    for (FcRung rung = FC_RUNG_NODES; rung < FC_RUNG_CORES && bill->runs[rung].links > 0; rung++) {
        const FcCableRun *run = &bill->runs[rung];
        fc_print_line(invocation, "%-9s %" PRId64 " from %s to %s, up to %g m",
                      rung == FC_RUNG_NODES ? "Links" : "", run->links, rung_names[rung], rung_names[rung + 1],
                      run->length_m);
        json_array_append_new(runs, json_pack("{s:s, s:s, s:I, s:f}", "from", rung_names[rung], "to",
                                              rung_names[rung + 1], "links", (json_int_t)run->links, "length_m",
                                              run->length_m));
    }
    fc_print_line(invocation, "Optics    %lld modules in switches, %lld in nodes, %lld fibres", switch_modules,
                  node_modules, fibres);
    json_object_update_new(
        invocation->json,
        json_pack("{s:{s:i, s:i, s:i}, s:{s:I, s:I}, s:o, s:I, s:{s:I, s:I}, s:I, s:{s:I, s:I}, s:I}",
                  "switches", "leaf", bill->switches.leaves, "spine", bill->switches.spines, "core",
                  bill->switches.cores, "cables", "node", node_links, "switch", switch_links, "runs", runs,
                  "nics", (json_int_t)fc_bill_count(bill, FC_ITEM_NIC), "ports", "used",
                  (json_int_t)bill->used_ports, "spare", (json_int_t)(bill->ports - bill->used_ports), "cages",
                  (json_int_t)bill->used_cages, "modules", "switch", switch_modules, "node", node_modules,
                  "fibres", fibres));
}

/* Names the parts that a total leaves out, and returns them as text for its line. */
static char *report_unknown(FcInvocation *invocation, const FcBill *bill, bool is_price)
{
    g_autoptr(GPtrArray) parts = g_ptr_array_new();
    json_t *names = json_array();
    for (int32_t i = 0; i < FC_LEN(bill->items); i++) {
        const FcItem *item = &FC_ITEMS(bill->items, FcItem)[i];
        if ((is_price ? item->each.low_usd : item->each.watts) >= 0 ||
            g_ptr_array_find(parts, item->part, NULL))
            continue;
        g_ptr_array_add(parts, (gpointer)item->part);
        json_array_append_new(names, fc_json_text(item->part));
    }
    json_object_set_new(invocation->json, is_price ? "unpriced" : "unknown_power", names);
    if (parts->len == 0)
        return g_strdup("");
    g_ptr_array_add(parts, NULL);
    g_autofree char *list = g_strjoinv(", ", (char **)parts->pdata);
    fc_warn(invocation->warnings, "no %s is known for %s, so the total is too low; give it with --prices",
            is_price ? "price" : "power", list);
    return g_strdup_printf(", plus %s", list);
}

static void report_totals(FcInvocation *invocation, const FcCluster *cluster, const FcBill *bill)
{
    const FcBillTotal total = fc_bill_total(bill);
    g_autofree char *unpriced = report_unknown(invocation, bill, true);
    g_autofree char *unpowered = report_unknown(invocation, bill, false);
    bool is_indicative = false;
    for (int32_t i = 0; i < FC_LEN(bill->items); i++) {
        const FcCost *each = &FC_ITEMS(bill->items, FcItem)[i].each;
        is_indicative |= each->low_usd >= 0 && strcmp(each->date, "quoted") != 0;
    }
    fc_print_line(invocation, "%s", "");
    fc_print_line(invocation, "Cost      %.3f to %.3f million USD (%.0f to %.0f a GPU)%s", total.low_usd / 1e6,
                  total.high_usd / 1e6, total.low_usd / cluster->gpu_count, total.high_usd / cluster->gpu_count,
                  unpriced);
    if (is_indicative)
        fc_print_line(invocation,
                      "          Prices that were not quoted are indicative, as of the dates shown.");
    fc_print_line(invocation, "Power     %.1f kW%s", total.watts / 1e3, unpowered);
    json_object_update_new(invocation->json, json_pack("{s:{s:f, s:f}, s:b, s:f}", "cost_usd", "low",
                                                       total.low_usd, "high", total.high_usd, "indicative",
                                                       is_indicative, "power_kw", total.watts / 1e3));
}

static void warn_of_scope(const FcCluster *cluster, FcWarnings *warnings)
{
    if (cluster->fabric)
        fc_fabric_warn_of_boundary(&cluster->fabric->design, warnings);
    if (cluster->trunk_count > 0)
        fc_warn(warnings, "the second level of scale-up switches, and its cables, are not counted");
    if (cluster->spec->faults->len > 0)
        fc_warn(warnings, "faults have no effect: the parts are those of the design");
    for (const FcSpecOption *option = fc_spec_options; option->name; option++)
        if (option->scope == FC_SCOPE_JOB && fc_settings_find(cluster->spec->settings, option->name))
            fc_warn(warnings, "%s has no effect: the parts are those of the whole cluster", option->name);
}

static bool run(FcInvocation *invocation, GError **error)
{
    const FcSettings *options = invocation->options;
    const char *quote = fc_settings_text(options, "prices", NULL);
    const char *cable_list = fc_settings_text(options, "cables", NULL);
    double lengths_m[FC_RUNG_CORES] = {0};
    double usd_rate = 0;
    g_auto(FcSite) site = {0};
    if (!read_lengths(fc_settings_find(options, "lengths"), lengths_m, error) ||
        !fc_settings_real(options, "usd-rate", 1e-6, 1e6, &usd_rate, error) ||
        (usd_rate > 0 && !quote && !fc_fail(error, "--usd-rate converts a quote; give one with --prices")) ||
        !fc_site_open(&site, invocation, NULL, error))
        return false;
    warn_of_scope(site.cluster, invocation->warnings);
    g_autoptr(FcBill) bill = fc_bill_new(site.cluster, lengths_m, invocation->warnings, error);
    if (!bill || (quote && !fc_bill_apply_quote(bill, quote, usd_rate, invocation->warnings, error)) ||
        (cable_list && !write_cables(site.cluster, bill, cable_list, error)))
        return false;
    report_counts(invocation, site.cluster, bill);
    fc_print_line(invocation, "%s", "");
    report_items(invocation, bill);
    report_totals(invocation, site.cluster, bill);
    return true;
}

const FcCommand fc_command_parts = {
    .name = "parts",
    .operand_name = "[CLUSTER]",
    .summary = "Which switches, cables and optics does it need, at what price and power?",
    .examples = "  fabricast parts --node h100 --nodes 127\n"
                "  fabricast parts --node b300 --nodes 128 --switch sn5600 --planes 2 --cables cables.csv\n",
    .takes_cluster = true,
    .options =
        (const FcOption[]){
            {"prices", 0, "FILE", "Your quote, as CSV with the columns part and price"},
            {"usd-rate", 0, "R", "The dollars that one unit of the quote's currency buys"},
            {"lengths", 0, "M,M,M",
             "Metres from node to leaf, leaf to spine, spine to core (30, or 3 in a rack; 30; 100)"},
            {"cables", 0, "FILE", "Write every cable, with its two ports, as CSV"},
            {0}},
    .run = run,
};
