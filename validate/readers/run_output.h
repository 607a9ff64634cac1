/* What `fabricast run` prints. Its text, JSON and CSV have the same fields, and each row names its recipe. */
#pragma once

#include <jansson.h>

#include "validate/run.h"

/* `fields` has the row's and the job's, named as in JSON. A row that software emulated is counted and not kept.
 */
bool fc_run_add_output_row(FcRun *run, const FcSettings *fields, FcOrigin origin, FcWarnings *warnings,
                           GError **error);

bool fc_run_read_output_json(FcRun *run, json_t *root, FcWarnings *warnings, GError **error);

typedef struct {
    GRegex *title;
    GRegex *remark;
    GRegex *row;
} FcRunOutput;

FcRunOutput *fc_run_output_new(void);
void fc_run_output_free(FcRunOutput *text);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcRunOutput, fc_run_output_free)

/* If the line starts a run, the fields that hold for all its rows, to which later lines add; else NULL. */
FcSettings *fc_run_output_heading(const FcRunOutput *text, const char *line, FcOrigin origin);
bool fc_run_output_read(const FcRunOutput *text, const char *line, FcSettings *heading, FcRun *run,
                        FcOrigin origin, FcWarnings *warnings, GError **error);
