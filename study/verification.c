#include "study/verification.h"

#include "base/progress.h"
#include "planner/nccl/graph_plan.h"
#include "planner/planner.h"
#include "schedules/islands.h"
#include "schedules/verify/verify.h"

/* Proves the schedules at both ends of the entry's range. A recipe that cannot run is a wrong plan. */
static bool verify_entry(FcVerifier *verifier, FcPlanner *planner, const FcPlanEntry *entry, GError **error)
{
    g_autoptr(GError) refusal = NULL;
    FcOutcome ends[] = {{.bytes = entry->min_bytes, .recipe = entry->recipe},
                        {.bytes = entry->max_bytes, .recipe = entry->recipe}};
    if (entry->ranks != planner->job->rank_count)
        fc_fail(&refusal, "the recipe is for %d ranks, and the plan's job has %d", entry->ranks,
                planner->job->rank_count);
    for (int32_t i = 0; i < FC_COUNT(ends) && !refusal; i++)
        if (fc_planner_schedule(planner, &entry->recipe, ends[i].bytes, &ends[i].schedule, &refusal) &&
            !fc_verify(verifier, &ends[i].schedule, error))
            return false;
    /* Only faults and missing cables can cut a route, and tracing shows it. */
    const FcCluster *cluster = planner->job->cluster;
    if (!refusal && (cluster->spec->faults->len > 0 || !cluster->fabric || cluster->fabric->is_imported))
        fc_planner_predict(planner, FC_ENGINE_FLOW, &ends[1], 1, &refusal);
    if (refusal)
        fc_set_error(error, FC_ERROR_CHECK, FC_COMMAND_LINE, "%s", refusal->message);
    return !refusal;
}

/* Recipes of one algorithm share proofs, so each algorithm is a task. */
typedef struct {
    const FcJob *job;
    const GArray *entries;
    GError **problems; /* by entry */
    FcMeter *meter;
    int64_t steps[FC_EXPERTS + 1];
} Proofs;

static void prove_algorithm(int32_t algorithm, void *context)
{
    Proofs *proofs = context;
    g_autoptr(FcVerifier) verifier = fc_verifier_new();
    g_autoptr(FcPlanner) planner = NULL;
    for (int32_t i = 0; i < FC_LEN(proofs->entries); i++) {
        const FcPlanEntry *entry = &FC_ITEMS(proofs->entries, FcPlanEntry)[i];
        if ((int32_t)entry->recipe.algorithm != algorithm)
            continue;
        if (!fc_check_not_cancelled(&proofs->problems[i]))
            break;
        if (!planner || planner->collective != entry->collective) {
            fc_planner_free(planner);
            planner = fc_planner_new(proofs->job, entry->collective);
        }
        verify_entry(verifier, planner, entry, &proofs->problems[i]);
        fc_meter_add(proofs->meter, 1);
    }
    proofs->steps[algorithm] = fc_verifier_steps(verifier);
}

static bool prove_plan(FcVerification *verification, FcSpec *spec, FcWarnings *warnings, GError **error)
{
    if (!fc_scenario_build(&verification->scenario, spec, warnings, error))
        return false;
    g_autoptr(FcMeter) meter = fc_meter_new("proving recipes", FC_LEN(verification->entries));
    Proofs proofs = {verification->scenario.job, verification->entries, verification->problems, .meter = meter};
    fc_parallel_for(FC_COUNT(proofs.steps), 0, prove_algorithm, &proofs);
    for (int32_t i = 0; i < FC_COUNT(proofs.steps); i++)
        verification->steps += proofs.steps[i];
    /* A plan leaves the channels of a dispatch or combine to the job's NICs. */
    FcPlanEntry *entries = FC_ITEMS(verification->entries, FcPlanEntry);
    for (int32_t i = 0; i < FC_LEN(verification->entries); i++)
        if (entries[i].recipe.algorithm == FC_EXPERTS)
            entries[i].recipe.channels = fc_nic_turns(proofs.job);
    verification->ranks = verification->scenario.job->rank_count;
    return fc_check_not_cancelled(error);
}

/* The file's one entry is narrowed to the sizes at which MSCCL would use it. */
static void prove_msccl(FcVerification *verification, const FcMsccl *msccl)
{
    const FcMscclHead *head = fc_msccl_head(msccl);
    FcPlanEntry *entry = FC_ITEMS(verification->entries, FcPlanEntry);
    entry->min_bytes = head->min_bytes;
    entry->max_bytes = head->max_bytes > 0 ? head->max_bytes - 1 : entry->max_bytes;
    g_autoptr(FcVerifier) verifier = fc_verifier_new();
    fc_msccl_verify(verifier, msccl, &verification->problems[0]);
    verification->steps = fc_verifier_steps(verifier);
    verification->ranks = head->ranks;
    verification->is_msccl = true;
}

/* Fails on a problem that is no flaw of the schedule, but kept it from being proved. */
static bool conclude(FcVerification *verification, GError **error)
{
    verification->is_proved = true;
    for (int32_t i = 0; i < FC_LEN(verification->entries); i++) {
        const GError *problem = verification->problems[i];
        if (problem && problem->code != FC_ERROR_CHECK)
            return fc_fail_at(error, FC_ITEMS(verification->entries, FcPlanEntry)[i].origin, "%s",
                              problem->message);
        verification->is_proved &= !problem;
    }
    return true;
}

bool fc_verify_file(FcVerification *verification, const char *path, FcWarnings *warnings, GError **error)
{
    g_autoptr(FcXml) root = fc_xml_read(path, error);
    g_autoptr(FcPlan) plan =
        !root ? NULL : (fc_xml_is(root, "graphs") ? fc_graph_plan : fc_plan_from_xml)(root, error);
    if (!plan)
        return false;
    verification->entries = g_array_ref(plan->entries);
    verification->problems = FC_NEW(GError *, plan->entries->len);
    if (plan->msccl)
        prove_msccl(verification, plan->msccl);
    else if (!prove_plan(verification, g_steal_pointer(&plan->spec), warnings, error))
        return false;
    return conclude(verification, error);
}

void fc_verification_clear(FcVerification *verification)
{
    for (int32_t i = 0; verification->entries && i < FC_LEN(verification->entries); i++)
        g_clear_error(&verification->problems[i]);
    g_free(verification->problems);
    g_clear_pointer(&verification->entries, g_array_unref);
    fc_scenario_clear(&verification->scenario);
}

bool fc_verification_check(const FcVerification *verification, GError **error)
{
    for (int32_t i = 0; i < FC_LEN(verification->entries); i++) {
        if (!verification->problems[i])
            continue;
        fc_set_error(error, FC_ERROR_CHECK, FC_ITEMS(verification->entries, FcPlanEntry)[i].origin, "%s; %s",
                     verification->problems[i]->message,
                     verification->is_msccl ? "mend the file" : "mend the recipe or plan again");
        return false;
    }
    return true;
}
