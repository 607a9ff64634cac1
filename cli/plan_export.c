#include "cli/plan_export.h"

#include "base/units.h"
#include "planner/export_env.h"
#include "planner/export_hostfile.h"
#include "planner/export_tuner.h"
#include "planner/graph_xml.h"
#include "schedules/msccl.h"

int32_t fc_largest_size(const FcRequest *request)
{
    const int64_t *sizes = FC_ITEMS(request->sizes, int64_t);
    int32_t largest = 0;
    for (int32_t i = 1; i < FC_LEN(request->sizes); i++)
        largest = sizes[i] > sizes[largest] ? i : largest;
    return largest;
}

static char *tuner_text(const FcExportSource *source, GError **error)
{
    return fc_export_tuner(source->request->planner, source->findings->entries, error);
}

static char *env_text(const FcExportSource *source, GError **error)
{
    const FcRequest *request = source->request;
    return fc_export_env(request->planner, source->findings->verdicts, FC_LEN(request->sizes), error);
}

static char *graph_text(const FcExportSource *source, GError **error)
{
    return fc_export_graph(source->request->planner->graphs, error);
}

static char *msccl_text(const FcExportSource *source, GError **error)
{
    const FcVerdict *verdict = &source->findings->verdicts[fc_largest_size(source->request)];
    if (verdict->is_tie || fc_verdict_gain(verdict) < 1)
        fc_warn(source->warnings, "at %s this schedule %s NCCL's own choice, so there is no gain in loading it",
                fc_format_bytes(verdict->bytes).text, verdict->is_tie ? "ties with" : "is slower than");
    return fc_msccl_text(&verdict->best.schedule, error);
}

static char *hostfile_text(const FcExportSource *source, GError **error)
{
    return fc_export_hostfile(source->request->planner->job->cluster, source->placement->advised->nodes,
                              source->warnings, error);
}

static const FcExport kinds[] = {
    {"tuner", FC_RUNNER_NCCL, FC_FROM_EVERY_SIZE, tuner_text},
    {"env", FC_RUNNER_NCCL, FC_FROM_SIZES_ASKED, env_text},
    {"graph", FC_RUNNER_NCCL, FC_FROM_JOB, graph_text},
    {"msccl", FC_RUNNER_MSCCL, FC_FROM_SIZES_ASKED, msccl_text},
    {"hostfile", FC_RUNNER_ANY, FC_FROM_PLACEMENT, hostfile_text},
};

bool fc_export_read(const FcSettings *options, const FcExport **kind, GError **error)
{
    const char *names[G_N_ELEMENTS(kinds) + 1] = {NULL};
    for (int32_t i = 0; i < FC_COUNT(kinds); i++)
        names[i] = kinds[i].name;
    int32_t index = FC_NONE;
    if (!fc_settings_choice(options, "emit", names, &index, error))
        return false;
    if (index != FC_NONE)
        *kind = &kinds[index];
    return true;
}
