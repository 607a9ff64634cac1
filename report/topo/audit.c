#include "report/topo/audit.h"

#include "base/units.h"
#include "report/table.h"

enum {
    MAX_PRINTED = 40,
    MAX_PLACE_CHARS = 200
};

static const FcColumn columns[] = {{"what", "", "what", true},
                                   {"built", "", "built", true},
                                   {"design", "", "design", true},
                                   {"where", "", "where", true}};

static void print_defect(FcReport *report, const FcDefect *defect, const FcLoss *loss, bool repeats_remedy)
{
    fc_report_line(report, "  %s at %.*s%s", defect->cause, MAX_PLACE_CHARS, defect->where,
                   strlen(defect->where) > MAX_PLACE_CHARS ? "..." : "");
    fc_report_line(report, "    evidence  %s", defect->evidence);
    if (loss->is_known)
        fc_report_line(report, "    cost      %.0f%%: %s on %d node%s gives %.1f GB/s in place of %.1f",
                       100 * fc_loss_share(loss), fc_collective_names[loss->collective], loss->nodes,
                       loss->nodes == 1 ? "" : "s", loss->troubled_bytes_per_s / FC_GBS,
                       loss->sound_bytes_per_s / FC_GBS);
    if (!repeats_remedy)
        fc_report_line(report, "    remedy    %s", defect->remedy);
}

static json_t *defect_json(const FcDefect *defect, const FcLoss *loss)
{
    json_t *cost = !loss->is_known ? json_null()
                                   : json_pack("{s:f, s:s, s:i, s:f, s:f}", "share", fc_loss_share(loss),
                                               "collective", fc_collective_names[loss->collective], "nodes",
                                               loss->nodes, "busbw_gbs", loss->troubled_bytes_per_s / FC_GBS,
                                               "healthy_busbw_gbs", loss->sound_bytes_per_s / FC_GBS);
    return json_pack("{s:s, s:o, s:o, s:s, s:o}", "cause", defect->cause, "where", fc_json_text(defect->where),
                     "evidence", fc_json_text(defect->evidence), "remedy", defect->remedy, "cost", cost);
}

void fc_report_defects(FcReport *report, const FcDefectList *defects, bool has_inventories)
{
    const int32_t count = FC_LEN(defects->worst_first);
    json_t *list = json_array();
    json_object_set_new(report->json, "trouble", list);
    if (count > 0)
        fc_report_heading(report, "Trouble, worst first. Each cost is that of the item alone, at %s.",
                          fc_format_bytes(FC_PROBE_BYTES).text);
    else if (has_inventories)
        fc_report_heading(report, "No trouble was found.");
    const char *last_remedy = NULL;
    for (int32_t i = 0; i < count; i++) {
        const FcPricedDefect *priced = &FC_ITEMS(defects->worst_first, FcPricedDefect)[i];
        json_array_append_new(list, defect_json(priced->defect, &priced->loss));
        if (i < MAX_PRINTED)
            print_defect(report, priced->defect, &priced->loss, priced->defect->remedy == last_remedy);
        last_remedy = priced->defect->remedy;
    }
    if (count > MAX_PRINTED)
        fc_report_line(report, "  %d more are in --json", count - MAX_PRINTED);
}

static void report_differences(FcReport *report, const FcDesignCheck *check)
{
    const int32_t count = FC_LEN(check->differences);
    g_autoptr(FcTable) text = fc_table_new(columns, FC_COUNT(columns));
    g_autoptr(FcTable) csv = fc_table_new(columns, FC_COUNT(columns));
    json_t *list = json_array();
    json_object_set_new(report->json, "differences", list);
    for (int32_t row = 0; row < count; row++) {
        const FcDifference *it = &FC_ITEMS(check->differences, FcDifference)[row];
        const char *const cells[] = {it->what, it->built, it->design, it->where};
        json_t *fields = json_object();
        for (int32_t i = 0; i < FC_COUNT(cells); i++) {
            fc_table_add(text, "%.*s%s", MAX_PLACE_CHARS, cells[i],
                         strlen(cells[i]) > MAX_PLACE_CHARS ? "..." : "");
            fc_table_add(csv, "%s", cells[i]);
            json_object_set_new(fields, columns[i].csv_name, fc_json_text(cells[i]));
        }
        json_array_append_new(list, fields);
    }
    g_string_truncate(report->csv, 0);
    fc_table_append_csv(csv, report->csv);
    fc_report_heading(report, "%s %s%s", count > 0 ? "Differences from" : "No difference from", check->design,
                      count > 0 ? ":" : ".");
    if (count > 0)
        fc_table_append_text(text, report->text);
}

void fc_report_design_check(FcReport *report, const FcDesignCheck *check)
{
    report_differences(report, check);
    json_t *list = json_array();
    json_object_set_new(report->json, "bandwidths", list);
    for (int32_t i = 0; i < check->bandwidth_count; i++) {
        const char *name = fc_collective_names[check->bandwidths[i].collective];
        const double built_gbs = check->bandwidths[i].built_bytes_per_s / FC_GBS;
        const double design_gbs = check->bandwidths[i].design_bytes_per_s / FC_GBS;
        json_array_append_new(list, json_pack("{s:s, s:f, s:f}", "collective", name, "built_busbw_gbs",
                                              built_gbs, "design_busbw_gbs", design_gbs));
        fc_report_line(report, "%-9s %.1f GB/s as built and %.1f as designed, at %s", name, built_gbs,
                       design_gbs, fc_format_bytes(FC_PROBE_BYTES).text);
    }
}
