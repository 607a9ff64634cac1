#include "report/measured.h"

char *fc_predicted_run_title(const FcPredictedRun *predicted)
{
    const FcSweep *sweep = &predicted->sweep;
    const char *collective = fc_collective_names[sweep->planner->collective];
    g_autofree char *where = fc_scenario_describe(&predicted->scenario);
    if (sweep->split)
        return g_strdup_printf("%s in %d groups at once, %s", collective, FC_LEN(sweep->split->groups), where);
    return g_strdup_printf("%s, %s", collective, where);
}

void fc_report_predicted_run(FcReport *report, const FcPredictedRun *predicted)
{
    const FcOrigin origin = predicted->sweep.run->origin;
    g_autofree char *title = fc_predicted_run_title(predicted);
    fc_report_line(report, "# %s:%d: %s", origin.file, origin.line, title);
    if (*predicted->from_file)
        fc_report_line(report, "#   from the file: %s", predicted->from_file);
}

json_t *fc_predicted_run_json(const FcPredictedRun *predicted)
{
    const FcSweep *sweep = &predicted->sweep;
    const FcJob *job = predicted->scenario.job;
    return json_pack("{s:o, s:i, s:s, s:i, s:i, s:o, s:i, s:o, s:i}", "file",
                     fc_json_text(sweep->run->origin.file), "line", sweep->run->origin.line, "collective",
                     fc_collective_names[sweep->planner->collective], "ranks", job->rank_count, "nodes",
                     job->node_count, "gpu", fc_json_text(fc_job_gpu(job, 0)->model->name), "rows",
                     FC_LEN(sweep->run->rows), "from_file", fc_json_text(predicted->from_file), "groups",
                     sweep->split ? FC_LEN(sweep->split->groups) : 1);
}

json_t *fc_predicted_runs_json(const FcMeasured *measured)
{
    json_t *list = json_array();
    for (int32_t i = 0; i < FC_LEN(measured->predicted); i++)
        json_array_append_new(list, fc_predicted_run_json(fc_predicted_run_at(measured, i)));
    return list;
}
