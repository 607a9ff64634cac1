#include "sim/replay/call_times.h"

#include <stdlib.h>

#include "base/progress.h"
#include "base/random.h"
#include "sim/footprint.h"

enum {
    CHANNELS_COMPARED = 8 /* of a send, to tell whether two pairs' routes are alike */
};

/* A process group. */
typedef struct {
    int32_t tenant;
    const int32_t *ranks;
    int32_t size;
    uint64_t signature; /* the same for groups whose collectives take the same time on corresponding links */
    /* The rest is set once the group has a send. */
    FcJob *job;
    int32_t *members;        /* each one's rank in `job`, which sorts them */
    uint64_t kind;           /* the same for groups whose sends NCCL cuts alike */
    int32_t varied_channels; /* those whose routes may differ */
} Group;

/* A collective or send of one group, which stands for those like it. */
typedef struct {
    int32_t group;
    FcCollective collective;
    int32_t pair[2];  /* of a lone send, as ranks of the group; else FC_NONE */
    int32_t distance; /* of a ring of sends; else 0 */
    GArray *untimed;  /* int32_t: entries */
    GArray *footprints;
    GError *failure;
} Sample;

/* For a share of one byte. */
typedef struct {
    FcLinkList links;
    double bytes; /* as in FcCallTime */
} Footprint;

/* One size of a sample. */
typedef struct {
    int64_t bytes;
    double lead_s;
    double transfer_s;
    double share_bytes;
    int32_t channels;
    int32_t footprint;
} Entry;

struct FcCallTimes {
    const FcReplay *replay;
    const FcClusterEpoch *epoch;
    bool has_one_group;
    FcIntern *group_keys; /* tenant, family, first place, size */
    GArray *groups;
    FcIntern *pair_keys;  /* group, sender, receiver */
    GArray *pair_samples; /* int32_t */
    FcIntern *sample_keys;
    GArray *samples;
    FcIntern *entry_keys; /* sample, bytes */
    GArray *entries;
    GArray *untimed; /* int32_t: samples */
};

uint64_t fc_mix_rounded(uint64_t hash, double figure)
{
    const float rounded = (float)figure;
    uint32_t bits = 0;
    memcpy(&bits, &rounded, sizeof bits);
    return fc_mix(hash, bits);
}

static Group *group_at(const FcCallTimes *times, int32_t index)
{
    return &FC_ITEMS(times->groups, Group)[index];
}

static Sample *sample_at(const FcCallTimes *times, int32_t index)
{
    return &FC_ITEMS(times->samples, Sample)[index];
}

static Entry *entry_at(const FcCallTimes *times, int32_t index)
{
    return &FC_ITEMS(times->entries, Entry)[index];
}

/* Folds in which GPU of which type of node a rank has. */
static uint64_t mix_gpu(uint64_t hash, const FcCallTimes *times, int32_t tenant, const FcRank *rank)
{
    hash = fc_mix(hash, (uint64_t)times->epoch->jobs[tenant]->cluster->nodes[rank->node].type);
    hash = fc_mix(hash, (uint64_t)times->epoch->planned_on[tenant]->cluster->nodes[rank->node].type);
    return fc_mix(hash, (uint64_t)rank->gpu);
}

/* Groups are alike if they are the same GPUs of one node of a type, with no link outside it. */
static uint64_t signature_of(const FcCallTimes *times, const Group *group)
{
    const FcJob *job = times->epoch->jobs[group->tenant];
    const FcRank *first = &job->ranks[group->ranks[0]];
    uint64_t gpus = 0;
    uint64_t nodes = 0;
    bool is_in_node = true;
    for (int32_t i = 0; i < group->size; i++) {
        const FcRank *rank = &job->ranks[group->ranks[i]];
        is_in_node &=
            rank->node == first->node && rank->island == first->island &&
            fc_job_place(job, group->ranks[i])->l1_switch == fc_job_place(job, group->ranks[0])->l1_switch;
        gpus = mix_gpu(gpus, times, group->tenant, rank);
        nodes = fc_mix(nodes, (uint64_t)rank->node);
    }
    return is_in_node ? gpus : fc_mix(gpus, nodes);
}

static int32_t find_group(FcCallTimes *times, const FcParty *party, int32_t place)
{
    const FcProcessGroups *process_groups =
        fc_workload_process_groups(times->replay->workloads[party->tenant], party->process_groups);
    /* A send to oneself is a copy, whatever the group. */
    const int32_t size = party->offset == 0 ? 1 : process_groups->size;
    const int32_t first = place - place % size;
    const int32_t index =
        fc_intern(times->group_keys, (int32_t[]){party->tenant, party->process_groups, first, size});
    if (index == FC_LEN(times->groups)) {
        Group group = {party->tenant, process_groups->ranks + first, .size = size};
        group.signature = signature_of(times, &group);
        g_array_append_val(times->groups, group);
    }
    return index;
}

/* NCCL cuts a send by the size and links of its whole communicator, and relays only through its GPUs. */
static bool open_for_sends(const FcCallTimes *times, Group *group, GError **error)
{
    if (group->job)
        return true;
    if (!(group->job = fc_job_part(times->epoch->jobs[group->tenant], group->ranks, group->size, error)))
        return false;
    g_autofree int64_t *order = FC_NEW(int64_t, group->size);
    for (int32_t i = 0; i < group->size; i++)
        order[i] = (int64_t)group->ranks[i] << 32 | i;
    qsort(order, (size_t)group->size, sizeof *order, fc_order_int64);
    group->members = FC_NEW(int32_t, group->size);
    for (int32_t i = 0; i < group->size; i++) {
        const FcRank *rank = &group->job->ranks[i];
        group->members[order[i] & INT32_MAX] = i;
        group->kind = fc_mix(mix_gpu(group->kind, times, group->tenant, rank),
                             (uint64_t)rank->island << 1 | (i > 0 && rank->node == rank[-1].node));
    }
    group->varied_channels = fc_route_depends_on_channel(group->job, true) ? CHANNELS_COMPARED : 1;
    return true;
}

static bool route_pair(const Group *group, const int32_t pair[2], int32_t channel, FcRoute *route,
                       GError **error)
{
    return fc_route_between(group->job, (FcEndpoint){pair[0], FC_NONE}, (FcEndpoint){pair[1], FC_NONE}, channel,
                            route, error);
}

/* Pairs are alike if their groups are of a kind, and their GPUs, latencies and slowest links are the same. */
static bool sign_pair(const FcCallTimes *times, const Group *group, const int32_t pair[2], uint64_t *signature,
                      GError **error)
{
    const double *rates = group->job->cluster->link_bytes_per_s;
    uint64_t hash = group->kind;
    for (int32_t end = 0; end < 2; end++)
        hash = mix_gpu(hash, times, group->tenant, &group->job->ranks[pair[end]]);
    FcRoute route = {0};
    bool ok = true;
    for (int32_t channels = 1; channels <= group->varied_channels && ok; channels++) {
        ok = route_pair(group, pair, channels - 1, &route, error);
        hash = fc_mix_rounded(hash, route.latency_s);
        if (channels != fc_power_of_two_from(channels))
            continue;
        fc_link_list_merge(&route.links);
        double slowest_s = 0;
        for (int32_t i = 0; i < route.links.count; i++)
            slowest_s = MAX(slowest_s, route.links.items[i].weight / rates[route.links.items[i].link]);
        hash = fc_mix_rounded(hash, slowest_s);
    }
    fc_link_list_clear(&route.links);
    *signature = hash;
    return ok;
}

static int32_t find_sample(FcCallTimes *times, uint64_t signature, Sample sample)
{
    const int32_t index = fc_intern(times->sample_keys, &signature);
    if (index == FC_LEN(times->samples)) {
        sample.untimed = FC_ARRAY_OF(int32_t);
        sample.footprints = FC_ARRAY_OF(Footprint);
        g_array_append_val(times->samples, sample);
    }
    return index;
}

static bool find_pair_sample(FcCallTimes *times, int32_t group, const int32_t pair[2], int32_t *sample,
                             GError **error)
{
    const int32_t key[] = {group, pair[0], pair[1], 0};
    const int32_t known = fc_intern_find(times->pair_keys, key);
    if (known >= 0) {
        *sample = g_array_index(times->pair_samples, int32_t, known);
        return true;
    }
    uint64_t signature = 0;
    if (!sign_pair(times, group_at(times, group), pair, &signature, error))
        return false;
    *sample = find_sample(times, signature, (Sample){group, FC_SENDRECV, .pair = {pair[0], pair[1]}});
    fc_intern(times->pair_keys, key);
    g_array_append_val(times->pair_samples, *sample);
    return true;
}

static int32_t find_entry(FcCallTimes *times, int32_t sample, int64_t bytes)
{
    const int32_t index = fc_intern(times->entry_keys, (int64_t[]){sample, bytes});
    if (index == FC_LEN(times->entries)) {
        g_array_append_vals(times->entries, &(Entry){.bytes = bytes}, 1);
        if (g_array_append_val(sample_at(times, sample)->untimed, index)->len == 1)
            g_array_append_val(times->untimed, sample);
    }
    return index;
}

/* Where one group's part in a call is kept. */
typedef struct {
    int32_t group;
    int32_t pair[2]; /* as in Sample */
    int32_t sample;
    int32_t entry;
    int32_t lead_entry; /* that of its ring, if it is a turn of one; else the same */
} Lookup;

static bool look_up(FcCallTimes *times, const FcCast *cast, int32_t call_index, int32_t index, Lookup *found,
                    GError **error)
{
    const FcCall *call = &FC_INTERNED(cast->calls, FcCall)[call_index];
    const FcParty *party = fc_cast_party(cast, call->party);
    const int32_t place = g_array_index(party->places, int32_t, index);
    *found = (Lookup){find_group(times, party, place), .pair = {FC_NONE, FC_NONE}};
    Group *group = group_at(times, found->group);
    Sample whole = {found->group, (FcCollective)call->collective, .pair = {FC_NONE, FC_NONE}};
    const uint64_t signature = fc_mix(group->signature, (uint64_t)call->collective);
    if (party->offset > 0) {
        if (!open_for_sends(times, group, error))
            return false;
        found->pair[0] = group->members[place % group->size];
        found->pair[1] = group->members[(place + party->offset) % group->size];
        if (!find_pair_sample(times, found->group, found->pair, &found->sample, error))
            return false;
    } else {
        found->sample = find_sample(times, signature, whole);
    }
    found->lead_entry = found->entry = find_entry(times, found->sample, call->bytes);
    if (party->offset > 0 && call->is_ring_turn) {
        whole.distance = party->offset;
        found->lead_entry = find_entry(
            times, find_sample(times, fc_mix(signature, (uint64_t)party->offset), whole), call->bytes);
    }
    return true;
}

static Footprint footprint_of(const FcJob *job, const FcSchedule *schedule, GError **error)
{
    Footprint footprint = {0};
    double on_nic = 0;
    double on_any = 0;
    fc_schedule_footprint(job, schedule, &footprint.links, error);
    for (int32_t i = 0; i < footprint.links.count; i++) {
        const FcLinkShare *dimension = &footprint.links.items[i];
        on_any = MAX(on_any, dimension->weight);
        if (dimension->weight > on_nic &&
            fc_cluster_tier_of_link(job->cluster, dimension->link) == FC_LINK_TIER_NICS)
            on_nic = dimension->weight;
    }
    footprint.bytes = on_nic > 0 ? on_nic : on_any;
    return footprint;
}

static void keep_answer(const FcCallTimes *times, Sample *sample, const FcCallQuery *query)
{
    const int32_t earlier = FC_LEN(sample->footprints);
    g_autoptr(FcIntern) shapes = fc_intern_new(2 * sizeof(uint64_t));
    for (int32_t i = 0; i < query->count && !sample->failure; i++) {
        const FcSchedule *schedule = &query->schedules[i];
        const FcPrediction *prediction = &query->predictions[i];
        Entry *entry = entry_at(times, g_array_index(sample->untimed, int32_t, i));
        const uint64_t shape[] = {(uintptr_t)schedule->layout,
                                  (uint64_t)schedule->channels << 8 | fc_route_class_of(schedule->protocol)};
        *entry = (Entry){entry->bytes,           MAX(prediction->time_s - prediction->transfer_s, 0),
                         prediction->transfer_s, fc_schedule_wire_share_bytes(query->group, schedule),
                         schedule->channels,     earlier + fc_intern(shapes, shape)};
        if (!query->sends.ranks && entry->footprint == FC_LEN(sample->footprints))
            g_array_append_vals(sample->footprints,
                                (Footprint[]){footprint_of(query->group, schedule, &sample->failure)}, 1);
    }
}

static void time_sample(int32_t index, void *context)
{
    const FcCallTimes *times = context;
    const FcScheduler *scheduler = &times->replay->scheduler;
    Sample *sample = sample_at(times, g_array_index(times->untimed, int32_t, index));
    const Group *group = group_at(times, sample->group);
    const FcJob *whole = times->epoch->jobs[group->tenant];
    const FcJob *planned_on = times->epoch->planned_on[group->tenant];
    g_autoptr(FcJob) own =
        sample->failure || group->job ? NULL : fc_job_part(whole, group->ranks, group->size, &sample->failure);
    const FcJob *job = sample->failure ? NULL : own ? own : group->job;
    g_autoptr(FcJob) before = job && planned_on != whole
                                  ? fc_job_part(planned_on, group->ranks, group->size, &sample->failure)
                                  : NULL;
    const int32_t count = FC_LEN(sample->untimed);
    g_autofree int64_t *sizes = FC_NEW(int64_t, count);
    g_autofree FcSchedule *schedules = FC_NEW(FcSchedule, count);
    g_autofree FcPrediction *predictions = FC_NEW(FcPrediction, count);
    for (int32_t i = 0; i < count; i++)
        sizes[i] = entry_at(times, g_array_index(sample->untimed, int32_t, i))->bytes;
    FcCallQuery query = {
        job,         before ? before : job,           sample->collective, sizes, count, schedules,
        predictions, .is_alone = times->has_one_group};
    if (sample->distance > 0)
        query.sends = (FcSends){group->members, group->size, sample->distance};
    else if (sample->pair[0] != FC_NONE)
        query.sends = (FcSends){sample->pair, 2, 0};
    gpointer keeper = sample->failure ? NULL : scheduler->choose(scheduler->context, &query, &sample->failure);
    if (keeper) {
        keep_answer(times, sample, &query);
        scheduler->release(keeper);
    }
    g_array_set_size(sample->untimed, 0);
}

static bool blame(const FcCallTimes *times, int32_t group, FcCollective collective, const GError *failure,
                  GError **error)
{
    return fc_fail(error, "%s in the group of rank %d: %s", fc_collective_names[collective],
                   group_at(times, group)->ranks[0], failure->message);
}

static bool is_all_in_one_group(const FcCallTimes *times)
{
    for (int32_t i = 1; i < FC_LEN(times->groups); i++)
        if (group_at(times, i)->signature != group_at(times, 0)->signature ||
            group_at(times, i)->ranks[0] != group_at(times, 0)->ranks[0])
            return false;
    return times->replay->tenant_count == 1;
}

bool fc_call_times_fill(FcCallTimes *times, const FcCast *cast, GError **error)
{
    for (int32_t index = 0; index < cast->calls->count; index++) {
        const FcCall *call = &FC_INTERNED(cast->calls, FcCall)[index];
        for (int32_t group = 0; group < FC_LEN(fc_cast_party(cast, call->party)->places); group++) {
            Lookup found;
            g_autoptr(GError) failure = NULL;
            if (!look_up(times, cast, index, group, &found, &failure))
                return blame(times, found.group, (FcCollective)call->collective, failure, error);
        }
    }
    times->has_one_group = is_all_in_one_group(times);
    fc_metered_for("timing calls", FC_LEN(times->untimed), times->replay->threads, time_sample, times);
    g_array_set_size(times->untimed, 0);
    for (int32_t i = 0; i < FC_LEN(times->samples); i++) {
        const Sample *sample = sample_at(times, i);
        if (sample->failure)
            return blame(times, sample->group, sample->collective, sample->failure, error);
    }
    return true;
}

static int32_t first_link_of(const FcCallTimes *times, const Group *group)
{
    const FcJob *job = times->epoch->jobs[group->tenant];
    return job->cluster->nodes[job->ranks[group->ranks[0]].node].first_link;
}

/* Filling in has shown that the pair has a route, and a channel only chooses among routes. */
static void add_pair_links(const Group *group, const int32_t pair[2], int32_t channels, FcLinkList *links)
{
    const int32_t routed = group->varied_channels > 1 ? channels : 1;
    FcRoute route = {0};
    for (int32_t channel = 0; channel < routed; channel++)
        route_pair(group, pair, channel, &route, NULL);
    fc_link_list_merge(&route.links);
    for (int32_t i = 0; i < route.links.count; i++)
        fc_link_list_add(links, route.links.items[i].link, route.links.items[i].weight * channels / routed);
    fc_link_list_clear(&route.links);
}

FcCallTime fc_call_time(FcCallTimes *times, const FcCast *cast, int32_t call, int32_t group, FcLinkList *links)
{
    Lookup found;
    if (!look_up(times, cast, call, group, &found, NULL))
        g_assert_not_reached();
    const Group *own = group_at(times, found.group);
    const Sample *sample = sample_at(times, found.sample);
    const Entry *entry = entry_at(times, found.entry);
    FcCallTime time = {entry_at(times, found.lead_entry)->lead_s, entry->transfer_s, (double)entry->bytes};
    const int32_t first = links->count;
    if (found.pair[0] != FC_NONE) {
        add_pair_links(own, found.pair, entry->channels, links);
    } else {
        const Footprint *footprint = &FC_ITEMS(sample->footprints, Footprint)[entry->footprint];
        const int32_t shift = first_link_of(times, own) - first_link_of(times, group_at(times, sample->group));
        for (int32_t i = 0; i < footprint->links.count; i++)
            fc_link_list_add(links, footprint->links.items[i].link + shift, footprint->links.items[i].weight);
        time.bytes = footprint->bytes * entry->share_bytes;
    }
    const double *rates = times->epoch->jobs[own->tenant]->cluster->link_bytes_per_s;
    for (int32_t i = first; i < links->count; i++) {
        links->items[i].weight *= entry->share_bytes / rates[links->items[i].link];
        time.transfer_s = MAX(time.transfer_s, links->items[i].weight);
    }
    return time;
}

static void group_clear(gpointer data)
{
    fc_job_free(((Group *)data)->job);
    g_free(((Group *)data)->members);
}

static void sample_clear(gpointer data)
{
    Sample *sample = data;
    for (int32_t i = 0; i < FC_LEN(sample->footprints); i++)
        fc_link_list_clear(&FC_ITEMS(sample->footprints, Footprint)[i].links);
    g_array_unref(sample->footprints);
    g_array_unref(sample->untimed);
    g_clear_error(&sample->failure);
}

FcCallTimes *fc_call_times_new(const FcReplay *replay, const FcClusterEpoch *epoch)
{
    FcCallTimes *times = g_new(FcCallTimes, 1);
    *times = (FcCallTimes){replay,
                           epoch,
                           .group_keys = fc_intern_new(4 * sizeof(int32_t)),
                           .groups = FC_ARRAY_OF(Group),
                           .pair_keys = fc_intern_new(4 * sizeof(int32_t)),
                           .pair_samples = FC_ARRAY_OF(int32_t),
                           .sample_keys = fc_intern_new(sizeof(uint64_t)),
                           .samples = FC_ARRAY_OF(Sample),
                           .entry_keys = fc_intern_new(2 * sizeof(int64_t)),
                           .entries = FC_ARRAY_OF(Entry),
                           .untimed = FC_ARRAY_OF(int32_t)};
    g_array_set_clear_func(times->groups, group_clear);
    g_array_set_clear_func(times->samples, sample_clear);
    return times;
}

void fc_call_times_free(FcCallTimes *times)
{
    fc_intern_free(times->group_keys);
    fc_intern_free(times->pair_keys);
    fc_intern_free(times->sample_keys);
    fc_intern_free(times->entry_keys);
    g_array_unref(times->groups);
    g_array_unref(times->pair_samples);
    g_array_unref(times->samples);
    g_array_unref(times->entries);
    g_array_unref(times->untimed);
    g_free(times);
}
