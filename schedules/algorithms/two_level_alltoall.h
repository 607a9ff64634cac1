/* All-to-all in two levels. Inside each island, GPU j collects what is meant for GPU j of any island; then the
 * GPUs of each rail exchange it. A rank has one network peer an island, and not one a rank.
 * Islands of different sizes are cut into equal parts, which then count as the islands. */
#pragma once

#include "schedules/algorithm.h"

/* Why it cannot run on this job, or NULL if it can. */
const char *fc_why_no_two_levels(const FcJob *job);
void fc_build_two_levels(const FcBuildArgs *args);
