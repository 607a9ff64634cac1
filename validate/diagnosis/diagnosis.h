/* Why a cluster is slower than predicted, from the times, logs, settings and counters in a question's files. */
#pragma once

#include "validate/measured.h"

typedef struct {
    FcEvidence evidence;
    FcMeasured measured; /* may have no run, or runs that could not be predicted */
    GPtrArray *findings; /* FcFinding, in the order of fc_findings_sort */
} FcDiagnosis;

/* Leaves a diagnosis that is to be cleared even on failure. */
bool fc_diagnose(FcDiagnosis *diagnosis, const FcOptions *options, FcWarnings *warnings, GError **error);
void fc_diagnosis_clear(FcDiagnosis *diagnosis);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FcDiagnosis, fc_diagnosis_clear)
