/* The acceptance tests of the cluster that a question's options describe. */
#pragma once

#include "study/scenario/open.h"
#include "validate/acceptance/tests.h"

typedef struct {
    FcScenario scenario;
    GArray *tests; /* FcAcceptanceTest; at least one */
} FcAcceptanceListing;

/* Both start from {0}, and leave a listing that is to be cleared even on failure. The second is for whoever is
 * to run the tests, and also warns of the NICs that they do not cover. */
bool fc_acceptance_listing_open(FcAcceptanceListing *listing, const FcOptions *options, FcWarnings *warnings,
                                GError **error);
bool fc_list_acceptance_tests(FcAcceptanceListing *listing, const FcOptions *options, FcWarnings *warnings,
                              GError **error);
void fc_acceptance_listing_clear(FcAcceptanceListing *listing);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FcAcceptanceListing, fc_acceptance_listing_clear)

void fc_warn_of_spare_nics(FcWarnings *warnings, const FcAcceptanceTest *test);
