#include "validate/diagnosis/evidence.h"

#include "validate/diagnosis/environment.h"
#include "validate/readers/readers.h"

FcEvidence fc_evidence_new(void)
{
    return (FcEvidence){fc_setup_log_new(), fc_settings_new(), fc_counters_new(), .known_lines = 0};
}

void fc_evidence_clear(FcEvidence *evidence)
{
    fc_setup_log_free(evidence->log);
    g_ptr_array_unref(evidence->variables);
    fc_counters_free(evidence->counters);
}

static void read_line(void *context, const char *line, FcOrigin origin)
{
    FcEvidence *evidence = context;
    const int64_t records = evidence->log->records;
    const bool is_nccl = fc_setup_log_read(evidence->log, line, origin);
    const bool is_setting =
        fc_environment_read(&(FcEnvironment){evidence->variables, evidence->warnings}, line, origin);
    evidence->known_lines += (!is_nccl && fc_counters_read(evidence->counters, line, origin)) || is_setting ||
                             evidence->log->records > records;
}

bool fc_evidence_read(FcEvidence *evidence, const char *path, GPtrArray *runs, FcWarnings *warnings,
                      GError **error)
{
    g_autoptr(FcLines) lines = fc_lines_open(path, error);
    if (!lines)
        return false;
    const int64_t known_lines = evidence->known_lines;
    const guint earlier_runs = runs->len;
    evidence->warnings = warnings;
    lines->watch = read_line;
    lines->watcher = evidence;
    return fc_runs_read_lines(lines, runs, warnings, error) &&
           (evidence->known_lines > known_lines || runs->len > earlier_runs ||
            fc_fail_at(
                error, fc_origin(path, 0),
                "the file holds no timed row, NCCL log line, perfquery counter or variable; give the output of "
                "nccl-tests, a log of NCCL_DEBUG=INFO or a job script, and describe the cluster with "
                "--cluster"));
}
