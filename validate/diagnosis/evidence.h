/* Everything that some files say of a job. Each is read once, so it may be a pipe, and may hold any mix. */
#pragma once

#include "validate/diagnosis/counters.h"
#include "validate/diagnosis/log.h"
#include "validate/run.h"

typedef struct {
    FcSetupLog *log;
    FcSettings *variables;
    FcCounters *counters;
    int64_t known_lines;
    FcWarnings *warnings; /* while a file is read */
} FcEvidence;

FcEvidence fc_evidence_new(void);
void fc_evidence_clear(FcEvidence *evidence);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FcEvidence, fc_evidence_clear)

/* Appends the file's timed runs to `runs`. Fails if it holds nothing that is known. */
bool fc_evidence_read(FcEvidence *evidence, const char *path, GPtrArray *runs, FcWarnings *warnings,
                      GError **error);
