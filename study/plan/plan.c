#include "study/plan/plan.h"

static bool is_exported_from(const FcPlanGoal *goal, FcExportBasis basis)
{
    return goal->export && goal->export->basis == basis;
}

static bool read_runner(const FcSettings *options, const FcExport *export, FcRunsOn *runner, GError **error)
{
    static const char *const names[] = {"nccl", "msccl", "fabricast", NULL};
    const FcRunsOn implied = export ? export->runner : FC_RUNNER_ANY;
    int32_t index = FC_NONE;
    if (!fc_settings_choice(options, "for", names, &index, error))
        return false;
    *runner = index == FC_NONE ? implied : (FcRunsOn)(FC_RUNNER_NCCL + index);
    return implied == FC_RUNNER_ANY || *runner == implied ||
           fc_setting_fail(fc_settings_find(options, "for"), error,
                           "allows schedules that --emit %s cannot hold; leave it out", export->name);
}

bool fc_plan_goal_read(FcPlanGoal *goal, const FcOptions *options, GError **error)
{
    *goal = (FcPlanGoal){.path = fc_options_text(options, "output")};
    if (!fc_export_read(options->settings, &goal->export, error) ||
        !read_runner(options->settings, goal->export, &goal->runner, error))
        return false;
    const bool wants_json = fc_options_have(options, "json");
    const bool wants_csv = fc_options_have(options, "csv");
    goal->is_export_only = goal->export && !goal->path;
    goal->wants_advice = !goal->is_export_only && !wants_csv && !fc_options_have(options, "no-advice");
    goal->wants_schedules =
        !goal->is_export_only || goal->export->basis >= FC_FROM_SIZES_ASKED || fc_options_have(options, "plot");
    return !goal->is_export_only || !(wants_json || wants_csv) ||
           fc_fail(error, "--emit and --%s both want standard output; give the export a file with --output",
                   wants_json ? "json" : "csv");
}

/* Whether NCCL sends between some GPUs of a lone server through its NICs, which are faster than the path
 * between them. */
static bool nccl_splits_server(const FcJob *job)
{
    const FcNodeType *type = fc_job_type(job, 0);
    for (int32_t rank = 1; rank < job->rank_count && !job->cluster->fabric; rank++)
        if (type->gpus[job->ranks[rank].gpu].group != type->gpus[job->ranks[0].gpu].group)
            return true;
    return false;
}

/* A lone server has no fabric. A plan for NCCL needs one where NCCL would send through the NICs, and would
 * therefore count the server as several nodes. */
static bool open_scenario(FcScenario *scenario, const FcPlanGoal *goal, const FcOptions *options,
                          FcWarnings *warnings, GError **error)
{
    if (!fc_scenario_open(scenario, options, (FcScenarioSetup){0}, warnings, error))
        return false;
    if (goal->runner != FC_RUNNER_NCCL || !nccl_splits_server(scenario->job))
        return true;
    g_autoptr(FcSettings) room = fc_settings_new();
    fc_settings_set_integer(room, "reserve", 2, FC_COMMAND_LINE);
    g_auto(FcScenario) lone = *scenario;
    return fc_scenario_derive(scenario, lone.spec, &(FcChange){.options = room}, warnings, error);
}

static bool read_request(FcPlanAnswer *answer, const FcPlanGoal *goal, const FcOptions *options,
                         FcWarnings *warnings, GError **error)
{
    FcRequest *request = &answer->request;
    if (!fc_request_read(request, &answer->scenario, FC_ALLREDUCE, options, warnings, error))
        return false;
    const FcExport *export = goal->export;
    request->search.runner = goal->runner;
    request->wants_every_size = export ? export->basis == FC_FROM_EVERY_SIZE : goal->path != NULL;
    return !export || !export->prepare || export->prepare(request, options->settings, error);
}

/* Placement is chosen at the largest size. */
static void advise_on_placement(FcPlanAnswer *answer, const FcPlanGoal *goal)
{
    const FcRequest *request = &answer->request;
    if (!is_exported_from(goal, FC_FROM_PLACEMENT)) {
        if (!goal->wants_advice || !fc_placement_has_choice(request->planner->job))
            return;
        answer->skips_slow_placement = !fc_check_quick(request->planner, NULL);
        if (answer->skips_slow_placement)
            return;
    }
    const int32_t largest = fc_largest_size(request);
    const FcTiming given = answer->best.count > 0
                               ? fc_timing_of(&answer->best.verdicts[largest].nccl)
                               : (FcTiming){.bytes = g_array_index(request->sizes, int64_t, largest)};
    answer->placement = fc_placement_advise(request->planner, &request->search, given);
}

/* Fails if the search failed or the advised nodes cannot run the job. A host file is the exception: it is of
 * use where the given nodes cannot run the job and others can. */
static bool check_job_runs(const FcPlacementAdvice *placement, const FcPlanGoal *goal,
                           const GError *search_failure, GError **error)
{
    const GError *failure =
        placement->tried && !search_failure ? placement->advised->cannot_run : search_failure;
    const bool has_remedy = placement->tried && placement->given->cannot_run && !placement->advised->cannot_run;
    if (!failure || (has_remedy && is_exported_from(goal, FC_FROM_PLACEMENT)))
        return true;
    if (has_remedy)
        fc_set_error(error, (FcErrorCode)failure->code, FC_COMMAND_LINE,
                     "%s. --emit hostfile chooses free nodes that work", failure->message);
    else
        g_propagate_error(error, g_error_copy(failure));
    return false;
}

static void advise_on_faults_and_settings(FcPlanAnswer *answer)
{
    const FcRequest *request = &answer->request;
    const FcBestSchedules *best = &answer->best;
    if (answer->scenario.spec->faults->len > 0)
        answer->healthy = fc_healthy_plan(request->planner, &request->search, best->verdicts, best->count,
                                          &answer->no_healthy_plan);
    answer->has_setting_gains = answer->scenario.job->rank_count > 1;
    if (answer->has_setting_gains)
        answer->setting_gains =
            fc_setting_gains(request->planner, &request->search, best->verdicts, best->count);
}

bool fc_plan_collective(FcPlanAnswer *answer, const FcPlanGoal *goal, const FcOptions *options,
                        FcWarnings *warnings, GError **error)
{
    if (!open_scenario(&answer->scenario, goal, options, warnings, error) ||
        !read_request(answer, goal, options, warnings, error))
        return false;

    /* A failed search is not yet the end, since other nodes may be able to run the job. */
    g_autoptr(GError) failure = NULL;
    if (goal->wants_schedules)
        fc_find_best_schedules(&answer->best, &answer->request, warnings, &failure);
    if (!fc_check_not_cancelled(error))
        return false;
    advise_on_placement(answer, goal);
    if (!check_job_runs(&answer->placement, goal, failure, error))
        return false;

    if (goal->wants_advice && answer->best.count > 0)
        advise_on_faults_and_settings(answer);
    return fc_check_not_cancelled(error);
}

void fc_plan_answer_clear(FcPlanAnswer *answer)
{
    fc_setting_gains_clear(&answer->setting_gains);
    g_clear_error(&answer->no_healthy_plan);
    g_clear_pointer(&answer->healthy, g_array_unref);
    fc_placement_advice_clear(&answer->placement);
    fc_best_schedules_clear(&answer->best);
    fc_request_clear(&answer->request);
    fc_scenario_clear(&answer->scenario);
}

char *fc_plan_export(const FcPlanAnswer *answer, const FcPlanGoal *goal, const FcOptions *options,
                     FcWarnings *warnings, GError **error)
{
    const FcExportSource source = {&answer->request, &answer->best, &answer->placement, options->settings,
                                   warnings};
    return goal->export->text(&source, error);
}
