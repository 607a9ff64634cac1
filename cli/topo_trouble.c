/* What is wrong with the cluster, and how it differs from its design. */
#include "base/units.h"
#include "cli/table.h"
#include "cli/topo.h"
#include "planner/advice/probe.h"
#include "topologies/audit/differences.h"

enum {
    MAX_PRINTED = 40,
    LONGEST_PLACE = 200
};

static gint worst_first(gconstpointer one, gconstpointer other, gpointer losses)
{
    const double a = fc_loss_share((const FcLoss *)losses + *(const int32_t *)one);
    const double b = fc_loss_share((const FcLoss *)losses + *(const int32_t *)other);
    return (a < b - 1e-9) - (a > b + 1e-9);
}

static void print_trouble(FcInvocation *invocation, const FcDefect *trouble, const FcLoss *loss,
                          bool repeats_remedy)
{
    fc_print_line(invocation, "  %s at %.*s%s", trouble->cause, LONGEST_PLACE, trouble->where,
                  strlen(trouble->where) > LONGEST_PLACE ? "..." : "");
    fc_print_line(invocation, "    evidence  %s", trouble->evidence);
    if (loss->is_known)
        fc_print_line(invocation, "    cost      %.0f%%: %s on %d node%s gives %.1f GB/s in place of %.1f",
                      100 * fc_loss_share(loss), fc_collective_names[loss->collective], loss->nodes,
                      loss->nodes == 1 ? "" : "s", loss->troubled_bytes_per_s / FC_GBS,
                      loss->sound_bytes_per_s / FC_GBS);
    if (!repeats_remedy)
        fc_print_line(invocation, "    remedy    %s", trouble->remedy);
}

bool fc_topo_report_trouble(FcInvocation *invocation, const FcScenario *scenario, GError **error)
{
    g_autoptr(GPtrArray) troubles = fc_cluster_audit(scenario->cluster, error);
    if (!troubles)
        return false;
    g_autofree FcLoss *losses = fc_troubles_price(scenario->job, troubles, invocation->warnings);
    g_autoptr(GArray) order = FC_ARRAY_OF(int32_t);
    for (int32_t i = 0; i < FC_LEN(troubles); i++)
        g_array_append_val(order, i);
    g_array_sort_with_data(order, worst_first, losses);
    json_t *list = json_array();
    json_object_set_new(invocation->json, "trouble", list);
    if (troubles->len > 0)
        fc_print_heading(invocation, "Trouble, worst first. Each cost is that of the item alone, at %s.",
                         fc_format_bytes(FC_PROBE_BYTES).text);
    else if (scenario->spec->sources->len > 0)
        fc_print_heading(invocation, "No trouble was found.");
    const char *remedy = NULL;
    for (int32_t i = 0; i < FC_LEN(order); i++) {
        const FcDefect *trouble = troubles->pdata[g_array_index(order, int32_t, i)];
        const FcLoss *loss = &losses[g_array_index(order, int32_t, i)];
        json_t *cost = !loss->is_known
                           ? json_null()
                           : json_pack("{s:f, s:s, s:i, s:f, s:f}", "share", fc_loss_share(loss), "collective",
                                       fc_collective_names[loss->collective], "nodes", loss->nodes, "busbw_gbs",
                                       loss->troubled_bytes_per_s / FC_GBS, "healthy_busbw_gbs",
                                       loss->sound_bytes_per_s / FC_GBS);
        json_array_append_new(list, json_pack("{s:s, s:o, s:o, s:s, s:o}", "cause", trouble->cause, "where",
                                              fc_json_text(trouble->where), "evidence",
                                              fc_json_text(trouble->evidence), "remedy", trouble->remedy,
                                              "cost", cost));
        if (i < MAX_PRINTED)
            print_trouble(invocation, trouble, loss, trouble->remedy == remedy);
        remedy = trouble->remedy;
    }
    if (FC_LEN(order) > MAX_PRINTED)
        fc_print_line(invocation, "  %d more are in --json", FC_LEN(order) - MAX_PRINTED);
    return true;
}

static bool open_design(FcScenario *scenario, FcInvocation *design, const FcInvocation *invocation,
                        const char *text, GError **error)
{
    const FcCommand shape = {.name = "--against", .takes_cluster = true, .options = (const FcOption[]){{0}}};
    if (!strstr(text, "--") || g_file_test(text, G_FILE_TEST_EXISTS))
        design->operand = fc_intern_string(text);
    else if (!fc_invocation_parse(design, shape, text, error))
        return false;
    /* Both are timed with one model. */
    const FcSetting *profile = fc_settings_find(invocation->options, "profile");
    if (profile && !fc_settings_find(design->options, "profile"))
        fc_settings_set(design->options, profile->name, profile->value, profile->origin);
    fc_settings_overlay(design->parameters, invocation->parameters);
    return fc_scenario_open(scenario, design, NULL, error);
}

static void report_bandwidths(FcInvocation *invocation, const FcJob *built, const FcJob *design)
{
    json_t *list = json_array();
    json_object_set_new(invocation->json, "bandwidths", list);
    for (int32_t i = 0; i < FC_PROBES; i++) {
        const char *name = fc_collective_names[fc_probe_collectives[i]];
        const double own = fc_probe_busbw_bytes_per_s(built, fc_probe_collectives[i]) / FC_GBS;
        const double due = fc_probe_busbw_bytes_per_s(design, fc_probe_collectives[i]) / FC_GBS;
        if (own < 0 || due < 0)
            continue;
        json_array_append_new(list, json_pack("{s:s, s:f, s:f}", "collective", name, "built_busbw_gbs", own,
                                              "design_busbw_gbs", due));
        fc_print_line(invocation, "%-9s %.1f GB/s as built and %.1f as designed, at %s", name, own, due,
                      fc_format_bytes(FC_PROBE_BYTES).text);
    }
}

bool fc_topo_report_differences(FcInvocation *invocation, const FcScenario *scenario, const char *text,
                                GError **error)
{
    static const FcColumn columns[] = {{"what", "", "what", true},
                                       {"built", "", "built", true},
                                       {"design", "", "design", true},
                                       {"where", "", "where", true}};
    g_auto(FcInvocation) asked = fc_invocation_new();
    g_auto(FcScenario) design = {0};
    if (!open_design(&design, &asked, invocation, text, error))
        return false;
    for (int32_t i = 0; i < FC_LEN(asked.warnings); i++) {
        const FcWarning *warning = fc_warning_at(asked.warnings, i);
        (warning->is_assumption ? fc_warn_of_assumption : fc_warn_at)(invocation->warnings, FC_COMMAND_LINE,
                                                                      "the design: %s", warning->text);
    }
    g_autoptr(GArray) differences = fc_cluster_differences(scenario->cluster, design.cluster);
    g_autoptr(FcTable) table = fc_table_new(columns, FC_COUNT(columns));
    json_t *list = json_array();
    json_object_set_new(invocation->json, "differences", list);
    for (const FcDifference *it = FC_ITEMS(differences, FcDifference);
         it < FC_ITEMS(differences, FcDifference) + differences->len; it++) {
        const char *const cells[] = {it->what, it->built, it->design, it->where};
        json_t *row = json_object();
        for (int32_t i = 0; i < FC_COUNT(cells); i++) {
            const bool is_cut = invocation->format == FC_FORMAT_TEXT && strlen(cells[i]) > LONGEST_PLACE;
            fc_table_add(table, "%.*s%s", is_cut ? LONGEST_PLACE : INT32_MAX, cells[i], is_cut ? "..." : "");
            json_object_set_new(row, columns[i].csv_name, fc_json_text(cells[i]));
        }
        json_array_append_new(list, row);
    }
    if (invocation->format == FC_FORMAT_CSV)
        g_string_truncate(invocation->text, 0);
    fc_print_heading(invocation, "%s %s%s", differences->len ? "Differences from" : "No difference from", text,
                     differences->len ? ":" : ".");
    if (differences->len > 0 || invocation->format == FC_FORMAT_CSV)
        fc_table_print(table, invocation);
    report_bandwidths(invocation, scenario->job, design.job);
    return true;
}
