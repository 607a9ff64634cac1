#include "sim/replay/classes.h"
#include "sim/replay/likeness.h"

/* Effort is measured in replayed operations. Finding one transfer's speed on one of its links costs
 * EFFORT_A_LINK. */
#define MAX_EFFORT 4e6
#define EFFORT_A_LINK 0.01

enum {
    USES_AT_ONCE = 1024,
    MAX_ROUNDS = 32 /* a difference that spreads from neighbour to neighbour leaves no two ranks alike */
};

/* A process group, or the pair of a send. */
typedef struct {
    const FcReplayComm *comm;
    int32_t first_member; /* in Partition.members */
    int32_t size;
    int32_t links; /* on which it may meet contention */
} Group;

/* A group's use of a link. */
typedef struct {
    int32_t group;
    int32_t link;
    uint64_t load; /* a hash of it */
} Use;

/* Ranks, groups and links each have a hash, which is the same for those that nothing has told apart yet. */
typedef struct {
    const FcReplayGraph *graph;
    int32_t rank_count;
    int32_t *op_counts; /* by rank */
    uint64_t *ranks;
    GArray *groups; /* Group */
    uint64_t *group_hashes;
    GArray *members; /* int32_t: ranks, numbered through all tenants */
    GArray *uses;    /* Use; only the first `use_count` are set */
    int32_t use_count;
    int32_t link_count;
} Partition;

static void start_ranks(Partition *partition, bool tells_faults)
{
    const FcReplay *replay = partition->graph->replay;
    for (int32_t tenant = 0, next = 0; tenant < replay->tenant_count; tenant++) {
        const FcWorkload *workload = replay->workloads[tenant];
        for (int32_t rank = 0; rank < workload->rank_count; rank++, next++) {
            const int32_t program = workload->program_of[rank];
            uint64_t hash = fc_mix(fc_mix(0, (uint64_t)tenant), (uint64_t)program);
            for (const FcClusterEpoch *epoch = replay->epochs; epoch < replay->epochs + replay->epoch_count;
                 epoch++) {
                const FcJob *job = epoch->jobs[tenant];
                const FcGpu *gpu = fc_job_gpu(job, rank);
                hash = fc_mix_rounded(fc_mix_rounded(hash, gpu->slowdown), gpu->model->memory_bytes_per_s);
                hash = fc_mix(hash, (uint64_t)gpu->model->sm_count);
                hash =
                    fc_mix(hash, tells_faults ? (uint64_t)job->cluster->nodes[job->ranks[rank].node].type : 0);
            }
            partition->ranks[next] = hash;
            partition->op_counts[next] =
                program == FC_NO_PROGRAM ? 0 : FC_LEN(fc_workload_program(workload, program)->ops);
        }
    }
}

static void add_group(const Partition *partition, const FcReplayComm *comm, int32_t place, int32_t first_rank)
{
    const FcProcessGroups *process_groups =
        fc_workload_process_groups(partition->graph->replay->workloads[comm->tenant], comm->process_groups);
    const bool is_pair = comm->offset != FC_NONE;
    const Group group = {comm, FC_LEN(partition->members), is_pair ? 2 : comm->size, 0};
    g_array_append_val(partition->groups, group);
    int32_t *members =
        FC_ITEMS(g_array_set_size(partition->members, (guint)(group.first_member + group.size)), int32_t);
    for (int32_t i = 0; i < group.size; i++)
        members[group.first_member + i] =
            first_rank + fc_process_groups_peer(process_groups, place, is_pair ? i * comm->offset : i);
}

static void list_groups(const Partition *partition)
{
    const FcReplayGraph *graph = partition->graph;
    for (int32_t index = 0, tenant = 0, first_rank = 0; index < FC_LEN(graph->comms); index++) {
        const FcReplayComm *comm = fc_comm_at(graph, index);
        while (tenant < comm->tenant)
            first_rank += graph->replay->workloads[tenant++]->rank_count;
        for (int32_t i = 0; i < FC_LEN(comm->places); i++)
            add_group(partition, comm, g_array_index(comm->places, int32_t, i), first_rank);
    }
}

/* What the groups so far ask of a link. */
typedef struct {
    double earlier_share; /* the most that all but the last can take at once */
    double share;         /* the last one's */
    int32_t use;          /* the last one's, plus one */
    int32_t number;       /* plus one, once it is known to be contested */
} LinkUsage;

static void add_call(Partition *partition, int32_t group, FcCallTime time, const FcLinkList *links,
                     LinkUsage *usages)
{
    uint64_t *hash = &partition->group_hashes[group];
    *hash = fc_mix_rounded(fc_mix_rounded(fc_mix_rounded(*hash, time.lead_s), time.transfer_s), time.bytes);
    *hash = fc_mix(*hash, (uint64_t)time.thread_blocks);
    if (partition->use_count + links->count > FC_LEN(partition->uses))
        g_array_set_size(partition->uses, (guint)(partition->use_count + links->count + USES_AT_ONCE));
    Use *uses = FC_ITEMS(partition->uses, Use);
    for (const FcLinkShare *link = links->items; link && link < links->items + links->count; link++) {
        LinkUsage *usage = &usages[link->link];
        if (link->weight <= 0)
            continue;
        if (!usage->use || uses[usage->use - 1].group != group) {
            uses[partition->use_count++] = (Use){group, link->link, 0};
            *usage = (LinkUsage){usage->earlier_share + usage->share, 0, partition->use_count, 0};
        }
        Use *use = &uses[usage->use - 1];
        use->load = fc_mix_rounded(use->load + *hash, link->weight);
        usage->share = MAX(usage->share, link->weight / time.transfer_s);
    }
}

/* Keeps the uses from `first` on whose links can be overloaded, and numbers those links afresh. */
static void keep_contested(Partition *partition, int32_t first, LinkUsage *usages)
{
    Use *uses = FC_ITEMS(partition->uses, Use);
    int32_t kept = first;
    for (int32_t i = first; i < partition->use_count; i++) {
        LinkUsage *usage = &usages[uses[i].link];
        if (usage->earlier_share + usage->share <= 1 + 1e-9)
            continue;
        usage->number = usage->number ? usage->number : ++partition->link_count;
        FC_ITEMS(partition->groups, Group)[uses[i].group].links++;
        uses[kept++] = (Use){uses[i].group, usage->number - 1, uses[i].load};
    }
    partition->use_count = kept;
}

static void add_epoch(Partition *partition, FcCallTimes *times, const FcCluster *cluster)
{
    const FcReplayGraph *graph = partition->graph;
    const int32_t first_use = partition->use_count;
    g_autofree LinkUsage *usages = FC_NEW(LinkUsage, cluster->link_count);
    g_autofree int32_t *firsts =
        FC_NEW(int32_t, graph->comms->len); /* by communicator: its first call, plus one */
    g_autofree int32_t *nexts = FC_NEW(int32_t, graph->calls->count);
    for (int32_t call = 0; call < graph->calls->count; call++) {
        int32_t *first = &firsts[FC_INTERNED(graph->calls, FcCall)[call].comm];
        nexts[call] = *first;
        *first = call + 1;
    }
    g_auto(FcLinkList) links = {0};
    for (int32_t comm = 0, group = 0; comm < FC_LEN(graph->comms) && fc_check_not_cancelled(NULL); comm++) {
        for (int32_t index = 0; index < FC_LEN(fc_comm_at(graph, comm)->places); index++, group++) {
            partition->group_hashes[group] = fc_mix(partition->group_hashes[group], (uint64_t)comm);
            for (int32_t call = firsts[comm]; call > 0; call = nexts[call - 1]) {
                const FcCallTime time = fc_call_time(times, call - 1, index, &links);
                add_call(partition, group, time, &links, usages);
            }
        }
    }
    keep_contested(partition, first_use, usages);
}

/* Each link, group and rank takes in the hashes of its neighbours. They are added, since their order does not
 * matter; but a pair's sender is not its receiver. */
static void refine(const Partition *partition)
{
    const Group *groups = FC_ITEMS(partition->groups, Group);
    const Use *uses = FC_ITEMS(partition->uses, Use);
    g_autofree uint64_t *links = FC_NEW(uint64_t, partition->link_count);
    g_autofree uint64_t *of_groups = FC_NEW(uint64_t, partition->groups->len);
    g_autofree uint64_t *of_ranks = FC_NEW(uint64_t, partition->rank_count);
    for (int32_t i = 0; i < partition->use_count; i++)
        links[uses[i].link] += fc_mix(partition->group_hashes[uses[i].group], uses[i].load);
    for (int32_t i = 0; i < partition->use_count; i++)
        of_groups[uses[i].group] += fc_mix(links[uses[i].link], uses[i].load);
    for (int32_t i = 0; i < FC_LEN(partition->groups); i++) {
        const uint64_t has_ends = groups[i].comm->offset != FC_NONE;
        const int32_t *members = FC_ITEMS(partition->members, int32_t) + groups[i].first_member;
        for (int32_t member = 0; member < groups[i].size; member++)
            of_groups[i] += fc_mix(partition->ranks[members[member]], has_ends * (uint64_t)member);
        partition->group_hashes[i] = fc_mix(partition->group_hashes[i], of_groups[i]);
        for (int32_t member = 0; member < groups[i].size; member++)
            of_ranks[members[member]] += fc_mix(partition->group_hashes[i], has_ends * (uint64_t)member);
    }
    for (int32_t i = 0; i < partition->rank_count; i++)
        partition->ranks[i] = fc_mix(partition->ranks[i], of_ranks[i]);
}

typedef struct {
    int32_t of_ranks; /* classes */
    int32_t of_groups;
    double effort;
} ClassCount;

/* Numbers the ranks' classes. Each transfer on a contested link may change the speeds of all the others. */
static ClassCount count_classes(const Partition *partition, int32_t *classes)
{
    g_autoptr(FcIntern) ranks = fc_intern_new(sizeof(uint64_t));
    g_autoptr(FcIntern) groups = fc_intern_new(sizeof(uint64_t));
    double ops = 0;
    double transfers = 0;
    double links = 0;
    for (int32_t i = 0; i < partition->rank_count; i++) {
        const int32_t known = ranks->count;
        classes[i] = fc_intern(ranks, &partition->ranks[i]);
        ops += classes[i] == known ? partition->op_counts[i] : 0;
    }
    for (int32_t i = 0; i < FC_LEN(partition->groups); i++) {
        const Group *group = &FC_ITEMS(partition->groups, Group)[i];
        const int32_t known = groups->count;
        if (fc_intern(groups, &partition->group_hashes[i]) == known && group->links > 0) {
            transfers += group->comm->instances->len;
            links += group->links;
        }
    }
    return (ClassCount){ranks->count, groups->count, ops + EFFORT_A_LINK * transfers * links};
}

/* Stops early if the classes grow too costly to follow. */
static ClassCount refine_until_stable(const Partition *partition, int32_t *classes)
{
    for (int32_t round = 1, before = 0;; round++) {
        for (int32_t i = 0; round == MAX_ROUNDS && i < partition->rank_count; i++)
            partition->ranks[i] = fc_mix(0, (uint64_t)i);
        refine(partition);
        const ClassCount counts = count_classes(partition, classes);
        if (counts.of_ranks + counts.of_groups == before || round == MAX_ROUNDS || counts.effort > MAX_EFFORT ||
            !fc_check_not_cancelled(NULL))
            return counts;
        before = counts.of_ranks + counts.of_groups;
    }
}

int32_t *fc_rank_classes(const FcReplayGraph *graph, const GPtrArray *times)
{
    const FcReplay *replay = graph->replay;
    Partition partition = {.graph = graph};
    for (int32_t tenant = 0; tenant < replay->tenant_count; tenant++)
        partition.rank_count += replay->workloads[tenant]->rank_count;
    if (partition.rank_count == FC_LEN(graph->actors))
        return NULL;
    g_autofree int32_t *classes = FC_NEW(int32_t, partition.rank_count);
    g_autofree int32_t *op_counts = partition.op_counts = FC_NEW(int32_t, partition.rank_count);
    g_autofree uint64_t *ranks = partition.ranks = FC_NEW(uint64_t, partition.rank_count);
    g_autoptr(GArray) groups = partition.groups = FC_ARRAY_OF(Group);
    g_autoptr(GArray) uses = partition.uses = FC_ARRAY_OF(Use);
    g_autoptr(GArray) members = partition.members = FC_ARRAY_OF(int32_t);
    list_groups(&partition);
    g_autofree uint64_t *group_hashes = partition.group_hashes = FC_NEW(uint64_t, groups->len);
    start_ranks(&partition, false);
    for (int32_t epoch = 0; epoch < FC_LEN(times); epoch++)
        add_epoch(&partition, times->pdata[epoch], replay->epochs[epoch].jobs[0]->cluster);
    ClassCount counts = refine_until_stable(&partition, classes);
    if (counts.effort > MAX_EFFORT) {
        start_ranks(&partition, true);
        g_array_set_size(groups, 0);
        counts = count_classes(&partition, classes);
    }
    return counts.effort <= MAX_EFFORT && counts.of_ranks > FC_LEN(graph->actors) ? g_steal_pointer(&classes)
                                                                                  : NULL;
}
