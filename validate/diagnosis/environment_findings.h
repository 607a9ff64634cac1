/* Which of a job's settings do harm, or nothing. */
#pragma once

#include "validate/diagnosis/environment.h"

/* Adds the harmful settings and those that do not exist. A finding that a setting accounts for gets it as
 * evidence. */
void fc_environment_judge(const FcSettings *variables, const FcYardstick *yardstick, GPtrArray *findings);
