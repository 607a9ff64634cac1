#include "report/topo/topo.h"

#include "report/topo/audit.h"
#include "report/topo/matrix.h"
#include "report/topo/node_types.h"
#include "report/topo/summary.h"

void fc_report_topo(FcReport *report, const FcTopoAnswer *answer)
{
    const FcScenario *scenario = &answer->scenario;
    fc_report_cluster_summary(report, scenario, &answer->summary);
    fc_report_node_types(report, scenario->cluster, answer->summary.node_types);
    if (answer->matrix.count > 0) {
        const int32_t type = scenario->cluster->nodes[scenario->job->ranks->node].type;
        fc_report_path_matrix(report, &answer->matrix,
                              &FC_ITEMS(answer->summary.node_types, FcNodeTypeSummary)[type]);
    }
    if (answer->defects.found)
        fc_report_defects(report, &answer->defects, scenario->spec->sources->len > 0);
    if (answer->design_check.design)
        fc_report_design_check(report, &answer->design_check);
}
