#include "sim/replay/send_routes.h"

#include <stdlib.h>

#include "sim/replay/likeness.h"

enum {
    CHANNELS_COMPARED = 8, /* of a send, to tell whether two pairs' routes are alike */
    USUAL_CHANNELS = 4, /* of a large send over a network; any other count is routed again when it is needed */
};

FcSendRoutes fc_send_routes_new(const FcClusterEpoch *epoch)
{
    return (FcSendRoutes){epoch, .sums = fc_link_sums_new(epoch->jobs[0]->cluster->link_count)};
}

void fc_send_routes_clear(FcSendRoutes *routes)
{
    fc_link_list_clear(&routes->links);
    fc_link_list_clear(&routes->route.links);
    fc_link_sums_clear(&routes->sums);
}

/* NCCL splits a send into channels by the size and links of its whole communicator, and relays only through its
 * GPUs. */
bool fc_send_group_open(FcSendGroup *group, const FcClusterEpoch *epoch, int32_t tenant, const int32_t *ranks,
                        int32_t size, GError **error)
{
    *group = (FcSendGroup){tenant, .job = fc_job_part(epoch->jobs[tenant], ranks, size, error)};
    if (!group->job)
        return false;
    g_autofree int64_t *order = FC_NEW(int64_t, size);
    for (int32_t i = 0; i < size; i++)
        order[i] = (int64_t)ranks[i] << 32 | i;
    qsort(order, (size_t)size, sizeof *order, fc_order_int64);
    group->members = FC_NEW(int32_t, size);
    for (int32_t i = 0; i < size; i++) {
        const FcRank *rank = &group->job->ranks[i];
        group->members[order[i] & INT32_MAX] = i;
        group->kind = fc_mix(fc_mix_gpu(group->kind, epoch, tenant, rank),
                             (uint64_t)rank->island << 1 | (i > 0 && rank->node == rank[-1].node));
    }
    group->varied_channels = fc_route_depends_on_channel(group->job, true) ? CHANNELS_COMPARED : 1;
    return true;
}

void fc_send_group_clear(FcSendGroup *group)
{
    fc_job_free(group->job);
    g_free(group->members);
}

/* Adds the links of one of the pair's channels to `routes->sums`, and leaves the route in `routes->route`. */
static bool add_channel(FcSendRoutes *routes, const FcSendGroup *group, const FcSendPair *pair, int32_t channel,
                        GError **error)
{
    routes->route.links.count = 0;
    const bool ok = fc_route_between(group->job, (FcEndpoint){pair->ranks[0], FC_NONE},
                                     (FcEndpoint){pair->ranks[1], FC_NONE}, channel, &routes->route, error);
    fc_link_sums_add_list(&routes->sums, &routes->route.links, 1);
    return ok;
}

/* Keeps `routes->sums` as the links of the pair's first `channels`. */
static void keep_links(FcSendRoutes *routes, FcSendPair *pair, int32_t channels)
{
    const FcLinkList *links = &routes->sums.list;
    pair->routed_channels = channels;
    pair->first_link = routes->links.count;
    pair->link_count = links->count;
    for (int32_t i = 0; i < links->count; i++)
        fc_link_list_add(&routes->links, links->items[i].link, links->items[i].weight);
}

bool fc_send_pair_route(FcSendRoutes *routes, const FcSendGroup *group, FcSendPair *pair, uint64_t *signature,
                        GError **error)
{
    const double *rates = group->job->cluster->link_bytes_per_s;
    const FcLinkList *links = &routes->sums.list;
    uint64_t hash = group->kind;
    for (int32_t end = 0; end < 2; end++)
        hash = fc_mix_gpu(hash, routes->epoch, group->tenant, &group->job->ranks[pair->ranks[end]]);
    fc_link_sums_reset(&routes->sums);
    for (int32_t channels = 1; channels <= group->varied_channels; channels++) {
        if (!add_channel(routes, group, pair, channels - 1, error))
            return false;
        hash = fc_mix_rounded(hash, routes->route.latency_s);
        if (channels & (channels - 1))
            continue;
        double slowest_s = 0;
        for (int32_t i = 0; i < links->count; i++)
            slowest_s = MAX(slowest_s, links->items[i].weight / rates[links->items[i].link]);
        hash = fc_mix_rounded(hash, slowest_s);
        if (channels == MIN(group->varied_channels, USUAL_CHANNELS))
            keep_links(routes, pair, channels);
    }
    *signature = hash;
    return true;
}

/* The pair is known to have a route, and a channel only chooses among routes. */
void fc_send_pair_list_links(FcSendRoutes *routes, const FcSendGroup *group, FcSendPair *pair, int32_t channels,
                             FcLinkList *links)
{
    const int32_t routed = group->varied_channels > 1 ? channels : 1;
    if (pair->routed_channels != routed) {
        fc_link_sums_reset(&routes->sums);
        for (int32_t channel = 0; channel < routed; channel++)
            add_channel(routes, group, pair, channel, NULL);
        keep_links(routes, pair, routed);
    }
    for (int32_t i = pair->first_link; i < pair->first_link + pair->link_count; i++)
        fc_link_list_add(links, routes->links.items[i].link, routes->links.items[i].weight * channels / routed);
}
