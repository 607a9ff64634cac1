#include "sim/replay/demand.h"

#include <stdlib.h>

#include "base/random.h"
#include "sim/link_sums.h"
#include "sim/replay/likeness.h"

/* A communicator's groups start together, and the call ends with the last of them. The weights of `uses` are
 * left in seconds. */
static FcCallDemand add_up(const FcReplayGraph *graph, FcCallTimes *times, int32_t call, FcLinkSums *sums)
{
    const FcReplayComm *comm = fc_comm_at(graph, FC_INTERNED(graph->calls, FcCall)[call].comm);
    FcCallDemand demand = {0};
    g_auto(FcLinkList) links = {0};
    double time_s = 0;
    for (int32_t group = 0; group < FC_LEN(comm->places); group++) {
        const FcCallTime time = fc_call_time(times, call, group, &links);
        fc_link_sums_add_list(sums, &links, 1);
        time_s = MAX(time_s, time.lead_s + time.transfer_s);
        demand.transfer_s = MAX(demand.transfer_s, time.transfer_s);
        demand.bytes = MAX(demand.bytes, time.bytes);
        demand.thread_blocks = MAX(demand.thread_blocks, time.thread_blocks);
    }
    demand.lead_s = MAX(time_s - demand.transfer_s, 0);
    demand.uses = fc_link_sums_take(sums);
    for (int32_t i = 0; i < demand.uses.count; i++)
        demand.transfer_s = MAX(demand.transfer_s, demand.uses.items[i].weight);
    return demand;
}

static void find_busy(const FcReplayGraph *graph, FcCallDemands *demands, FcLinkSums *sums)
{
    g_autofree int32_t *repeats = FC_NEW(int32_t, demands->count);
    for (int32_t i = 0; i < FC_LEN(graph->instances); i++)
        repeats[fc_instance_at(graph, i)->call]++;
    /* Calls are numbered tenant by tenant. */
    const FcCall *calls = FC_INTERNED(graph->calls, FcCall);
    for (int32_t tenant = 0, call = 0; tenant < demands->tenant_count; tenant++) {
        for (; call < demands->count && fc_comm_at(graph, calls[call].comm)->tenant == tenant; call++)
            fc_link_sums_add_list(sums, &demands->calls[call].uses, repeats[call]);
        demands->busy[tenant] = fc_link_sums_take(sums);
    }
}

void fc_call_demands_report(const FcCallDemands *demands, const FcCluster *cluster, FcStepTime *results)
{
    g_autofree double *shares = FC_NEW(double, cluster->link_count);
    FcTierLoads together = {0};
    for (int32_t tenant = 0; tenant < demands->tenant_count; tenant++) {
        FcStepTime *result = &results[tenant];
        for (int32_t i = 0; i < demands->busy[tenant].count && result->step_s > 0; i++) {
            const FcLinkShare *use = &demands->busy[tenant].items[i];
            shares[use->link] += use->weight / result->step_s;
            fc_prediction_note_link(&result->loads.links, (FcBusyLink){use->link, 1, use->weight});
            fc_tier_loads_note(&result->loads.tiers, cluster, use->link, use->weight);
            fc_tier_loads_note(&together, cluster, use->link, shares[use->link]);
        }
    }
    for (int32_t tenant = 0; tenant < demands->tenant_count; tenant++)
        results[tenant].loads.with_others = together;
}

typedef struct {
    uint64_t hash;        /* of who uses it, and how much */
    double earlier_share; /* the most that all its communicators but the last can take at once */
    double share;         /* the last one's */
    int32_t comm;         /* the last one, plus one */
    int32_t number;       /* its new number plus one, if it stands for the links with its hash */
} Link;

static int by_link(const void *a, const void *b)
{
    return FC_COMPARE(((const FcLinkShare *)a)->link, ((const FcLinkShare *)b)->link);
}

static void survey_links(const FcReplayGraph *graph, const FcCallDemands *demands, Link *links)
{
    g_autofree int64_t *by_comm = FC_NEW(int64_t, demands->count + 1);
    for (int32_t call = 0; call < demands->count; call++)
        by_comm[call] = (int64_t)FC_INTERNED(graph->calls, FcCall)[call].comm << 32 | call;
    qsort(by_comm, (size_t)demands->count, sizeof *by_comm, fc_order_int64);
    for (const int64_t *key = by_comm; key < by_comm + demands->count; key++) {
        const int32_t comm = (int32_t)(*key >> 32) + 1;
        const FcCallDemand *demand = &demands->calls[*key & INT32_MAX];
        for (int32_t i = 0; i < demand->uses.count; i++) {
            const FcLinkShare *use = &demand->uses.items[i];
            Link *link = &links[use->link];
            if (link->comm != comm)
                *link = (Link){link->hash, link->earlier_share + link->share, .comm = comm};
            link->hash = fc_mix_rounded(link->hash + (uint64_t)*key, use->weight);
            link->share = MAX(link->share, use->weight > 0 ? use->weight / demand->transfer_s : 0);
        }
    }
}

/* A communicator's calls follow one another, so a link only matters if the largest shares that several take of
 * it add up to more than the whole. Each call's links are sorted, so that the replay walks its memory in order.
 */
static void keep_shared_links(const FcReplayGraph *graph, int32_t link_count, FcCallDemands *demands)
{
    g_autofree Link *links = FC_NEW(Link, link_count);
    survey_links(graph, demands, links);
    g_autoptr(FcIntern) kinds = fc_intern_new(sizeof(uint64_t));
    for (Link *link = links; link < links + link_count; link++)
        if (link->earlier_share + link->share > 1 && fc_intern(kinds, &link->hash) == demands->link_count)
            link->number = ++demands->link_count;
    for (FcCallDemand *demand = demands->calls; demand < demands->calls + demands->count; demand++) {
        g_auto(FcLinkList) all = demand->uses;
        demand->uses = (FcLinkList){0};
        for (int32_t i = 0; i < all.count; i++)
            if (links[all.items[i].link].number > 0 && all.items[i].weight > 0)
                fc_link_list_add(&demand->uses, links[all.items[i].link].number - 1,
                                 all.items[i].weight / demand->transfer_s);
        if (demand->uses.count > 1)
            qsort(demand->uses.items, (size_t)demand->uses.count, sizeof(FcLinkShare), by_link);
    }
}

FcCallDemands *fc_call_demands_new(const FcReplayGraph *graph, const FcClusterEpoch *epoch, FcCallTimes *times,
                                   GError **error)
{
    if (!fc_call_times_fill(times, graph, error))
        return NULL;
    g_autoptr(FcCallDemands) demands = g_new(FcCallDemands, 1);
    *demands = (FcCallDemands){graph->calls->count, FC_NEW(FcCallDemand, graph->calls->count), 0,
                               graph->replay->tenant_count, FC_NEW(FcLinkList, graph->replay->tenant_count)};
    g_auto(FcLinkSums) sums = fc_link_sums_new(epoch->jobs[0]->cluster->link_count);
    for (int32_t call = 0; call < demands->count; call++) {
        if (!fc_check_not_cancelled(error))
            return NULL;
        demands->calls[call] = add_up(graph, times, call, &sums);
    }
    find_busy(graph, demands, &sums);
    keep_shared_links(graph, epoch->jobs[0]->cluster->link_count, demands);
    return g_steal_pointer(&demands);
}

void fc_call_demands_free(FcCallDemands *demands)
{
    if (!demands)
        return;
    for (int32_t i = 0; i < demands->count; i++)
        fc_link_list_clear(&demands->calls[i].uses);
    for (int32_t i = 0; i < demands->tenant_count; i++)
        fc_link_list_clear(&demands->busy[i]);
    g_free(demands->calls);
    g_free(demands->busy);
    g_free(demands);
}
