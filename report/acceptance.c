#include "report/acceptance.h"

#include "base/hostlist.h"
#include "base/units.h"
#include "report/table.h"
#include "validate/acceptance/contract.h"

#define TEST_COLUMNS                                                                                           \
    {"level", "", "level", true}, {"collective", "", "collective", true}, {"nodes", "", "nodes", false},       \
        {"ranks", "", "ranks", false}, {"size", "(B)", "bytes", false},                                        \
        {"expected", "(GB/s)", "expected_gbs", false}, {"warning", "(GB/s)", "warning_gbs", false},            \
    {                                                                                                          \
        "reject", "(GB/s)", "reject_gbs", false                                                                \
    }

static void add_test_cells(FcTable *table, const FcAcceptanceTest *test)
{
    fc_table_add(table, "%s", test->level);
    fc_table_add(table, "%s", fc_collective_names[test->collective]);
    fc_table_add(table, "%d", test->nodes);
    fc_table_add(table, "%d", test->ranks);
    fc_table_add(table, "%" PRId64, test->bytes);
    fc_table_add(table, "%s", fc_format_gbs(test->expected_bytes_per_s).text);
    fc_table_add(table, "%s", fc_format_gbs(test->warning_bytes_per_s).text);
    fc_table_add(table, "%s", fc_format_gbs(test->reject_bytes_per_s).text);
}

void fc_report_acceptance_listing(FcReport *report, const FcAcceptanceListing *listing)
{
    static const FcColumn columns[] = {TEST_COLUMNS, {"command", "", "command", true}};
    const GArray *tests = listing->tests;
    g_autofree char *where = fc_scenario_describe(&listing->scenario);
    json_object_update_new(report->json,
                           json_pack("{s:o, s:i, s:o}", "cluster", fc_json_text(where), "ranks",
                                     listing->scenario.job->rank_count, "tests", fc_acceptance_to_json(tests)));
    fc_report_line(report, "# Acceptance figures for %s, as busbw out of place", where);
    fc_report_line(report, "#");
    g_autoptr(FcTable) table = fc_table_new(columns, FC_COUNT(columns));
    for (int32_t i = 0; i < FC_LEN(tests); i++) {
        add_test_cells(table, &FC_ITEMS(tests, FcAcceptanceTest)[i]);
        fc_table_add(table, "%s", FC_ITEMS(tests, FcAcceptanceTest)[i].command);
    }
    fc_table_append_text(table, report->text);
    fc_table_append_csv(table, report->csv);
    fc_report_line(report, "#");
    fc_report_line(report, "# Repeat each test on other nodes until all have taken part.");
    const FcAcceptanceTest *first = FC_ITEMS(tests, FcAcceptanceTest);
    if (first->groups > 1)
        fc_report_line(report,
                       "# The nic test runs %d groups of %d ranks at once, over the %d NICs of each node, and "
                       "reports the slowest.",
                       first->groups, first->ranks, first->nics + first->spare_nics);
    const char *level = "";
    for (const FcAcceptanceTest *test = FC_ITEMS(tests, FcAcceptanceTest);
         test < FC_ITEMS(tests, FcAcceptanceTest) + tests->len; test++)
        if (test->nodes > 2 && test->nodes < listing->scenario.job->node_count &&
            strcmp(level, test->level) != 0)
            fc_report_line(report, "# One %s is %.200s.", level = test->level, test->hosts);
    fc_report_line(
        report,
        "# Keep them with --json, and check the output with `fabricast validate FILE... --contract FILE`.");
}

/* Adds a row to the table, and returns the same as JSON. */
static json_t *add_result(FcTable *table, const FcTestResult *result)
{
    const FcRun *run = result->run;
    const FcGrading *grading = &result->grading;
    g_autofree char *hosts = run ? fc_hostlist_fold_array(run->host_names) : g_strdup("");
    g_autofree char *place = run ? g_strdup_printf("%s:%d", run->origin.file, run->origin.line) : g_strdup("");
    g_autofree char *sizes = grading->slow_band.rows > 0 ? fc_band_name(&grading->slow_band) : NULL;
    const char *verdict = fc_grade_names[grading->grade];
    add_test_cells(table, &result->test);
    fc_table_add(table, "%s", run ? fc_format_gbs(grading->busbw_bytes_per_s).text : "");
    if (sizes)
        fc_table_add(table, "%s (slow at %s)", verdict, sizes);
    else
        fc_table_add(table, "%s%s", verdict, run && run->has_wrong_results ? " (wrong results)" : "");
    fc_table_add(table, "%s", hosts);
    fc_table_add(table, "%s", place);
    json_t *object = fc_acceptance_test_to_json(&result->test);
    json_object_update_new(object, json_pack("{s:s, s:o, s:o, s:o, s:s?}", "verdict", verdict, "measured_gbs",
                                             run ? json_real(grading->busbw_bytes_per_s / FC_GBS) : json_null(),
                                             "hosts", fc_json_text(hosts), "run", fc_json_text(place),
                                             "slow_sizes", sizes));
    return object;
}

static void report_coverage(FcReport *report, const FcAcceptanceVerdict *verdict)
{
    json_t *list = json_array();
    g_autoptr(GString) text = g_string_new(NULL);
    for (int32_t i = 0; i < FC_LEN(verdict->tests); i++) {
        const FcAcceptanceTest *test = &FC_ITEMS(verdict->tests, FcAcceptanceTest)[i];
        const FcCoverage *coverage = &verdict->coverage[i];
        const char *collective = fc_collective_names[test->collective];
        json_array_append_new(list, json_pack("{s:o, s:s, s:i, s:i, s:i, s:i, s:i}", "level",
                                              fc_json_text(test->level), "collective", collective,
                                              "nodes_tested", coverage->nodes, "nodes", test->cover_nodes,
                                              "nics_tested", coverage->nics, "nics", coverage->all_nics,
                                              "missing_runs", coverage->missing_runs));
        g_string_append_printf(text, "%s%s %s, %d of %d nodes", text->len ? "; " : "", test->level, collective,
                               coverage->nodes, test->cover_nodes);
        if (coverage->all_nics > 0)
            g_string_append_printf(text, " (%d of %d NICs)", coverage->nics, coverage->all_nics);
    }
    json_object_set_new(report->json, "coverage", list);
    fc_report_line(report, "# Tested: %s.", text->str);
}

void fc_report_acceptance_verdict(FcReport *report, const FcAcceptanceVerdict *verdict)
{
    static const FcColumn columns[] = {TEST_COLUMNS,
                                       {"measured", "(GB/s)", "measured_gbs", false},
                                       {"verdict", "", "verdict", true},
                                       {"hosts", "", "hosts", true},
                                       {"run", "", "run", true}};
    g_autoptr(FcTable) table = fc_table_new(columns, FC_COUNT(columns));
    json_t *results = json_array();
    for (int32_t i = 0; i < FC_LEN(verdict->results); i++)
        json_array_append_new(results, add_result(table, &FC_ITEMS(verdict->results, FcTestResult)[i]));
    fc_table_append_text(table, report->text);
    fc_table_append_csv(table, report->csv);
    fc_report_line(report, "#");
    report_coverage(report, verdict);
    const char *grade = fc_grade_names[verdict->grade];
    const int32_t *runs = verdict->runs;
    json_object_update_new(report->json, json_pack("{s:o, s:s, s:b}", "tests", results, "verdict", grade,
                                                   "complete", runs[FC_GRADE_NOT_RUN] == 0));
    fc_report_line(
        report, "# Verdict: %s. Runs passed: %d; with a warning: %d; rejected: %d. Tests not run: %d.", grade,
        runs[FC_GRADE_PASS], runs[FC_GRADE_WARNING], runs[FC_GRADE_REJECT], runs[FC_GRADE_NOT_RUN]);
}
