#include "sim/footprint.h"

#include "base/progress.h"
#include "sim/flow/traffic.h"

static void add_weight(FcIntern *numbers, FcLinkList *list, int32_t link, double weight)
{
    const int32_t index = fc_intern(numbers, &(int64_t){link});
    if (index == list->count)
        fc_link_list_add(list, link, 0);
    list->items[index].weight += weight;
}

void fc_link_list_merge(FcLinkList *list)
{
    g_autoptr(FcIntern) numbers = fc_intern_new(sizeof(int64_t));
    g_auto(FcLinkList) all = *list;
    *list = (FcLinkList){0};
    for (int32_t i = 0; i < all.count; i++)
        add_weight(numbers, list, all.items[i].link, all.items[i].weight);
}

bool fc_schedule_footprint(const FcJob *job, const FcSchedule *schedule, FcLinkList *links, GError **error)
{
    g_autoptr(FcIntern) numbers = fc_intern_new(sizeof(int64_t));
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
            if (!costs)
                return false;
            fc_meter_add(meter, 1);
            for (int32_t i = 0; i < program->connection_count; i++) {
                const double weight = repeats * fc_connection_weight(program, &program->connections[i]);
                for (int32_t j = costs->route_starts[i]; j < costs->route_starts[i + 1]; j++)
                    add_weight(numbers, links, costs->links.items[j].link,
                               weight * costs->links.items[j].weight);
            }
        }
    }
    return true;
}

double fc_schedule_wire_share_bytes(const FcJob *job, const FcSchedule *schedule)
{
    return (double)schedule->block_bytes / schedule->channels /
           job->cluster->model->protocols[schedule->protocol]->payload_share;
}
