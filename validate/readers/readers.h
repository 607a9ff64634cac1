/* Reads benchmark results of any known format, which is found from their content. */
#pragma once

#include "validate/readers/lines.h"
#include "validate/run.h"

/* As fc_runs_read, but a file may have no run. */
bool fc_runs_read_lines(FcLines *lines, GPtrArray *runs, FcWarnings *warnings, GError **error);
