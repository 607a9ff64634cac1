#include "topologies/scenario.h"

#include "tests/support.h"

static FcSettings *setting_of(const char *name, const char *value)
{
    FcSettings *settings = keep(fc_settings_new(), (GDestroyNotify)g_ptr_array_unref);
    fc_settings_set(settings, name, value, FC_OPTION);
    return settings;
}

TEST(a_derived_scenario_has_the_change_and_leaves_its_base_alone)
{
    const FcJob *job = job_of("--node h100 --nodes 4 --fault gdr-off --env NCCL_NVLS_ENABLE=0");
    const FcSpec *base = job->cluster->spec;
    const FcChange change = {.drops_faults = true,
                             .unset = FC_NAMES("NCCL_NVLS_ENABLE"),
                             .options = setting_of("use-nodes", "2"),
                             .parameters = setting_of("gpu.*.copy_gbs", "1")};
    g_auto(FcScenario) derived = {0};
    ck_assert(fc_scenario_derive(&derived, base, &change, NULL, NULL));
    ck_assert_int_eq(derived.job->node_count, 2);
    ck_assert_int_eq(FC_LEN(derived.spec->faults), 0);
    ck_assert(derived.cluster->allows_nvls);
    assert_near(fc_job_gpu(derived.job, 0)->model->copy_bytes_per_s, 1e9, 1e-9);

    ck_assert_int_eq(FC_LEN(base->faults), 1);
    ck_assert(fc_settings_find(base->variables, "NCCL_NVLS_ENABLE"));
    ck_assert(!fc_settings_find(base->settings, "use-nodes"));
    ck_assert(!fc_settings_find(base->parameters, "gpu.*.copy_gbs"));
}

TEST(a_derived_job_that_does_not_fit_leaves_the_cluster_built)
{
    const FcSpec *base = job_of("--node h100 --nodes 2")->cluster->spec;
    g_auto(FcScenario) derived = {0};
    ck_assert(
        !fc_scenario_derive(&derived, base, &(FcChange){.options = setting_of("use-nodes", "3")}, NULL, NULL));
    ck_assert(derived.cluster && !derived.job);
}
