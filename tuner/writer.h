/* Writes the table that the plugin reads. */
#pragma once

#include "schedules/plan_file.h"

/* What of the recipe NCCL cannot be asked for, to follow "a recipe that"; or NULL. */
const char *fc_tuner_obstacle(const FcRecipe *recipe);

/* A row for each FcPlanEntry that is no tie. Those must be free of obstacles. */
char *fc_tuner_table_text(const FcJob *job, const GArray *entries);
