#include "exec/launch/tally.h"

FcTally fc_tally_new(const FcTrial *trial, FcWarnings *warnings)
{
    return (FcTally){.trial = trial,
                     .warnings = warnings,
                     .seats = FC_NEW(FcSeat, trial->job->rank_count),
                     .deliveries = FC_ARRAY_OF(FcDelivery)};
}

void fc_tally_clear(FcTally *tally)
{
    g_free(tally->seats);
    g_array_unref(tally->deliveries);
}

static bool is_last_report(FcTally *tally)
{
    tally->reports = (tally->reports + 1) % tally->trial->job->rank_count;
    return tally->reports == 0;
}

static bool add_seat(FcTally *tally, int32_t rank, const void *payload, GError **error)
{
    FcSeat *seat = memcpy(&tally->seats[rank], payload, sizeof *seat);
    seat->host[sizeof seat->host - 1] = seat->gpu_name[sizeof seat->gpu_name - 1] = '\0';
    seat->device = CLAMP(seat->device, FC_RUN_ON_HOST, FC_RUN_ON_NCCL);
    seat->transport = CLAMP(seat->transport, FC_TRANSPORT_SHM, FC_TRANSPORT_NCCL);
    tally->is_seated = is_last_report(tally);
    return !tally->is_seated ||
           tally->trial->observer.seated(tally->trial->observer.context, tally->seats, error);
}

static gint by_sender_and_peer(gconstpointer one, gconstpointer other)
{
    const FcDelivery *a = one;
    const FcDelivery *b = other;
    return a->from != b->from ? FC_COMPARE(a->from, b->from) : FC_COMPARE(a->to, b->to);
}

static bool add_times(FcTally *tally, const void *payload, GError **error)
{
    const FcTrial *trial = tally->trial;
    FcRankTimes times;
    memcpy(&times, payload, sizeof times);
    for (int32_t place = 0; place < FC_PLACE_COUNT; place++) {
        tally->sum.time_s[place] += times.time_s[place] / trial->job->rank_count;
        tally->sum.wrong[place] += times.wrong[place];
        tally->wrong += times.wrong[place];
    }
    tally->sum.is_emulated |= times.is_emulated != 0;
    if (!is_last_report(tally))
        return true;
    g_array_sort(tally->deliveries, by_sender_and_peer);
    tally->sum.deliveries = tally->deliveries;
    const bool ok = trial->observer.measured(trial->observer.context, tally->cases_done++, &tally->sum, error);
    tally->sum = (FcMeasurement){0};
    g_array_set_size(tally->deliveries, 0);
    return ok;
}

bool fc_tally_add(FcTally *tally, FcFrame frame, const void *payload, GError **error)
{
    const bool awaits_case = tally->is_seated && tally->cases_done < tally->trial->case_count;
    const size_t bytes = (size_t)frame.bytes;
    if (frame.kind == FC_FRAME_SEAT && !tally->is_seated && bytes == sizeof(FcSeat))
        return add_seat(tally, frame.rank, payload, error);
    if (frame.kind == FC_FRAME_TIMES && awaits_case && bytes == sizeof(FcRankTimes))
        return add_times(tally, payload, error);
    if (frame.kind == FC_FRAME_DELIVERIES && awaits_case && bytes % sizeof(FcDelivery) == 0)
        g_array_append_vals(tally->deliveries, payload, (guint)(bytes / sizeof(FcDelivery)));
    else if (frame.kind == FC_FRAME_WARNING)
        fc_warn(tally->warnings, "%.*s", frame.bytes, (const char *)payload);
    else
        return fc_fail_run(error, "rank %d sent a damaged message", frame.rank);
    return true;
}
