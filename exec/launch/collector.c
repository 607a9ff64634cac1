#include "exec/launch/collector.h"

FcCollector fc_collector_new(const FcRunConfig *config, FcWarnings *warnings)
{
    return (FcCollector){.config = config,
                         .warnings = warnings,
                         .peers = FC_NEW(FcPeerInfo, config->job->rank_count),
                         .traffic = FC_ARRAY_OF(FcPeerTraffic)};
}

void fc_collector_clear(FcCollector *collector)
{
    g_free(collector->peers);
    g_array_unref(collector->traffic);
}

static bool is_last_report(FcCollector *collector)
{
    collector->reports = (collector->reports + 1) % collector->config->job->rank_count;
    return collector->reports == 0;
}

static bool add_peer_info(FcCollector *collector, int32_t rank, const void *payload, GError **error)
{
    FcPeerInfo *info = memcpy(&collector->peers[rank], payload, sizeof *info);
    info->host[sizeof info->host - 1] = info->gpu_name[sizeof info->gpu_name - 1] = '\0';
    info->device = CLAMP(info->device, FC_RUN_ON_HOST, FC_RUN_ON_NCCL);
    info->transport = CLAMP(info->transport, FC_TRANSPORT_SHM, FC_TRANSPORT_NCCL);
    collector->has_all_peers = is_last_report(collector);
    return !collector->has_all_peers ||
           collector->config->observer.started(collector->config->observer.context, collector->peers, error);
}

static gint by_sender_and_peer(gconstpointer one, gconstpointer other)
{
    const FcPeerTraffic *a = one;
    const FcPeerTraffic *b = other;
    return a->from != b->from ? FC_COMPARE(a->from, b->from) : FC_COMPARE(a->to, b->to);
}

static bool add_times(FcCollector *collector, const void *payload, GError **error)
{
    const FcRunConfig *config = collector->config;
    FcRankTimes times;
    memcpy(&times, payload, sizeof times);
    for (int32_t place = 0; place < FC_PLACE_COUNT; place++) {
        collector->sum.time_s[place] += times.time_s[place] / config->job->rank_count;
        collector->sum.wrong[place] += times.wrong[place];
        collector->wrong += times.wrong[place];
    }
    collector->sum.is_emulated |= times.is_emulated != 0;
    if (!is_last_report(collector))
        return true;
    g_array_sort(collector->traffic, by_sender_and_peer);
    collector->sum.traffic = collector->traffic;
    const bool ok =
        config->observer.measured(config->observer.context, collector->cases_done++, &collector->sum, error);
    collector->sum = (FcMeasurement){0};
    g_array_set_size(collector->traffic, 0);
    return ok;
}

bool fc_collector_add(FcCollector *collector, FcFrame frame, const void *payload, GError **error)
{
    const bool awaits_case = collector->has_all_peers && collector->cases_done < collector->config->case_count;
    const size_t bytes = (size_t)frame.bytes;
    if (frame.kind == FC_FRAME_PEER_INFO && !collector->has_all_peers && bytes == sizeof(FcPeerInfo))
        return add_peer_info(collector, frame.rank, payload, error);
    if (frame.kind == FC_FRAME_TIMES && awaits_case && bytes == sizeof(FcRankTimes))
        return add_times(collector, payload, error);
    if (frame.kind == FC_FRAME_TRAFFIC && awaits_case && bytes % sizeof(FcPeerTraffic) == 0)
        g_array_append_vals(collector->traffic, payload, (guint)(bytes / sizeof(FcPeerTraffic)));
    else if (frame.kind == FC_FRAME_WARNING)
        fc_warn(collector->warnings, "%.*s", frame.bytes, (const char *)payload);
    else
        return fc_fail_run(error, "rank %d sent a damaged message", frame.rank);
    return true;
}
