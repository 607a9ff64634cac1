#include "base/file.h"
#include "base/units.h"
#include "cli/pricing.h"
#include "cli/scenario.h"
#include "cli/table.h"

static const FcColumn cable_columns[] = {
    {"", "", "from", true},  {"", "", "from_port", false}, {"", "", "to", true},   {"", "", "to_port", false},
    {"", "", "gbps", false}, {"", "", "length_m", false},  {"", "", "part", true},
};

typedef struct {
    const FcCluster *cluster;
    const FcBillOfMaterials *bill;
    FcTable *table;
} CableList;

static void list_cable(const FcCable *cable, void *data)
{
    const CableList *list = data;
    const FcCableEnd ends[] = {cable->lower, cable->upper};
    for (const FcCableEnd *end = ends; end < ends + FC_COUNT(ends); end++) {
        g_autofree char *name = fc_cluster_owner_name(list->cluster, end->tier, end->owner);
        fc_table_add(list->table, "%s", name);
        fc_table_add(list->table, "%d", end->port);
    }
    fc_table_add(list->table, "%g", cable->rate_bytes_per_s / FC_GBPS);
    fc_table_add(list->table, "%g", list->bill->runs[fc_run_of(cable)].length_m);
    fc_table_add(list->table, "%s", list->bill->runs[fc_run_of(cable)].part);
}

static bool write_cables(const FcCluster *cluster, const FcBillOfMaterials *bill, const char *path,
                         GError **error)
{
    g_autoptr(FcTable) table = fc_table_new(cable_columns, FC_COUNT(cable_columns));
    fc_cluster_visit_cables(cluster, list_cable, &(CableList){cluster, bill, table});
    g_auto(FcInvocation) sheet = fc_invocation_new();
    sheet.format = FC_FORMAT_CSV;
    fc_table_print(table, &sheet);
    return fc_file_write(path, sheet.text->str, error);
}

static void print_counts(FcInvocation *invocation, const FcCluster *cluster, const FcBillOfMaterials *bill)
{
    fc_print_line(invocation, "Cluster   %s%s%d nodes, %d GPUs", cluster->spec->name ? cluster->spec->name : "",
                  cluster->spec->name ? ": " : "", cluster->node_count, cluster->gpu_count);
    fc_print_line(invocation,
                  "Switches  %d leaf, %d spine, %d core; %" PRId64 " of %" PRId64 " ports used, in %" PRId64
                  " cages",
                  bill->switches.leaves, bill->switches.spines, bill->switches.cores, bill->used_ports,
                  bill->ports, bill->used_cages);
    for (FcTier rung = FC_TIER_NODES; rung < FC_TIER_CORES && bill->runs[rung].links > 0; rung++)
        fc_print_line(invocation, "%-9s %" PRId64 " from %s to %s, up to %g m",
                      rung == FC_TIER_NODES ? "Links" : "", bill->runs[rung].links, fc_tier_names[rung],
                      fc_tier_names[rung + 1], bill->runs[rung].length_m);
    fc_print_line(invocation,
                  "Optics    %" PRId64 " modules in switches, %" PRId64 " in nodes, %" PRId64 " fibres",
                  fc_bill_count(bill, FC_ITEM_SWITCH_MODULE), fc_bill_count(bill, FC_ITEM_NODE_MODULE),
                  fc_bill_count(bill, FC_ITEM_FIBRE));
}

static void print_totals(FcInvocation *invocation, const FcCluster *cluster, const FcBillOfMaterials *bill)
{
    const FcBillTotal total = fc_bill_total(bill);
    g_autofree char *unpriced = fc_warn_of_unknown(bill, FC_FIGURE_PRICE, invocation->warnings);
    g_autofree char *unpowered = fc_warn_of_unknown(bill, FC_FIGURE_POWER, invocation->warnings);
    fc_print_line(invocation, "Cost      %.3f to %.3f million USD (%.0f to %.0f a GPU)%s%s",
                  total.low_usd / 1e6, total.high_usd / 1e6, total.low_usd / cluster->gpu_count,
                  total.high_usd / cluster->gpu_count, *unpriced ? ", plus " : "", unpriced);
    if (json_is_true(json_object_get(invocation->json, "indicative")))
        fc_print_line(invocation,
                      "          Prices that were not quoted are indicative, as of the dates shown.");
    fc_print_line(invocation, "Power     %.1f kW%s%s", total.watts / 1e3, *unpowered ? ", plus " : "",
                  unpowered);
}

static void warn_of_scope(const FcCluster *cluster, FcWarnings *warnings)
{
    if (cluster->fabric && cluster->fabric->is_imported)
        fc_warn(warnings, "%s",
                cluster->spec->network->is_logical
                    ? "the tree's switches may each stand for several, so these are no real parts; give "
                      "--wiring to count a generated fabric"
                    : "the listed switches and the cables of the nodes are counted, each as the usual model "
                      "and rate");
    else if (cluster->fabric)
        fc_fabric_warn_of_boundary(cluster->fabric, warnings);
    if (cluster->l1_switch_count > 0)
        fc_warn(warnings, "the second level of scale-up switches, and its cables, are not counted");
}

/* A file may well say such things, so only the command line counts. */
static void warn_of_idle_options(const FcCluster *cluster, const FcInvocation *invocation)
{
    static const char *const ordering[] = {
        "node",     "gpu", "guess-gpu", "nodes",     "names",      "nics",    "nic",         "nic-gbps",
        "all-nics", "net", "switch",    "radix",     "pool-ports", "reserve", "full-leaves", "wiring",
        "planes",   "pod", "taper",     "pod-taper", "profile",    NULL};
    g_autoptr(GString) names = g_string_new(NULL);
    for (const FcSpecOption *option = fc_spec_options; option->name; option++) {
        /* One node needs a fabric if it is divided. */
        const bool adds_fabric =
            strcmp(option->name, "domain") == 0 && cluster->node_count == 1 && cluster->fabric;
        if (fc_settings_find(invocation->options, option->name) && !g_strv_contains(ordering, option->name) &&
            !adds_fabric)
            g_string_append_printf(names, ", --%s", option->name);
    }
    g_string_append(names, invocation->faults->len > 0 ? ", --fault" : "");
    g_string_append(names, invocation->variables->len > 0 ? ", --env" : "");
    if (names->len > 0)
        fc_warn(invocation->warnings,
                "no effect on the parts, which are those of the whole network as designed: %s",
                names->str + strlen(", "));
}

static bool run(FcInvocation *invocation, GError **error)
{
    const char *cable_list = fc_settings_text(invocation->options, "cables", NULL);
    g_auto(FcScenario) scenario = {0};
    if (!fc_scenario_open(&scenario, invocation, NULL, error))
        return false;
    warn_of_scope(scenario.cluster, invocation->warnings);
    warn_of_idle_options(scenario.cluster, invocation);
    g_autoptr(FcBillOfMaterials) bill = fc_pricing_bill(scenario.cluster, invocation, error);
    if (!bill || !fc_pricing_apply_quote(&bill, 1, invocation, error) ||
        (cable_list && !write_cables(scenario.cluster, bill, cable_list, error)))
        return false;
    json_object_update_new(invocation->json, fc_bill_json(bill));
    print_counts(invocation, scenario.cluster, bill);
    g_autoptr(FcTable) table = fc_item_table_new();
    fc_item_table_add(table, bill, invocation->format == FC_FORMAT_CSV ? "" : "?");
    fc_print_line(invocation, "%s", "");
    fc_table_print(table, invocation);
    fc_print_line(invocation, "%s", "");
    print_totals(invocation, scenario.cluster, bill);
    return true;
}

const FcCommand fc_command_parts = {
    .name = "parts",
    .operand_name = "[CLUSTER]",
    .summary = "Which switches, cables and optics does it need, at what price and power?",
    .examples = "  fabricast parts --node h100 --nodes 127\n"
                "  fabricast parts --node b300 --nodes 128 --switch sn5600 --planes 2 --cables cables.csv\n",
    .takes_cluster = true,
    .takes_prices = true,
    .options = (const FcOption[]){{"cables", 0, "FILE", "Write every cable, with its two ports, as CSV"}, {0}},
    .run = run,
};
