/* A replayed step in the Trace Event format, which Perfetto opens. */
#pragma once

#include "sim/replay/replay.h"

/* `results` is by tenant. */
bool fc_timeline_write(const char *path, const FcReplay *replay, const FcStepTime *results, GError **error);
