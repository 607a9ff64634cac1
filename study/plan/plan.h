/* Plans the collective that a question's options describe: the cheapest schedules, and advice on placement,
 * settings and faults. */
#pragma once

#include "planner/advice/healthy.h"
#include "planner/advice/settings.h"
#include "study/plan/exports.h"

/* What the plan is for. */
typedef struct {
    const char *path;       /* of --output, or NULL */
    const FcExport *export; /* or NULL */
    FcRunsOn runner;
    bool is_export_only; /* the export takes the place of the report's text */
    bool wants_advice;
    bool wants_schedules; /* some exports need no search */
} FcPlanGoal;

bool fc_plan_goal_read(FcPlanGoal *goal, const FcOptions *options, GError **error);

typedef struct {
    FcScenario scenario;
    FcRequest request;
    FcBestSchedules best;        /* may be empty for an export that needs no search */
    FcPlacementAdvice placement; /* `tried` is NULL if there is none */
    bool skips_slow_placement;   /* there is a choice of nodes, but timing it would take too long */
    GArray *healthy;             /* FcHealthyRow by size, on a cluster with faults; or NULL */
    GError *no_healthy_plan;     /* why such a cluster has no rows, or NULL */
    bool has_setting_gains;
    FcSettingGains setting_gains;
} FcPlanAnswer;

/* The answer starts from {0}, must not move, and is to be cleared even on failure. */
bool fc_plan_collective(FcPlanAnswer *answer, const FcPlanGoal *goal, const FcOptions *options,
                        FcWarnings *warnings, GError **error);
void fc_plan_answer_clear(FcPlanAnswer *answer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FcPlanAnswer, fc_plan_answer_clear)

/* The text of the goal's export, or NULL. */
char *fc_plan_export(const FcPlanAnswer *answer, const FcPlanGoal *goal, const FcOptions *options,
                     FcWarnings *warnings, GError **error);
