/* The steps that "replay" has timed. */
#pragma once

#include "include/fabricast.h"
#include "report/report.h"
#include "study/timing/step.h"

/* The scenario is empty for a trace that was replayed as recorded. */
void fc_report_steps(FcReport *report, const FcScenario *scenario, const FcStepAnswer *answer);
/* As in fc_charts_write. */
bool fc_chart_steps(const char *path, const FcStepAnswer *answer, FcWarnings *warnings, GError **error);

/* Adds one to the report's structs. */
void fc_report_add_step(FcReport *report, const char *name, const FcStepSummary *step, double exposed_s);

/* The step's layout for the report's structs, or NULL. */
const FabricastLayout *fc_report_layout(FcReport *report, const FcStepSummary *step);
/* "parameters", "active_parameters", "stranded_gpus" and "layout". All but the third are null without a model.
 */
json_t *fc_model_step_json(const FcStepSummary *step);

/* Null where the capacity of the GPUs is not known. */
json_t *fc_fits_json(const FcStepSummary *step);
/* The exposed traffic of each parallel dimension. */
json_t *fc_exposed_json(const FcStepParts *parts);
