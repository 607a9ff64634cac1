/* Passes or rejects a cluster: the runs in a question's files, graded against a contract. */
#pragma once

#include "validate/acceptance/grading.h"
#include "validate/measured.h"

typedef struct {
    FcAcceptanceTest test; /* a copy that owns nothing */
    const FcRun *run;      /* NULL for a test that no run was graded for */
    FcGrading grading;
} FcTestResult;

typedef struct {
    GArray *tests; /* FcAcceptanceTest: those of --contract, or else of the cluster that the options describe */
    FcMeasured measured;
    GArray *results;      /* FcTestResult, test by test */
    FcCoverage *coverage; /* by test */
    int32_t
        runs[FC_GRADE_REJECT + 1]; /* by grade; FC_GRADE_NOT_RUN counts those still needed to test every node */
    FcGrade grade;                 /* the worst of any run */
} FcAcceptanceVerdict;

/* Starts from {0}, and leaves a verdict that is to be cleared even on failure. A rejection is no failure. */
bool fc_judge_acceptance(FcAcceptanceVerdict *verdict, const FcOptions *options, FcWarnings *warnings,
                         GError **error);
void fc_acceptance_verdict_clear(FcAcceptanceVerdict *verdict);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FcAcceptanceVerdict, fc_acceptance_verdict_clear)

/* Fails with FC_ERROR_CHECK if the cluster is rejected. */
bool fc_acceptance_verdict_check(const FcAcceptanceVerdict *verdict, GError **error);
