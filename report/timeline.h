/* A replayed step in the Trace Event format, which Perfetto opens. */
#pragma once

#include "study/timing/step.h"

/* Copies of the jobs are left out. */
bool fc_timeline_write(const char *path, const FcStepAnswer *answer, GError **error);
