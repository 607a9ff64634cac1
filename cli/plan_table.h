/* The heart of `plan`: the search, and its table. */
#pragma once

#include "cli/request.h"

typedef struct {
    FcSearchResult *verdicts; /* one for each size asked */
    GArray *entries;          /* FcPlanEntry, by rising size */
} FcPlanReport;

/* Searches, and prints each size's verdict and the ranges between crossovers. */
bool fc_plan_report(FcInvocation *invocation, const FcScenario *scenario, const FcRequest *request,
                    FcPlanReport *findings, GError **error);
void fc_plan_report_clear(FcPlanReport *findings);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FcPlanReport, fc_plan_report_clear)
