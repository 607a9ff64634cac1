#include "sim/footprint.h"

#include "base/progress.h"
#include "sim/flow/traffic.h"
#include "sim/link_sums.h"

bool fc_schedule_footprint(const FcJob *job, const FcSchedule *schedule, FcLinkList *links, GError **error)
{
    g_auto(FcLinkSums) sums = fc_link_sums_new(job->cluster->link_count);
    const int32_t period = fc_traffic_period(job, schedule->layout, FC_SHORTCUTS_ON);
    g_autoptr(FcMeter) meter =
        fc_meter_new("adding up loads", (int64_t)MIN(schedule->channels, period) *
                                            FC_LEN(fc_layout_channel(schedule->layout, 0)->lanes));
    for (int32_t channel = 0; channel < MIN(schedule->channels, period); channel++) {
        const FcChannel *lanes = fc_layout_channel(schedule->layout, channel);
        const int32_t repeats = fc_ceil_div32(schedule->channels - channel, period);
        for (int32_t lane = 0; lane < FC_LEN(lanes->lanes); lane++) {
            g_autoptr(FcProgram) program = fc_program_new(lanes, lane, 1);
            g_autoptr(FcCosts) costs = fc_costs_new(job, program, channel, schedule->protocol, error);
            if (!costs || !fc_check_not_cancelled(error))
                return false;
            fc_meter_add(meter, 1);
            for (int32_t i = 0; i < program->connection_count; i++) {
                const double weight = repeats * fc_connection_weight(program, &program->connections[i]);
                for (int32_t j = costs->route_starts[i]; j < costs->route_starts[i + 1]; j++)
                    fc_link_sums_add(&sums, costs->links.items[j].link, weight * costs->links.items[j].weight);
            }
        }
    }
    *links = fc_link_sums_take(&sums);
    return true;
}

double fc_schedule_wire_share_bytes(const FcJob *job, const FcSchedule *schedule)
{
    return (double)schedule->block_bytes / schedule->channels /
           fc_schedule_protocol(job, schedule)->payload_share;
}

static void footprint_clear(gpointer links)
{
    fc_link_list_clear(links);
}

GArray *fc_footprints_new(void)
{
    GArray *footprints = FC_ARRAY_OF(FcLinkList);
    g_array_set_clear_func(footprints, footprint_clear);
    return footprints;
}

bool fc_footprints_add(GArray *footprints, const FcJob *job, const FcOutcome *outcomes, int32_t count,
                       int32_t *indices, GError **error)
{
    const int32_t earlier = FC_LEN(footprints);
    g_autoptr(FcIntern) shapes = fc_intern_new(3 * sizeof(uint64_t));
    for (int32_t i = 0; i < count; i++) {
        const FcSchedule *schedule = &outcomes[i].schedule;
        const uint64_t shape[] = {(uintptr_t)schedule->layout, (uint64_t)schedule->channels,
                                  fc_route_class_of(schedule->protocol)};
        indices[i] = earlier + fc_intern(shapes, shape);
        if (indices[i] < FC_LEN(footprints))
            continue;
        FcLinkList links = {0};
        if (!fc_schedule_footprint(job, schedule, &links, error))
            return false;
        g_array_append_val(footprints, links);
    }
    return true;
}
