/* An acceptance contract as `sim --acceptance` lists it, and the verdict of "validate" against it. */
#pragma once

#include "report/report.h"
#include "validate/acceptance/listing.h"
#include "validate/acceptance/verdict.h"

/* Its JSON is the contract file. */
void fc_report_acceptance_listing(FcReport *report, const FcAcceptanceListing *listing);
void fc_report_acceptance_verdict(FcReport *report, const FcAcceptanceVerdict *verdict);
