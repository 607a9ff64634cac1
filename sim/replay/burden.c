#include "sim/replay/burden.h"

#include "base/random.h"
#include "sim/footprint.h"

/* The party's groups start together, and it ends with the last. `uses` are left in seconds. */
static FcBurden add_up(const FcCast *cast, FcCallTimes *times, int32_t call)
{
    const FcParty *party = fc_cast_party(cast, FC_INTERNED(cast->calls, FcCall)[call].party);
    FcBurden burden = {0};
    double time_s = 0;
    for (int32_t group = 0; group < FC_LEN(party->places); group++) {
        const FcCallTime time = fc_call_time(times, cast, call, group, &burden.uses);
        time_s = MAX(time_s, time.lead_s + time.transfer_s);
        burden.transfer_s = MAX(burden.transfer_s, time.transfer_s);
        burden.bytes = MAX(burden.bytes, time.bytes);
    }
    burden.lead_s = MAX(time_s - burden.transfer_s, 0);
    fc_link_list_merge(&burden.uses);
    for (int32_t i = 0; i < burden.uses.count; i++)
        burden.transfer_s = MAX(burden.transfer_s, burden.uses.items[i].weight);
    return burden;
}

static void find_busy(const FcCast *cast, FcBurdens *burdens)
{
    g_autofree int32_t *repeats = FC_NEW(int32_t, burdens->count);
    for (int32_t i = 0; i < FC_LEN(cast->meetings); i++)
        repeats[fc_cast_meeting(cast, i)->call]++;
    for (int32_t call = 0; call < burdens->count; call++) {
        const FcLinkList *uses = &burdens->calls[call].uses;
        FcLinkList *busy =
            &burdens->busy[fc_cast_party(cast, FC_INTERNED(cast->calls, FcCall)[call].party)->tenant];
        for (int32_t i = 0; i < uses->count; i++)
            fc_link_list_add(busy, uses->items[i].link, repeats[call] * uses->items[i].weight);
    }
    for (int32_t tenant = 0; tenant < burdens->tenant_count; tenant++)
        fc_link_list_merge(&burdens->busy[tenant]);
}

void fc_burdens_report(const FcBurdens *burdens, const FcCluster *cluster, FcStepTime *results)
{
    g_autofree double *shares = FC_NEW(double, cluster->link_count);
    FcTierLoads together = {0};
    for (int32_t tenant = 0; tenant < burdens->tenant_count; tenant++) {
        FcStepTime *result = &results[tenant];
        for (int32_t i = 0; i < burdens->busy[tenant].count && result->step_s > 0; i++) {
            const FcLinkShare *dimension = &burdens->busy[tenant].items[i];
            shares[dimension->link] += dimension->weight / result->step_s;
            fc_prediction_note_link(&result->loads.links, (FcBusyLink){dimension->link, 1, dimension->weight});
            fc_tier_loads_note(&result->loads.tiers, cluster, dimension->link, dimension->weight);
            fc_tier_loads_note(&together, cluster, dimension->link, shares[dimension->link]);
        }
    }
    for (int32_t tenant = 0; tenant < burdens->tenant_count; tenant++)
        results[tenant].loads.with_others = together;
}

typedef struct {
    uint64_t hash; /* of who uses it, and how much */
    int32_t party; /* the last to use it, plus one */
    bool is_shared;
    int32_t number; /* plus one, if it stands for its kind */
} Link;

/* A party's calls follow one another, so a link that only one party uses is never fought over. */
static void keep_shared_links(const FcCast *cast, int32_t link_count, FcBurdens *burdens)
{
    g_autofree Link *links = FC_NEW(Link, link_count);
    for (int32_t call = 0; call < burdens->count; call++) {
        const int32_t party = FC_INTERNED(cast->calls, FcCall)[call].party + 1;
        for (int32_t i = 0; i < burdens->calls[call].uses.count; i++) {
            const FcLinkShare *dimension = &burdens->calls[call].uses.items[i];
            Link *link = &links[dimension->link];
            *link = (Link){fc_mix_rounded(link->hash + (uint64_t)call, dimension->weight), party,
                           link->is_shared || (link->party && link->party != party), 0};
        }
    }
    g_autoptr(FcIntern) kinds = fc_intern_new(sizeof(uint64_t));
    for (Link *link = links; link < links + link_count; link++)
        if (link->is_shared && fc_intern(kinds, &link->hash) == burdens->link_count)
            link->number = ++burdens->link_count;
    for (FcBurden *burden = burdens->calls; burden < burdens->calls + burdens->count; burden++) {
        g_auto(FcLinkList) all = burden->uses;
        burden->uses = (FcLinkList){0};
        for (int32_t i = 0; i < all.count; i++)
            if (links[all.items[i].link].number > 0 && all.items[i].weight > 0)
                fc_link_list_add(&burden->uses, links[all.items[i].link].number - 1,
                                 all.items[i].weight / burden->transfer_s);
    }
}

FcBurdens *fc_burdens_new(const FcCast *cast, const FcClusterEpoch *epoch, FcCallTimes *times, GError **error)
{
    if (!fc_call_times_fill(times, cast, error))
        return NULL;
    g_autoptr(FcBurdens) burdens = g_new(FcBurdens, 1);
    *burdens = (FcBurdens){cast->calls->count, FC_NEW(FcBurden, cast->calls->count), 0,
                           cast->replay->tenant_count, FC_NEW(FcLinkList, cast->replay->tenant_count)};
    for (int32_t call = 0; call < burdens->count; call++)
        burdens->calls[call] = add_up(cast, times, call);
    find_busy(cast, burdens);
    keep_shared_links(cast, epoch->jobs[0]->cluster->link_count, burdens);
    return g_steal_pointer(&burdens);
}

void fc_burdens_free(FcBurdens *burdens)
{
    if (!burdens)
        return;
    for (int32_t i = 0; i < burdens->count; i++)
        fc_link_list_clear(&burdens->calls[i].uses);
    for (int32_t i = 0; i < burdens->tenant_count; i++)
        fc_link_list_clear(&burdens->busy[i]);
    g_free(burdens->calls);
    g_free(burdens->busy);
    g_free(burdens);
}
