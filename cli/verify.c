#include "schedules/verify/verify.h"
#include "base/progress.h"
#include "cli/scenario.h"
#include "cli/table.h"
#include "planner/nccl/graph_plan.h"
#include "planner/planner.h"

static const FcColumn columns[] = {
    {"collective", "", "collective", true}, {"from", "(B)", "min_bytes", false},
    {"to", "(B)", "max_bytes", false},      {"algo", "", "algo", true},
    {"proto", "", "proto", true},           {"channels", "", "channels", false},
    {"verdict", "", "verdict", true},
};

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

static void report_entry(FcInvocation *invocation, FcTable *table, const FcPlanEntry *entry,
                         const GError *problem)
{
    const FcRecipe *recipe = &entry->recipe;
    fc_table_add(table, "%s", fc_collective_names[entry->collective]);
    fc_table_add(table, "%" PRId64, entry->min_bytes);
    fc_table_add(table, "%" PRId64, entry->max_bytes);
    fc_table_add(table, "%s", fc_algorithm_name(recipe->algorithm));
    fc_table_add(table, "%s", fc_protocol_names[recipe->protocol]);
    fc_table_add(table, "%d", recipe->channels);
    fc_table_add(table, "%s%s", problem ? "WRONG: " : "proved", problem ? problem->message : "");
    json_array_append_new(
        json_object_get(invocation->json, "results"),
        json_pack("{s:s, s:I, s:I, s:s, s:s, s:i, s:b, s:o}", "collective",
                  fc_collective_names[entry->collective], "min_bytes", (json_int_t)entry->min_bytes,
                  "max_bytes", (json_int_t)entry->max_bytes, "algo", fc_algorithm_name(recipe->algorithm),
                  "proto", fc_protocol_names[recipe->protocol], "channels", recipe->channels, "ok", !problem,
                  "problem", problem ? fc_json_text(problem->message) : json_null()));
}

typedef struct {
    FcInvocation *invocation;
    int64_t steps;
    FcTable *table;
    GError *first_problem;
} Audit;

/* Takes `problem` over. Fails if that is no flaw of the schedule, but keeps it from being proved. */
static bool note_entry(Audit *audit, const FcPlanEntry *entry, GError *taken, const char *remedy,
                       GError **error)
{
    g_autoptr(GError) problem = taken;
    if (problem && problem->code != FC_ERROR_CHECK)
        return fc_fail_at(error, entry->origin, "%s", problem->message);
    if (problem && !audit->first_problem)
        fc_set_error(&audit->first_problem, FC_ERROR_CHECK, entry->origin, "%s; %s", problem->message, remedy);
    report_entry(audit->invocation, audit->table, entry, problem);
    return true;
}

static bool audit_msccl(Audit *audit, const FcPlan *plan, GError **error)
{
    const FcMscclHead *head = fc_msccl_head(plan->msccl);
    FcPlanEntry entry = g_array_index(plan->entries, FcPlanEntry, 0);
    entry.min_bytes = head->min_bytes;
    entry.max_bytes = head->max_bytes > 0 ? head->max_bytes - 1 : entry.max_bytes;
    GError *problem = NULL;
    g_autoptr(FcVerifier) verifier = fc_verifier_new();
    fc_msccl_verify(verifier, plan->msccl, &problem);
    audit->steps = fc_verifier_steps(verifier);
    fc_print_line(audit->invocation, "# MSCCL schedule for %d ranks", head->ranks);
    json_object_set_new(audit->invocation->json, "ranks", json_integer(head->ranks));
    return note_entry(audit, &entry, problem, "mend the file", error);
}

/* Recipes of one algorithm share proofs, so each algorithm is a task. */
typedef struct {
    const FcJob *job;
    const GArray *entries;
    GError **problems; /* by entry */
    FcMeter *meter;
    int64_t steps[FC_ALGORITHM_COUNT];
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
        if (!planner || planner->collective != entry->collective) {
            fc_planner_free(planner);
            planner = fc_planner_new(proofs->job, entry->collective);
        }
        verify_entry(verifier, planner, entry, &proofs->problems[i]);
        fc_meter_add(proofs->meter, 1);
    }
    proofs->steps[algorithm] = fc_verifier_steps(verifier);
}

static bool audit_plan(Audit *audit, FcPlan *plan, GError **error)
{
    g_auto(FcScenario) scenario = {0};
    if (!fc_scenario_build(&scenario, g_steal_pointer(&plan->spec), audit->invocation->warnings, error))
        return false;
    g_autofree GError **problems = FC_NEW(GError *, plan->entries->len);
    g_autoptr(FcMeter) meter = fc_meter_new("proving recipes", FC_LEN(plan->entries));
    Proofs proofs = {scenario.job, plan->entries, problems, .meter = meter};
    fc_parallel_for(FC_ALGORITHM_COUNT, 0, prove_algorithm, &proofs);
    for (int32_t i = 0; i < FC_ALGORITHM_COUNT; i++)
        audit->steps += proofs.steps[i];
    bool ok = true;
    for (int32_t i = 0; i < FC_LEN(plan->entries); i++) {
        ok = ok && note_entry(audit, &FC_ITEMS(plan->entries, FcPlanEntry)[i], g_steal_pointer(&problems[i]),
                              "mend the recipe or plan again", error);
        g_clear_error(&problems[i]);
    }
    g_autofree char *where = fc_scenario_describe(&scenario);
    fc_print_line(audit->invocation, "# Plan for %s", where);
    json_object_set_new(audit->invocation->json, "ranks", json_integer(scenario.job->rank_count));
    return ok;
}

static bool run(FcInvocation *invocation, GError **error)
{
    if (!invocation->operand)
        return fc_fail(
            error,
            "verify needs a file; give one that `fabricast plan --output` wrote, MSCCL XML or NCCL graph XML");
    g_autoptr(FcXml) root = fc_xml_read(invocation->operand, error);
    g_autoptr(FcPlan) plan =
        !root ? NULL : (fc_xml_is(root, "graphs") ? fc_graph_plan : fc_plan_from_xml)(root, error);
    if (!plan)
        return false;
    g_autoptr(FcTable) table = fc_table_new(columns, FC_COUNT(columns));
    Audit audit = {invocation, 0, table, NULL};
    json_object_set_new(invocation->json, "results", json_array());
    const bool is_done = plan->msccl ? audit_msccl(&audit, plan, error) : audit_plan(&audit, plan, error);
    g_autoptr(GError) first_problem = audit.first_problem;
    if (!is_done)
        return false;

    fc_table_print(table, invocation);
    json_object_update_new(invocation->json,
                           json_pack("{s:b, s:I}", "ok", !first_problem, "steps", (json_int_t)audit.steps));
    if (first_problem) {
        g_propagate_error(error, g_steal_pointer(&first_problem));
        return false;
    }
    fc_print_line(invocation,
                  "# Every rank ends with exactly the right contributions, and nothing deadlocks (%" PRId64
                  " steps followed).",
                  audit.steps);
    return true;
}

const FcCommand fc_command_verify = {
    .name = "verify",
    .operand_name = "FILE",
    .summary = "Does this plan, or MSCCL schedule, compute the right result without deadlock?",
    .examples = "  fabricast plan superpod-256 --output plan.xml\n"
                "  fabricast verify plan.xml\n"
                "  fabricast verify allreduce-msccl.xml\n",
    .options = (const FcOption[]){{0}},
    .run = run,
};
