#include "cli/acceptance.h"

#include "base/hostlist.h"
#include "base/units.h"
#include "cli/measured.h"
#include "report/table.h"
#include "validate/grading.h"
#include "validate/readers/identify.h"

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

static bool refuse_options(const FcInvocation *invocation, const char *const *names, const char *why,
                           GError **error)
{
    for (; *names; names++)
        if (fc_settings_find(invocation->options, *names))
            return fc_fail(error, "--%s has no place in %s", *names, why);
    return true;
}

static GArray *list_tests(FcScenario *scenario, FcInvocation *invocation, GError **error)
{
    static const char *const others[] = {
        "algo", "levels",  "proto", "channels",  "max-channels", "unhurried",  "ngpus", "engine",
        "plan", "explain", "plot",  "tolerance", "minbytes",     "stepfactor", "split", NULL};
    const FcSettings *options = invocation->options;
    int32_t collective = FC_NONE;
    int64_t bytes = 0;
    if (fc_settings_find(options, "sizes") && fc_settings_find(options, "maxbytes")) {
        fc_fail(error, "--sizes and -e both give the size; keep one");
        return NULL;
    }
    if (!refuse_options(invocation, others,
                        "an acceptance test, which runs NCCL's own choice at one size; leave it out", error) ||
        !fc_settings_choice(options, "collective", fc_collective_names, &collective, error) ||
        !fc_settings_bytes(options, "maxbytes", FC_KIB, FC_MAX_MESSAGE_BYTES, &bytes, error) ||
        !fc_settings_bytes(options, "sizes", FC_KIB, FC_MAX_MESSAGE_BYTES, &bytes, error) ||
        !fc_scenario_open(scenario, invocation, NULL, error))
        return NULL;
    return fc_acceptance_tests(scenario->job, collective, bytes, invocation->warnings, error);
}

static void warn_of_spare_nics(FcInvocation *invocation, const FcAcceptanceTest *test)
{
    if (test->spare_nics > 0)
        fc_warn(invocation->warnings,
                "the nic test covers %d of a node's %d NICs, since a GPU with several can pass without one; "
                "test the others with ib_write_bw, or choose one for each GPU with NCCL_IB_HCA",
                test->nics, test->nics + test->spare_nics);
}

bool fc_acceptance_write(FcInvocation *invocation, GError **error)
{
    static const FcColumn columns[] = {TEST_COLUMNS, {"command", "", "command", true}};
    g_auto(FcScenario) scenario = {0};
    g_autoptr(GArray) tests = list_tests(&scenario, invocation, error);
    if (!tests)
        return false;
    g_autofree char *where = fc_scenario_describe(&scenario);
    json_object_update_new(invocation->json,
                           json_pack("{s:o, s:i, s:o}", "cluster", fc_json_text(where), "ranks",
                                     scenario.job->rank_count, "tests", fc_acceptance_to_json(tests)));
    fc_print_line(invocation, "# Acceptance figures for %s, as busbw out of place", where);
    fc_print_line(invocation, "#");
    g_autoptr(FcTable) table = fc_table_new(columns, FC_COUNT(columns));
    for (int32_t i = 0; i < FC_LEN(tests); i++) {
        add_test_cells(table, &FC_ITEMS(tests, FcAcceptanceTest)[i]);
        fc_table_add(table, "%s", FC_ITEMS(tests, FcAcceptanceTest)[i].command);
    }
    fc_table_print(table, invocation);
    fc_print_line(invocation, "#");
    fc_print_line(invocation, "# Repeat each test on other nodes until all have taken part.");
    const FcAcceptanceTest *first = FC_ITEMS(tests, FcAcceptanceTest);
    if (first->groups > 1)
        fc_print_line(invocation,
                      "# The nic test runs %d groups of %d ranks at once, over the %d NICs of each node, and "
                      "reports the slowest.",
                      first->groups, first->ranks, first->nics + first->spare_nics);
    warn_of_spare_nics(invocation, first);
    const char *level = "";
    for (const FcAcceptanceTest *test = FC_ITEMS(tests, FcAcceptanceTest);
         test < FC_ITEMS(tests, FcAcceptanceTest) + tests->len; test++)
        if (test->nodes > 2 && test->nodes < scenario.job->node_count && strcmp(level, test->level) != 0)
            fc_print_line(invocation, "# One %s is %.200s.", level = test->level, test->hosts);
    fc_print_line(
        invocation,
        "# Keep them with --json, and check the output with `fabricast validate FILE... --contract FILE`.");
    return true;
}

typedef struct {
    FcInvocation *invocation;
    FcTable *table;
    json_t *results;
    json_t *coverage;
    GString *coverage_text;
    int32_t counts[FC_GRADE_REJECT + 1]; /* of runs, those still to be made among them */
} Report;

/* `run` is NULL for a test that has none. */
static void add_result(Report *report, const FcAcceptanceTest *test, const FcRun *run, FcGrading grading)
{
    g_autofree char *hosts = run ? fc_hostlist_fold_array(run->host_names) : g_strdup("");
    g_autofree char *place = run ? g_strdup_printf("%s:%d", run->origin.file, run->origin.line) : g_strdup("");
    g_autofree char *sizes = grading.slow_band.rows > 0 ? fc_band_name(&grading.slow_band) : NULL;
    const char *verdict = fc_grade_names[grading.grade];
    add_test_cells(report->table, test);
    fc_table_add(report->table, "%s", run ? fc_format_gbs(grading.busbw_bytes_per_s).text : "");
    if (sizes)
        fc_table_add(report->table, "%s (slow at %s)", verdict, sizes);
    else
        fc_table_add(report->table, "%s%s", verdict, run && run->has_wrong_results ? " (wrong results)" : "");
    fc_table_add(report->table, "%s", hosts);
    fc_table_add(report->table, "%s", place);
    json_t *result = fc_acceptance_test_to_json(test);
    json_object_update_new(result,
                           json_pack("{s:s, s:o, s:o, s:o, s:s?}", "verdict", verdict, "measured_gbs",
                                     run ? json_real(grading.busbw_bytes_per_s / FC_GBS) : json_null(), "hosts",
                                     fc_json_text(hosts), "run", fc_json_text(place), "slow_sizes", sizes));
    json_array_append_new(report->results, result);
    report->counts[grading.grade] += run != NULL;
}

static void add_coverage(Report *report, const FcAcceptanceTest *test, const GPtrArray *runs)
{
    const FcCoverage coverage = fc_acceptance_coverage(test, runs);
    const char *collective = fc_collective_names[test->collective];
    const int32_t nics = test->cover_nodes * (test->nics + test->spare_nics);
    warn_of_spare_nics(report->invocation, test);
    report->counts[FC_GRADE_NOT_RUN] += coverage.missing_runs;
    json_array_append_new(report->coverage,
                          json_pack("{s:o, s:s, s:i, s:i, s:i, s:i, s:i}", "level", fc_json_text(test->level),
                                    "collective", collective, "nodes_tested", coverage.nodes, "nodes",
                                    test->cover_nodes, "nics_tested", coverage.nodes * test->nics, "nics", nics,
                                    "missing_runs", coverage.missing_runs));
    GString *text = report->coverage_text;
    g_string_append_printf(text, "%s%s %s, %d of %d nodes", text->len ? "; " : "", test->level, collective,
                           coverage.nodes, test->cover_nodes);
    if (nics > 0)
        g_string_append_printf(text, " (%d of %d NICs)", coverage.nodes * test->nics, nics);
}

static void warn_of_gap(FcWarnings *warnings, const FcAcceptanceTest *test, const FcRun *run, FcGap gap)
{
    static const char *const reasons[] = {
        [FC_GAP_NVLINK] = "it is faster than the NICs allow or has NVLink between nodes on, so it is left out",
        [FC_GAP_LONE_RAIL] = "a rail that runs alone may borrow another's NIC",
        [FC_GAP_NO_SLOWEST] = "its command lacks -a 3, so its time may hide a slow NIC"};
    g_autofree char *short_of = g_strdup_printf("it stops short of %s", fc_format_bytes(test->bytes).text);
    fc_warn_at(warnings, run->origin, "the run adds no coverage to the %s test: %s; run the test's own command",
               test->level, gap == FC_GAP_SHORT ? short_of : reasons[gap]);
}

typedef struct {
    bool is_of_network; /* so it is held to a test of its own */
    FcAcceptanceTest network_test;
    bool has_test;
    bool is_graded;
} RunState;

static FcGrading grade_run(Report *report, const GArray *tests, const FcAcceptanceTest *test,
                           const FcMeasured *measured, int32_t index, RunState *state)
{
    const FcRun *run = measured->runs->pdata[index];
    const FcGrading grading = fc_acceptance_grade(tests, test, run, measured->collectives[index]);
    if (grading.gap != FC_GAP_NONE)
        warn_of_gap(report->invocation->warnings, test, run, grading.gap);
    if (grading.grade != FC_GRADE_NOT_RUN)
        add_result(report, test, run, grading);
    state->has_test |= grading.gap != FC_GAP_NONE || grading.grade != FC_GRADE_NOT_RUN;
    state->is_graded |= grading.grade != FC_GRADE_NOT_RUN;
    return grading;
}

static void grade_test(Report *report, const GArray *tests, const FcAcceptanceTest *test,
                       const FcMeasured *measured, RunState *states)
{
    const size_t earlier = json_array_size(report->results);
    g_autoptr(GPtrArray) covering = g_ptr_array_new();
    for (int32_t i = 0; i < FC_LEN(measured->runs); i++) {
        if (states[i].is_of_network)
            continue;
        const FcGrading grading = grade_run(report, tests, test, measured, i, &states[i]);
        if (grading.grade != FC_GRADE_NOT_RUN && grading.gap == FC_GAP_NONE)
            g_ptr_array_add(covering, measured->runs->pdata[i]);
    }
    if (json_array_size(report->results) == earlier)
        add_result(report, test, NULL, (FcGrading){0});
    add_coverage(report, test, covering);
}

static void grade_runs(Report *report, const GArray *tests, const FcMeasured *measured)
{
    FcWarnings *warnings = report->invocation->warnings;
    g_autofree RunState *states = FC_NEW(RunState, measured->runs->len);
    for (int32_t i = 0; i < FC_LEN(measured->runs); i++)
        states[i].is_of_network = fc_acceptance_find_network_test(
            tests, measured->runs->pdata[i], measured->collectives[i], &states[i].network_test);
    for (int32_t i = 0; i < FC_LEN(tests); i++)
        grade_test(report, tests, &FC_ITEMS(tests, FcAcceptanceTest)[i], measured, states);
    for (int32_t i = 0; i < FC_LEN(measured->runs); i++) {
        const FcRun *run = measured->runs->pdata[i];
        if (states[i].is_of_network)
            grade_run(report, tests, &states[i].network_test, measured, i, &states[i]);
        if (run->has_wrong_results && !states[i].is_graded) {
            fc_warn_at(warnings, run->origin,
                       "the run is none of the tests, but its wrong results count as rejected");
            report->counts[FC_GRADE_REJECT]++;
        } else if (!states[i].has_test && measured->collectives[i] != FC_OTHER_COLLECTIVE) {
            fc_warn_at(
                warnings, run->origin,
                "the run is left out: it is none of the tests; run each with its command, variables included");
        }
    }
}

static GArray *open_contract(FcInvocation *invocation, GError **error)
{
    const char *path = fc_settings_text(invocation->options, "contract", NULL);
    if (!path) {
        g_auto(FcScenario) scenario = {0};
        invocation->operand = fc_settings_text(invocation->options, "cluster", NULL);
        return list_tests(&scenario, invocation, error);
    }
    for (int32_t i = 0; i < FC_LEN(invocation->options); i++) {
        const char *name = fc_settings_at(invocation->options, i)->name;
        if (!g_strv_contains(FC_NAMES("contract", "acceptance", "collective", "json", "csv"), name)) {
            fc_fail(error, "--%s has no effect beside --contract, which holds the figures; leave it out", name);
            return NULL;
        }
    }
    if (invocation->faults->len + invocation->parameters->len + invocation->variables->len > 0) {
        fc_fail(error, "--fault, --set and --env have no effect beside --contract; leave them out");
        return NULL;
    }
    return fc_acceptance_read(path, error);
}

bool fc_acceptance_check(FcInvocation *invocation, GError **error)
{
    static const FcColumn columns[] = {TEST_COLUMNS,
                                       {"measured", "(GB/s)", "measured_gbs", false},
                                       {"verdict", "", "verdict", true},
                                       {"hosts", "", "hosts", true},
                                       {"run", "", "run", true}};
    g_autoptr(GArray) tests = open_contract(invocation, error);
    g_auto(FcMeasured) measured = {0};
    g_auto(FcEvidence) evidence = fc_evidence_new();
    if (!tests || !fc_measured_read(&measured, &evidence, invocation, error))
        return false;
    g_autoptr(FcTable) table = fc_table_new(columns, FC_COUNT(columns));
    g_autoptr(GString) coverage_text = g_string_new(NULL);
    Report report = {invocation, table, json_array(), json_array(), coverage_text, {0}};
    json_object_set_new(invocation->json, "coverage", report.coverage);
    json_object_set_new(invocation->json, "tests", report.results);
    grade_runs(&report, tests, &measured);
    const int32_t *counts = report.counts;
    const FcSighting *failures = &evidence.log->failures;
    if (failures->count > 0) {
        fc_warn_at(invocation->warnings, failures->origin, "a run failed, which counts as rejected: %s",
                   evidence.log->failure);
        report.counts[FC_GRADE_REJECT]++;
    } else if (counts[FC_GRADE_PASS] + counts[FC_GRADE_WARNING] + counts[FC_GRADE_REJECT] == 0) {
        return fc_fail(
            error,
            "no run is one of the tests; run the commands of `fabricast sim --acceptance`, for this cluster");
    }
    if (counts[FC_GRADE_NOT_RUN] > 0)
        fc_warn(invocation->warnings,
                "the verdict is only of what was run; runs still needed to test every node: %d",
                counts[FC_GRADE_NOT_RUN]);
    const FcGrade verdict = counts[FC_GRADE_REJECT]    ? FC_GRADE_REJECT
                            : counts[FC_GRADE_WARNING] ? FC_GRADE_WARNING
                                                       : FC_GRADE_PASS;
    json_object_update_new(invocation->json, json_pack("{s:s, s:b}", "verdict", fc_grade_names[verdict],
                                                       "complete", counts[FC_GRADE_NOT_RUN] == 0));
    fc_table_print(table, invocation);
    fc_print_line(invocation, "#");
    fc_print_line(invocation, "# Tested: %s.", coverage_text->str);
    fc_print_line(invocation,
                  "# Verdict: %s. Runs passed: %d; with a warning: %d; rejected: %d. Tests not run: %d.",
                  fc_grade_names[verdict], counts[FC_GRADE_PASS], counts[FC_GRADE_WARNING],
                  counts[FC_GRADE_REJECT], counts[FC_GRADE_NOT_RUN]);
    if (verdict == FC_GRADE_REJECT)
        fc_set_error(
            error, FC_ERROR_CHECK, FC_COMMAND_LINE,
            "the cluster fails acceptance; `fabricast diagnose` on the same files looks for the cause");
    return verdict != FC_GRADE_REJECT;
}
