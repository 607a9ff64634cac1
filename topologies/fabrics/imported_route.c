#include "topologies/fabrics/imported_route.h"

#include <math.h>

#include "topologies/fabrics/imported_graph.h"

#define EACH_HOP(hop, graph, at)                                                                               \
    const FcHop *hop = (graph)->hops + (graph)->switches[at].first_hop;                                        \
    (hop) < (graph)->hops + (graph)->switches[(at) + 1].first_hop;                                             \
    (hop)++

static bool leads_on(const FcImported *graph, const FcDistance *distances, int32_t at, const FcHop *hop)
{
    return distances[hop->far].hops == distances[at].hops - 1 &&
           fc_imported_trunk(graph, hop->trunk)->live_cables > 0;
}

static double onward_rate(const FcImported *graph, const FcDistance *distances, const FcHop *hop)
{
    return MIN(fc_imported_trunk(graph, hop->trunk)->rate_bytes_per_s,
               (double)distances[hop->far].rate_bytes_per_s);
}

/* `dominators` holds the nearest switch that all of a switch's paths cross. Together they carry no more
 * than it does. */
static void bound_rate(const FcImported *graph, FcDistance *distances, int32_t *dominators, int32_t at)
{
    double rate = 0;
    int32_t dominator = FC_NONE;
    for (EACH_HOP(hop, graph, at)) {
        if (!leads_on(graph, distances, at, hop))
            continue;
        rate += onward_rate(graph, distances, hop);
        for (int32_t other = hop->far; dominator != other;) {
            if (dominator == FC_NONE)
                dominator = other;
            else if (distances[dominator].hops >= distances[other].hops)
                dominator = dominators[dominator];
            else
                other = dominators[other];
        }
    }
    g_assert(dominator != FC_NONE);
    dominators[at] = dominator;
    distances[at].rate_bytes_per_s = MIN((float)rate, distances[dominator].rate_bytes_per_s);
}

static FcDistance *search(const FcImported *graph, int32_t destination)
{
    FcDistance *distances = FC_NEW(FcDistance, graph->switch_count);
    g_autofree int32_t *queue = FC_NEW(int32_t, graph->switch_count);
    g_autofree int32_t *dominators = FC_NEW(int32_t, graph->switch_count);
    for (int32_t i = 0; i < graph->switch_count; i++)
        distances[i].hops = FC_NONE;
    distances[destination] = (FcDistance){0, INFINITY};
    queue[0] = destination;
    for (int32_t done = 0, queued = 1; done < queued; done++) {
        const int32_t at = queue[done];
        if (at != destination)
            bound_rate(graph, distances, dominators, at);
        for (EACH_HOP(hop, graph, at)) {
            if (distances[hop->far].hops == FC_NONE && fc_imported_trunk(graph, hop->trunk)->live_cables > 0) {
                distances[hop->far].hops = distances[at].hops + 1;
                queue[queued++] = hop->far;
            }
        }
    }
    return distances;
}

static const FcDistance *towards(const FcImported *graph, int32_t destination)
{
    FcDistance **slot = &graph->towards[destination];
    if (g_once_init_enter(slot))
        g_once_init_leave(slot, search(graph, destination));
    return *slot;
}

typedef struct {
    const FcFabric *fabric;
    const FcFabricQuery *query;
    const FcDistance *distances;
    int32_t start;
    FcLinkList *links;
} Walk;

/* The first half of a path counts as the way up, and its two end hops as the leaves' uplinks. */
static void use(const Walk *walk, int32_t at, int32_t link, double share)
{
    const int32_t after = walk->distances[at].hops - 1;
    const int32_t before = walk->distances[walk->start].hops - 1 - after;
    const double weight = share * walk->query->weights[MIN(before, after) == 0 ? 1 : 2][before > after];
    if (weight > 0)
        fc_link_list_add(walk->links, walk->fabric->first_link + link, weight);
}

static void spread(const Walk *walk)
{
    const FcImported *graph = fc_imported_of(walk->fabric);
    g_autofree double *shares = FC_NEW(double, graph->switch_count);
    g_autofree int32_t *queue = FC_NEW(int32_t, graph->switch_count);
    shares[queue[0] = walk->start] = 1;
    for (int32_t done = 0, queued = 1; walk->distances[queue[done]].hops > 0; done++) {
        const int32_t at = queue[done];
        double total = 0;
        for (EACH_HOP(hop, graph, at))
            total += leads_on(graph, walk->distances, at, hop) ? onward_rate(graph, walk->distances, hop) : 0;
        for (EACH_HOP(hop, graph, at)) {
            if (!leads_on(graph, walk->distances, at, hop))
                continue;
            const double share =
                MAX(shares[at] * onward_rate(graph, walk->distances, hop) / total, G_MINDOUBLE);
            use(walk, at, 2 * hop->trunk + hop->way, share);
            if (shares[hop->far] == 0)
                queue[queued++] = hop->far;
            shares[hop->far] += share;
        }
    }
}

/* A hash is drawn afresh at each switch. A static key is used up digit by digit, so that destinations which
 * share a trunk take its cables in turn. */
static void pin(const Walk *walk, bool is_hashed, uint64_t key, double share)
{
    const FcImported *graph = fc_imported_of(walk->fabric);
    for (int32_t at = walk->start; walk->distances[at].hops > 0;) {
        uint64_t cables = 0;
        for (EACH_HOP(hop, graph, at))
            cables += leads_on(graph, walk->distances, at, hop)
                          ? (uint64_t)fc_imported_trunk(graph, hop->trunk)->live_cables
                          : 0;
        g_assert(cables > 0);
        int32_t pick = (int32_t)((is_hashed ? fc_mix(key, (uint64_t)at) : key) % cables);
        for (EACH_HOP(hop, graph, at)) {
            const FcTrunk *trunk = fc_imported_trunk(graph, hop->trunk);
            if (!leads_on(graph, walk->distances, at, hop) || (pick -= trunk->live_cables) >= 0)
                continue;
            pick += trunk->live_cables;
            use(walk, at, 2 * (trunk->first_cable + pick) + hop->way, share);
            key = is_hashed ? key : key / cables * (uint64_t)trunk->live_cables + (uint64_t)pick;
            at = hop->far;
            break;
        }
    }
}

int32_t fc_imported_route(const FcFabric *fabric, const FcFabricQuery *query, FcLinkList *links)
{
    const FcImportedAttachment *to = fc_imported_attachment(fabric, query->to);
    const int32_t start = fc_imported_attachment(fabric, query->from)->owner;
    if (start == FC_NONE || to->owner == FC_NONE || fabric->is_switch_down[start] ||
        fabric->is_switch_down[to->owner])
        return 0;
    if (start == to->owner)
        return 1;
    const Walk walk = {fabric, query, towards(fc_imported_of(fabric), to->owner), start, links};
    if (walk.distances[start].hops == FC_NONE)
        return 0;
    if (fc_fabric_is_adaptive(fabric))
        spread(&walk);
    else if (query->is_tree)
        pin(&walk, false, query->flow, 1);
    else if (fabric->design.routing == FC_ROUTING_STATIC)
        pin(&walk, false, (uint64_t)to->owner * (uint64_t)fabric->shape.leaf_downlinks + (uint64_t)to->place,
            1);
    else
        for (int32_t qp = 0; qp < query->qps; qp++)
            pin(&walk, true, fc_fabric_hash(query, 0, qp), 1.0 / query->qps);
    return walk.distances[start].hops + 1;
}

void fc_imported_next_hops(const FcFabric *fabric, int32_t at, int32_t leaf, GArray *hops)
{
    const FcImported *graph = fc_imported_of(fabric);
    const FcDistance *distances = towards(graph, leaf);
    if (distances[at].hops <= 0)
        return;
    for (EACH_HOP(hop, graph, at)) {
        const FcTrunk *trunk = fc_imported_trunk(graph, hop->trunk);
        for (int32_t i = 0; i < trunk->live_cables && leads_on(graph, distances, at, hop); i++) {
            const int32_t index = fc_fabric_is_adaptive(fabric) ? hop->trunk : trunk->first_cable + i;
            g_array_append_vals(hops, &(FcNextHop){hop->far, fabric->first_link + 2 * index + hop->way}, 1);
        }
    }
}
