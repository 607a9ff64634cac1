#include "study/timing/baselines.h"

/* Fills in each original's step time under other conditions. */
static bool time_steps(const FcReplay *replay, const FcTenants *tenants, double *steps_s, GError **error)
{
    g_autofree FcStepTime *results = FC_NEW(FcStepTime, replay->tenant_count);
    const bool ok = fc_replay(replay, results, error);
    for (int32_t i = 0; ok && i < tenants->original_count; i++)
        steps_s[i] = fc_tenants_mean_step(tenants, results, i).step_s;
    for (int32_t i = 0; i < replay->tenant_count; i++)
        fc_step_time_clear(&results[i]);
    return ok;
}

static bool time_alone(const FcReplay *replay, int32_t tenant, double *step_s, GError **error)
{
    g_auto(FcStepTime) result = {0};
    const bool ok = fc_replay_alone(replay, tenant, &result, error);
    *step_s = result.step_s;
    return ok;
}

bool fc_time_baselines(const FcStepAnswer *answer, const FcStepSetting *setting, GError **error)
{
    const FcReplay *replay = &answer->replay;
    const FcTenants *tenants = &answer->tenants;
    const FcCallPolicy *policy = &setting->policy;
    const FcCallPolicy nccls = {0};
    FcReplay by_nccl = *replay;
    FcReplay healthy = *replay;
    by_nccl.scheduler = fc_scheduler_of(&nccls);
    healthy.epoch_count = 1;
    g_autofree double *nccl_s = FC_NEW(double, tenants->original_count);
    g_autofree double *healthy_s = FC_NEW(double, tenants->original_count);
    if (((policy->wants_best || policy->plan || policy->search.limits.algorithms) &&
         !time_steps(&by_nccl, tenants, nccl_s, error)) ||
        (replay->epoch_count > 1 && !time_steps(&healthy, tenants, healthy_s, error)))
        return false;
    for (int32_t i = 0; i < tenants->original_count; i++) {
        answer->steps[i].baselines = (FcBaselines){0, nccl_s[i], healthy_s[i]};
        if (replay->tenant_count > 1 && !time_alone(replay, i, &answer->steps[i].baselines.alone_s, error))
            return false;
    }
    return true;
}
