#include "validate/acceptance/listing.h"

#include "base/units.h"

static bool check_options(const FcOptions *options, GError **error)
{
    static const char *const refused[] = {
        "algo", "levels",  "proto", "channels",  "max-channels", "unhurried",  "ngpus", "engine",
        "plan", "explain", "plot",  "tolerance", "minbytes",     "stepfactor", "split", NULL};
    if (fc_options_have(options, "sizes") && fc_options_have(options, "maxbytes"))
        return fc_fail(error, "--sizes and -e both give the size; keep one");
    for (const char *const *name = refused; *name; name++)
        if (fc_options_have(options, *name))
            return fc_fail(error,
                           "--%s has no place in an acceptance test, which runs NCCL's own choice at one size; "
                           "leave it out",
                           *name);
    const char *stray = fc_find_routing_setting(options->settings);
    return !stray ||
           fc_fail(error, "--%s has no place in an acceptance test, which runs NCCL; leave it out", stray);
}

bool fc_acceptance_listing_open(FcAcceptanceListing *listing, const FcOptions *options, FcWarnings *warnings,
                                GError **error)
{
    const FcSettings *settings = options->settings;
    int32_t collective = FC_NONE;
    int64_t bytes = 0;
    if (!check_options(options, error) ||
        !fc_settings_choice(settings, "collective", fc_nccl_collective_names, &collective, error) ||
        !fc_settings_bytes(settings, "maxbytes", FC_KIB, FC_MAX_MESSAGE_BYTES, &bytes, error) ||
        !fc_settings_bytes(settings, "sizes", FC_KIB, FC_MAX_MESSAGE_BYTES, &bytes, error) ||
        !fc_scenario_open(&listing->scenario, options, (FcScenarioSetup){0}, warnings, error))
        return false;
    listing->tests = fc_acceptance_tests(listing->scenario.job, collective, bytes, warnings, error);
    return listing->tests != NULL;
}

bool fc_list_acceptance_tests(FcAcceptanceListing *listing, const FcOptions *options, FcWarnings *warnings,
                              GError **error)
{
    if (!fc_acceptance_listing_open(listing, options, warnings, error))
        return false;
    /* A test of the NICs comes first, if there is one. */
    fc_warn_of_spare_nics(warnings, FC_ITEMS(listing->tests, FcAcceptanceTest));
    return true;
}

void fc_acceptance_listing_clear(FcAcceptanceListing *listing)
{
    g_clear_pointer(&listing->tests, g_array_unref);
    fc_scenario_clear(&listing->scenario);
}

void fc_warn_of_spare_nics(FcWarnings *warnings, const FcAcceptanceTest *test)
{
    if (test->spare_nics > 0)
        fc_warn(warnings,
                "the nic test covers %d of a node's %d NICs, since a GPU with several can pass without one; "
                "test the others with ib_write_bw, or choose one for each GPU with NCCL_IB_HCA",
                test->nics, test->nics + test->spare_nics);
}
