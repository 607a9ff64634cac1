/* A plan as NCCL's environment variables, as far as they can express it. */
#pragma once

#include "planner/search/cheapest.h"

/* Shell lines that export the variables which the cluster's description implies, and those that gain on top. A
 * variable holds at every size, so it is set only if the simulation shows a gain beyond the model's error at
 * one of the results' sizes, a loss at none in this or the other common collectives, and NCCL's choice
 * untouched wherever the result is a tie. The lists are those of env_lists.h. */
char *fc_export_env(const FcPlanner *planner, const FcSearchResult *results, int32_t count, GError **error);
