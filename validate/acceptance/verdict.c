#include "validate/acceptance/verdict.h"

#include "base/units.h"
#include "validate/acceptance/contract.h"
#include "validate/acceptance/listing.h"
#include "validate/readers/identify.h"
#include "validate/run_scenario.h"

typedef struct {
    bool is_of_network; /* it is graded against `network_test`, and against none of the contract's */
    FcAcceptanceTest network_test;
    bool has_test;
    bool is_graded;
} RunState;

static void add_result(FcAcceptanceVerdict *verdict, const FcAcceptanceTest *test, const FcRun *run,
                       FcGrading grading)
{
    const FcTestResult result = {*test, run, grading};
    g_array_append_val(verdict->results, result);
    verdict->runs[grading.grade] += run != NULL;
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

static FcGrading grade_run(FcAcceptanceVerdict *verdict, const FcAcceptanceTest *test, int32_t index,
                           RunState *state, FcWarnings *warnings)
{
    const FcRun *run = verdict->measured.runs->pdata[index];
    const FcGrading grading =
        fc_acceptance_grade(verdict->tests, test, run, verdict->measured.collectives[index]);
    if (grading.gap != FC_GAP_NONE)
        warn_of_gap(warnings, test, run, grading.gap);
    if (grading.grade != FC_GRADE_NOT_RUN)
        add_result(verdict, test, run, grading);
    state->has_test |= grading.gap != FC_GAP_NONE || grading.grade != FC_GRADE_NOT_RUN;
    state->is_graded |= grading.grade != FC_GRADE_NOT_RUN;
    return grading;
}

static void grade_test(FcAcceptanceVerdict *verdict, int32_t index, RunState *states, FcWarnings *warnings)
{
    const FcAcceptanceTest *test = &FC_ITEMS(verdict->tests, FcAcceptanceTest)[index];
    const GPtrArray *runs = verdict->measured.runs;
    const guint earlier = verdict->results->len;
    g_autoptr(GPtrArray) covering = g_ptr_array_new();
    for (int32_t i = 0; i < FC_LEN(runs); i++) {
        if (states[i].is_of_network)
            continue;
        const FcGrading grading = grade_run(verdict, test, i, &states[i], warnings);
        if (grading.grade != FC_GRADE_NOT_RUN && grading.gap == FC_GAP_NONE)
            g_ptr_array_add(covering, runs->pdata[i]);
    }
    if (verdict->results->len == earlier)
        add_result(verdict, test, NULL, (FcGrading){0});
    verdict->coverage[index] = fc_acceptance_coverage(test, covering);
    verdict->runs[FC_GRADE_NOT_RUN] += verdict->coverage[index].missing_runs;
    fc_warn_of_spare_nics(warnings, test);
}

static bool grade_runs(FcAcceptanceVerdict *verdict, FcWarnings *warnings, GError **error)
{
    const GArray *tests = verdict->tests;
    const FcMeasured *measured = &verdict->measured;
    verdict->results = FC_ARRAY_OF(FcTestResult);
    verdict->coverage = FC_NEW(FcCoverage, tests->len);
    g_autofree RunState *states = FC_NEW(RunState, measured->runs->len);
    for (int32_t i = 0; i < FC_LEN(measured->runs); i++)
        states[i].is_of_network = fc_acceptance_find_network_test(
            tests, measured->runs->pdata[i], measured->collectives[i], &states[i].network_test);
    for (int32_t i = 0; i < FC_LEN(tests); i++) {
        if (!fc_check_not_cancelled(error))
            return false;
        grade_test(verdict, i, states, warnings);
    }
    for (int32_t i = 0; i < FC_LEN(measured->runs); i++) {
        const FcRun *run = measured->runs->pdata[i];
        if (states[i].is_of_network)
            grade_run(verdict, &states[i].network_test, i, &states[i], warnings);
        if (run->has_wrong_results && !states[i].is_graded) {
            fc_warn_at(warnings, run->origin,
                       "the run is none of the tests, but its wrong results count as rejected");
            verdict->runs[FC_GRADE_REJECT]++;
        } else if (!states[i].has_test && measured->collectives[i] != FC_OTHER_COLLECTIVE) {
            fc_warn_at(
                warnings, run->origin,
                "the run is left out: it is none of the tests; run each with its command, variables included");
        }
    }
    return true;
}

static GArray *open_contract(const FcOptions *options, FcWarnings *warnings, GError **error)
{
    const char *path = fc_options_text(options, "contract");
    if (!path) {
        g_auto(FcOptions) of_cluster = fc_options_with_cluster_operand(options);
        g_auto(FcAcceptanceListing) listing = {0};
        return fc_acceptance_listing_open(&listing, &of_cluster, warnings, error)
                   ? g_steal_pointer(&listing.tests)
                   : NULL;
    }
    for (int32_t i = 0; i < FC_LEN(options->settings); i++) {
        const char *name = fc_settings_at(options->settings, i)->name;
        if (!g_strv_contains(FC_NAMES("contract", "acceptance", "collective", "json", "csv"), name)) {
            fc_fail(error, "--%s has no effect beside --contract, which holds the figures; leave it out", name);
            return NULL;
        }
    }
    if (options->faults->len + options->parameters->len + options->variables->len > 0) {
        fc_fail(error, "--fault, --set and --env have no effect beside --contract; leave them out");
        return NULL;
    }
    return fc_acceptance_read(path, error);
}

bool fc_judge_acceptance(FcAcceptanceVerdict *verdict, const FcOptions *options, FcWarnings *warnings,
                         GError **error)
{
    verdict->tests = open_contract(options, warnings, error);
    g_auto(FcEvidence) evidence = fc_evidence_new();
    if (!verdict->tests || !fc_measured_read(&verdict->measured, &evidence, options, warnings, error) ||
        !grade_runs(verdict, warnings, error))
        return false;
    int32_t *runs = verdict->runs;
    const FcSighting *failures = &evidence.log->failures;
    if (failures->count > 0) {
        fc_warn_at(warnings, failures->origin, "a run failed, which counts as rejected: %s",
                   evidence.log->failure);
        runs[FC_GRADE_REJECT]++;
    } else if (runs[FC_GRADE_PASS] + runs[FC_GRADE_WARNING] + runs[FC_GRADE_REJECT] == 0) {
        return fc_fail(
            error,
            "no run is one of the tests; run the commands of `fabricast sim --acceptance`, for this cluster");
    }
    if (runs[FC_GRADE_NOT_RUN] > 0)
        fc_warn(warnings, "the verdict is only of what was run; runs still needed to test every node: %d",
                runs[FC_GRADE_NOT_RUN]);
    verdict->grade = runs[FC_GRADE_REJECT]    ? FC_GRADE_REJECT
                     : runs[FC_GRADE_WARNING] ? FC_GRADE_WARNING
                                              : FC_GRADE_PASS;
    return true;
}

void fc_acceptance_verdict_clear(FcAcceptanceVerdict *verdict)
{
    g_free(verdict->coverage);
    g_clear_pointer(&verdict->results, g_array_unref);
    fc_measured_clear(&verdict->measured);
    g_clear_pointer(&verdict->tests, g_array_unref);
}

bool fc_acceptance_verdict_check(const FcAcceptanceVerdict *verdict, GError **error)
{
    if (verdict->grade == FC_GRADE_REJECT)
        fc_set_error(
            error, FC_ERROR_CHECK, FC_COMMAND_LINE,
            "the cluster fails acceptance; `fabricast diagnose` on the same files looks for the cause");
    return verdict->grade != FC_GRADE_REJECT;
}
