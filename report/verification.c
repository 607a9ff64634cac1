#include "report/verification.h"

#include "report/table.h"

static const FcColumn columns[] = {
    {"collective", "", "collective", true}, {"from", "(B)", "min_bytes", false},
    {"to", "(B)", "max_bytes", false},      {"algo", "", "algo", true},
    {"proto", "", "proto", true},           {"channels", "", "channels", false},
    {"verdict", "", "verdict", true},
};

/* Adds the entry's row to the table, and returns its fields. */
static json_t *report_entry(FcTable *table, const FcPlanEntry *entry, const GError *problem)
{
    const FcRecipe *recipe = &entry->recipe;
    fc_table_add(table, "%s", fc_collective_names[entry->collective]);
    fc_table_add(table, "%" PRId64, entry->min_bytes);
    fc_table_add(table, "%" PRId64, entry->max_bytes);
    fc_table_add(table, "%s", fc_algorithm_name(recipe->algorithm));
    fc_table_add(table, "%s", fc_protocol_names[recipe->protocol]);
    fc_table_add(table, "%d", recipe->channels);
    fc_table_add(table, "%s%s", problem ? "WRONG: " : "proved", problem ? problem->message : "");
    return json_pack("{s:s, s:I, s:I, s:s, s:s, s:i, s:b, s:o}", "collective",
                     fc_collective_names[entry->collective], "min_bytes", (json_int_t)entry->min_bytes,
                     "max_bytes", (json_int_t)entry->max_bytes, "algo", fc_algorithm_name(recipe->algorithm),
                     "proto", fc_protocol_names[recipe->protocol], "channels", recipe->channels, "ok", !problem,
                     "problem", problem ? fc_json_text(problem->message) : json_null());
}

void fc_report_verification(FcReport *report, const FcVerification *verification)
{
    g_autoptr(FcTable) table = fc_table_new(columns, FC_COUNT(columns));
    json_t *results = json_array();
    for (int32_t i = 0; i < FC_LEN(verification->entries); i++)
        json_array_append_new(results, report_entry(table, &FC_ITEMS(verification->entries, FcPlanEntry)[i],
                                                    verification->problems[i]));
    json_object_update_new(report->json,
                           json_pack("{s:o, s:i, s:b, s:I}", "results", results, "ranks", verification->ranks,
                                     "ok", verification->is_proved, "steps", (json_int_t)verification->steps));
    fc_table_append_csv(table, report->csv);

    if (verification->is_msccl) {
        fc_report_line(report, "# MSCCL schedule for %d ranks", verification->ranks);
    } else {
        g_autofree char *where = fc_scenario_describe(&verification->scenario);
        fc_report_line(report, "# Plan for %s", where);
    }
    fc_table_append_text(table, report->text);
    if (verification->is_proved)
        fc_report_line(report,
                       "# Every rank ends with exactly the right contributions, and nothing deadlocks (%" PRId64
                       " steps followed).",
                       verification->steps);
}
