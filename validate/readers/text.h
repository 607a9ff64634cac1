/* What nccl-tests or `fabricast run` prints, among whatever else the job printed. */
#pragma once

#include "validate/readers/lines.h"

/* Starts at the current line, and appends to `runs`. It reads to the end, unless `starts_other_format` accepts
 * a line before the first run; that line then stays the current one. */
bool fc_runs_read_text(FcLines *lines, bool (*starts_other_format)(const char *line), GPtrArray *runs,
                       FcWarnings *warnings, GError **error);
