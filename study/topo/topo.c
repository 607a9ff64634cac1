#include "study/topo/topo.h"

bool fc_examine_cluster(FcTopoAnswer *answer, FcSpec **detected, const FcOptions *options, FcWarnings *warnings,
                        GError **error)
{
    FcScenario *scenario = &answer->scenario;
    if (!fc_scenario_open(scenario, options, (FcScenarioSetup){.stored = detected}, warnings, error))
        return false;
    answer->summary = fc_cluster_summary(scenario, warnings);
    if (fc_options_have(options, "matrix")) {
        answer->matrix = fc_path_matrix(fc_job_type(scenario->job, 0));
        return true;
    }
    return fc_list_defects(&answer->defects, scenario, warnings, error) &&
           (!fc_options_have(options, "against") ||
            fc_check_against_design(&answer->design_check, scenario, options, warnings, error));
}

void fc_topo_answer_clear(FcTopoAnswer *answer)
{
    fc_design_check_clear(&answer->design_check);
    fc_defect_list_clear(&answer->defects);
    fc_path_matrix_clear(&answer->matrix);
    fc_cluster_summary_clear(&answer->summary);
    fc_scenario_clear(&answer->scenario);
}
