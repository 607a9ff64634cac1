#include "sim/replay/burden.h"

#include "base/parallel.h"
#include "base/random.h"
#include "sim/footprint.h"

/* A process group that is timed, and stands for those like it. */
typedef struct {
    const int32_t *ranks;
    FcSchedule *schedules; /* by size; their layouts are gone */
    FcPrediction *predictions;
    int32_t *shapes;        /* by size, into `footprints` */
    FcLinkList *footprints; /* bytes on each link for a share of one byte */
    GError *failure;
} Sample;

/* All sizes of one collective in one party. */
typedef struct {
    const FcScheduler *scheduler;
    const FcParty *party;
    const FcJob *job;
    const FcJob *planned_on;
    FcCollective collective;
    GArray *sizes;      /* int64_t */
    GArray *calls;      /* int32_t, likewise */
    GArray *samples;    /* Sample */
    int32_t *sample_of; /* by group */
} Task;

static const int32_t *group_at(const Task *task, int32_t group)
{
    return FC_ITEMS(task->party->ranks, int32_t) + (ptrdiff_t)group * task->party->size;
}

static int32_t group_count(const Task *task)
{
    return FC_LEN(task->party->ranks) / task->party->size;
}

static bool route_pair(const FcJob *job, const int32_t *pair, int32_t channel, FcRoute *route, GError **error)
{
    return pair[0] == pair[1] || fc_route_between(job, (FcEndpoint){pair[0], FC_NONE},
                                                  (FcEndpoint){pair[1], FC_NONE}, channel, route, error);
}

/* Groups are alike if they are the same GPUs of one node of a kind, with no link outside it. Pairs are if their
 * GPUs and latencies are, since each one's own links are then found apart. */
static uint64_t signature_of(const Task *task, int32_t group)
{
    const FcJob *job = task->job;
    const int32_t *ranks = group_at(task, group);
    uint64_t hash = 0;
    for (int32_t i = 0; i < task->party->size; i++) {
        const FcRank *rank = &job->ranks[ranks[i]];
        const bool is_near =
            rank->node == job->ranks[ranks[0]].node && rank->island == job->ranks[ranks[0]].island;
        if (!task->party->is_line &&
            (!is_near || fc_job_place(job, ranks[i])->trunk != fc_job_place(job, ranks[0])->trunk))
            return (uint64_t)group;
        hash = fc_mix(fc_mix(hash, (uint64_t)job->cluster->nodes[rank->node].type << 16 |
                                       (uint64_t)rank->gpu << 2 |
                                       (uint64_t)(rank->island == job->ranks[ranks[0]].island) << 1 | is_near),
                      (uint64_t)task->planned_on->cluster->nodes[rank->node].type);
    }
    FcRoute route = {0};
    if (task->party->is_line)
        route_pair(job, ranks, 0, &route, NULL);
    fc_link_list_clear(&route.links);
    return fc_mix(hash, (uint64_t)(route.latency_s * 1e15));
}

static void find_footprints(const Task *task, const FcJob *group, Sample *sample)
{
    g_autoptr(FcIntern) shapes = fc_intern_new(2 * sizeof(uint64_t));
    for (int32_t i = 0; i < FC_LEN(task->sizes) && !sample->failure; i++) {
        const FcSchedule *schedule = &sample->schedules[i];
        const int32_t known = shapes->count;
        sample->shapes[i] = fc_intern(
            shapes, (uint64_t[]){(uintptr_t)schedule->layout,
                                 (uint64_t)schedule->channels << 8 | fc_route_class_of(schedule->protocol)});
        if (shapes->count > known)
            fc_schedule_footprint(group, schedule, &sample->footprints[known], &sample->failure);
    }
}

static void time_sample(int32_t index, void *context)
{
    const Task *task = context;
    Sample *sample = &FC_ITEMS(task->samples, Sample)[index];
    const int32_t count = FC_LEN(task->sizes);
    const int32_t size = task->party->is_line && sample->ranks[0] == sample->ranks[1] ? 1 : task->party->size;
    g_autoptr(FcJob) group = fc_job_part(task->job, sample->ranks, size, &sample->failure);
    g_autoptr(FcJob) before = group && task->planned_on != task->job
                                  ? fc_job_part(task->planned_on, sample->ranks, size, &sample->failure)
                                  : NULL;
    const FcCallQuery query = {
        group, before ? before : group, task->collective,   FC_ITEMS(task->sizes, int64_t),
        count, sample->schedules,       sample->predictions};
    gpointer keeper =
        sample->failure ? NULL : task->scheduler->choose(task->scheduler->context, &query, &sample->failure);
    if (keeper && !task->party->is_line)
        find_footprints(task, group, sample);
    if (keeper)
        task->scheduler->release(keeper);
}

static void choose_samples(Task *task)
{
    const int32_t count = FC_LEN(task->sizes);
    g_autoptr(FcIntern) signatures = fc_intern_new(sizeof(uint64_t));
    for (int32_t group = 0; group < group_count(task); group++) {
        task->sample_of[group] = fc_intern(signatures, &(uint64_t){signature_of(task, group)});
        if (signatures->count == FC_LEN(task->samples))
            continue;
        const Sample sample = {group_at(task, group),  FC_NEW(FcSchedule, count), FC_NEW(FcPrediction, count),
                               FC_NEW(int32_t, count), FC_NEW(FcLinkList, count), NULL};
        g_array_append_val(task->samples, sample);
    }
}

/* Adds the seconds for which one group keeps each link busy. */
static bool load_links(const Task *task, int32_t group, int32_t size, FcLinkList *links, GError **error)
{
    const FcCluster *cluster = task->job->cluster;
    const Sample *sample = &FC_ITEMS(task->samples, Sample)[task->sample_of[group]];
    const FcSchedule *schedule = &sample->schedules[size];
    const int32_t first = links->count;
    for (int32_t channel = 0; task->party->is_line && channel < schedule->channels; channel++) {
        FcRoute route = {.links = *links};
        const bool is_routed = route_pair(task->job, group_at(task, group), channel, &route, error);
        *links = route.links;
        if (!is_routed)
            return false;
    }
    const FcLinkList *footprint = &sample->footprints[sample->shapes[size]];
    const int32_t shift = cluster->nodes[task->job->ranks[group_at(task, group)[0]].node].first_link -
                          cluster->nodes[task->job->ranks[sample->ranks[0]].node].first_link;
    for (int32_t i = 0; i < footprint->count; i++)
        fc_link_list_add(links, footprint->items[i].link + shift, footprint->items[i].weight);
    const double share_bytes = fc_schedule_wire_share_bytes(task->job, schedule);
    for (int32_t i = first; i < links->count; i++)
        links->items[i].weight *= share_bytes / cluster->link_bytes_per_s[links->items[i].link];
    return true;
}

/* The party's groups start together, and it ends with the last. `uses` are left in seconds. */
static bool add_up(const Task *task, int32_t size, FcBurden *burden, GError **error)
{
    double time_s = 0;
    for (const Sample *sample = FC_ITEMS(task->samples, Sample);
         sample < FC_ITEMS(task->samples, Sample) + task->samples->len; sample++) {
        const FcPrediction *prediction = &sample->predictions[size];
        const bool has_other_links = task->party->is_line && prediction->transfer_limit == FC_LIMIT_LINK;
        time_s = MAX(time_s, prediction->time_s - (has_other_links ? prediction->transfer_s : 0));
        burden->transfer_s = MAX(burden->transfer_s, has_other_links ? 0 : prediction->transfer_s);
    }
    burden->lead_s = MAX(time_s - burden->transfer_s, 0);
    for (int32_t group = 0; group < group_count(task); group++)
        if (!load_links(task, group, size, &burden->uses, error))
            return false;
    fc_link_list_merge(&burden->uses);
    for (int32_t i = 0; i < burden->uses.count; i++)
        burden->transfer_s = MAX(burden->transfer_s, burden->uses.items[i].weight);
    return true;
}

static bool run_task(Task *task, int32_t threads, FcBurden *burdens, GError **error)
{
    g_autoptr(GArray) samples = task->samples = FC_ARRAY_OF(Sample);
    g_autofree int32_t *sample_of = task->sample_of = FC_NEW(int32_t, group_count(task));
    choose_samples(task);
    fc_parallel_for(FC_LEN(samples), threads, time_sample, task);
    Sample *first = FC_ITEMS(samples, Sample);
    bool ok = true;
    for (int32_t i = 0; i < FC_LEN(samples) && ok; i++)
        ok = !first[i].failure ||
             fc_fail(error, "%s in the group of rank %d: %s", fc_collective_names[task->collective],
                     first[i].ranks[0], first[i].failure->message);
    for (int32_t size = 0; size < FC_LEN(task->sizes) && ok; size++)
        ok = add_up(task, size, &burdens[g_array_index(task->calls, int32_t, size)], error);
    for (int32_t i = 0; i < FC_LEN(samples); i++) {
        for (int32_t size = 0; size < FC_LEN(task->sizes); size++)
            fc_link_list_clear(&first[i].footprints[size]);
        g_free(first[i].schedules);
        g_free(first[i].predictions);
        g_free(first[i].shapes);
        g_free(first[i].footprints);
        g_clear_error(&first[i].failure);
    }
    return ok;
}

static void task_clear(gpointer task)
{
    g_array_unref(((Task *)task)->sizes);
    g_array_unref(((Task *)task)->calls);
}

static GArray *list_tasks(const FcCast *cast, const FcEra *era)
{
    GArray *tasks = FC_ARRAY_OF(Task);
    g_array_set_clear_func(tasks, task_clear);
    g_autoptr(FcIntern) keys = fc_intern_new(2 * sizeof(int32_t));
    for (int32_t i = 0; i < cast->calls->count; i++) {
        const FcCall *call = &FC_INTERNED(cast->calls, FcCall)[i];
        const FcParty *party = fc_cast_party(cast, call->party);
        const int32_t index = fc_intern(keys, (int32_t[]){call->party, call->collective});
        if (index == FC_LEN(tasks)) {
            const Task task = {&cast->replay->scheduler,       party,
                               era->jobs[party->tenant],       era->planned_on[party->tenant],
                               (FcCollective)call->collective, FC_ARRAY_OF(int64_t),
                               .calls = FC_ARRAY_OF(int32_t)};
            g_array_append_val(tasks, task);
        }
        g_array_append_val(FC_ITEMS(tasks, Task)[index].sizes, call->bytes);
        g_array_append_val(FC_ITEMS(tasks, Task)[index].calls, i);
    }
    return tasks;
}

static void find_busiest(const FcCast *cast, const FcCluster *cluster, FcBurdens *burdens)
{
    const int32_t link_count = cluster->link_count;
    g_autofree int32_t *repeats = FC_NEW(int32_t, burdens->count);
    for (int32_t i = 0; i < FC_LEN(cast->meetings); i++)
        repeats[fc_cast_meeting(cast, i)->call]++;
    for (int32_t tenant = 0; tenant < cast->replay->tenant_count; tenant++) {
        g_autofree double *busy_s = FC_NEW(double, link_count);
        for (int32_t call = 0; call < burdens->count; call++) {
            const FcLinkList *uses = &burdens->calls[call].uses;
            for (int32_t i = 0;
                 fc_cast_party(cast, FC_INTERNED(cast->calls, FcCall)[call].party)->tenant == tenant &&
                 i < uses->count;
                 i++)
                busy_s[uses->items[i].link] += repeats[call] * uses->items[i].weight;
        }
        for (int32_t link = 0; link < link_count; link++) {
            fc_prediction_note_link(&burdens->loads[tenant].links, (FcBusyLink){link, 1, busy_s[link]});
            fc_tier_loads_note(&burdens->loads[tenant].tiers, cluster, link, busy_s[link]);
        }
    }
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
            const FcLinkShare *use = &burdens->calls[call].uses.items[i];
            Link *link = &links[use->link];
            uint64_t bits = 0;
            memcpy(&bits, &use->weight, sizeof bits);
            *link = (Link){fc_mix(link->hash + (uint64_t)call, bits), party,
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

FcBurdens *fc_burdens_new(const FcCast *cast, const FcEra *era, GError **error)
{
    g_autoptr(FcBurdens) burdens = g_new(FcBurdens, 1);
    *burdens = (FcBurdens){cast->calls->count, FC_NEW(FcBurden, cast->calls->count), 0,
                           FC_NEW(FcStepLoads, cast->replay->tenant_count)};
    g_autoptr(GArray) tasks = list_tasks(cast, era);
    for (int32_t i = 0; i < FC_LEN(tasks); i++)
        if (!run_task(&FC_ITEMS(tasks, Task)[i], cast->replay->threads, burdens->calls, error))
            return NULL;
    find_busiest(cast, era->jobs[0]->cluster, burdens);
    keep_shared_links(cast, era->jobs[0]->cluster->link_count, burdens);
    return g_steal_pointer(&burdens);
}

void fc_burdens_free(FcBurdens *burdens)
{
    if (!burdens)
        return;
    for (int32_t i = 0; i < burdens->count; i++)
        fc_link_list_clear(&burdens->calls[i].uses);
    g_free(burdens->calls);
    g_free(burdens->loads);
    g_free(burdens);
}
