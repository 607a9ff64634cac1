/* One reader a layout. Each starts at the current line, reads to the end, and appends to `runs`. */
#pragma once

#include "validate/readers/lines.h"
#include "validate/run.h"

/* As fc_runs_read, but a file may have no run. */
bool fc_runs_read_lines(FcLines *lines, GPtrArray *runs, FcWarnings *warnings, GError **error);

/* What nccl-tests prints, among whatever else the job printed. */
bool fc_runs_read_text(FcLines *lines, GPtrArray *runs, FcWarnings *warnings, GError **error);
/* What its -J option writes. */
bool fc_runs_read_json(FcLines *lines, GPtrArray *runs, FcWarnings *warnings, GError **error);
/* Sizes and times under a heading that gives their units. */
bool fc_runs_read_csv(FcLines *lines, GPtrArray *runs, FcWarnings *warnings, GError **error);

/* Fails once a file has more runs than can be predicted in reasonable time. */
bool fc_runs_check_count(const GPtrArray *runs, FcOrigin origin, GError **error);

bool fc_is_json_start(const char *line);
bool fc_is_csv_heading(const char *line);
