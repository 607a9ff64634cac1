/* The heart of `plan`: the search, and its table. */
#pragma once

#include "cli/request.h"

typedef struct {
    FcVerdict *verdicts; /* one for each size asked */
    GArray *entries;     /* FcPlanEntry, by rising size */
} FcFindings;

/* Searches, and prints each size's verdict and the ranges between crossovers. */
bool fc_plan_report(FcInvocation *invocation, const FcSite *site, const FcRequest *request,
                    FcFindings *findings, GError **error);
void fc_findings_clear(FcFindings *findings);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FcFindings, fc_findings_clear)
