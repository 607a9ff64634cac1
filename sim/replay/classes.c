#include "sim/replay/classes.h"

#include "base/random.h"

/* Effort counts operations. Finding one transfer's speed on one of its links takes this part of one. */
#define MAX_EFFORT 4e6
#define EFFORT_A_LINK 0.01

enum {
    MAX_ROUNDS = 32 /* a difference that spreads from neighbour to neighbour leaves no two ranks alike */
};

/* A process group, or the pair of a send. */
typedef struct {
    const FcParty *party;
    int32_t place;
    int32_t first_rank; /* of its tenant */
    int32_t links;      /* that it may fight over */
} Team;

/* A team's use of a link. */
typedef struct {
    int32_t team;
    int32_t link;
    uint64_t load; /* a hash of it */
} Use;

/* Ranks, teams and links each have a hash, which is the same for those that nothing has told apart yet. */
typedef struct {
    const FcCast *cast;
    int32_t rank_count;
    int32_t *op_counts; /* by rank */
    uint64_t *ranks;
    GArray *teams; /* Team */
    uint64_t *team_hashes;
    GArray *uses; /* Use */
    int32_t link_count;
} Partition;

static int32_t member_count(const Team *team)
{
    return team->party->offset == FC_NONE ? team->party->size : 2;
}

static int32_t member_of(const Partition *partition, const Team *team, int32_t member)
{
    const FcParty *party = team->party;
    const FcProcessGroups *process_groups =
        fc_workload_process_groups(partition->cast->replay->workloads[party->tenant], party->process_groups);
    return team->first_rank +
           fc_process_groups_peer(process_groups, team->place,
                                  party->offset == FC_NONE ? member : member * party->offset);
}

static void start_ranks(Partition *partition, bool tells_faults)
{
    const FcReplay *replay = partition->cast->replay;
    for (int32_t tenant = 0, next = 0; tenant < replay->tenant_count; tenant++) {
        const FcWorkload *workload = replay->workloads[tenant];
        for (int32_t rank = 0; rank < workload->rank_count; rank++, next++) {
            const int32_t program = workload->program_of[rank];
            uint64_t hash = fc_mix(fc_mix(0, (uint64_t)tenant), (uint64_t)program);
            for (const FcClusterEpoch *epoch = replay->epochs; epoch < replay->epochs + replay->epoch_count;
                 epoch++) {
                const FcJob *job = epoch->jobs[tenant];
                hash = fc_mix_rounded(hash, fc_job_gpu(job, rank)->slowdown);
                hash =
                    fc_mix(hash, tells_faults ? (uint64_t)job->cluster->nodes[job->ranks[rank].node].type : 0);
            }
            partition->ranks[next] = hash;
            partition->op_counts[next] =
                program == FC_NO_PROGRAM ? 0 : FC_LEN(fc_workload_program(workload, program)->ops);
        }
    }
}

static void list_teams(Partition *partition)
{
    const FcCast *cast = partition->cast;
    for (int32_t index = 0, tenant = 0, first_rank = 0; index < FC_LEN(cast->parties); index++) {
        const FcParty *party = fc_cast_party(cast, index);
        while (tenant < party->tenant)
            first_rank += cast->replay->workloads[tenant++]->rank_count;
        for (int32_t i = 0; i < FC_LEN(party->places); i++)
            g_array_append_vals(partition->teams,
                                (&(Team){party, g_array_index(party->places, int32_t, i), first_rank, 0}), 1);
    }
}

/* What the teams so far ask of a link. */
typedef struct {
    double earlier_share; /* the most that all but the last can take at once */
    double share;         /* the last one's */
    int32_t dimension;    /* the last one's, plus one */
    int32_t number;       /* plus one, once it is known to be fought over */
} Demand;

static void add_call(Partition *partition, int32_t team, FcCallTime time, const FcLinkList *links,
                     Demand *demands)
{
    uint64_t *hash = &partition->team_hashes[team];
    *hash = fc_mix_rounded(fc_mix_rounded(fc_mix_rounded(*hash, time.lead_s), time.transfer_s), time.bytes);
    for (const FcLinkShare *link = links->items; link && link < links->items + links->count; link++) {
        Demand *demand = &demands[link->link];
        if (link->weight <= 0)
            continue;
        if (!demand->dimension || FC_ITEMS(partition->uses, Use)[demand->dimension - 1].team != team)
            *demand =
                (Demand){demand->earlier_share + demand->share, 0,
                         FC_LEN(g_array_append_vals(partition->uses, (&(Use){team, link->link, 0}), 1)), 0};
        Use *dimension = &FC_ITEMS(partition->uses, Use)[demand->dimension - 1];
        dimension->load = fc_mix_rounded(dimension->load + *hash, link->weight);
        demand->share = MAX(demand->share, link->weight / time.transfer_s);
    }
}

/* Keeps the uses from `first` on whose links can be overloaded, and numbers those links afresh. */
static void keep_contested(Partition *partition, int32_t first, Demand *demands)
{
    Use *uses = FC_ITEMS(partition->uses, Use);
    int32_t kept = first;
    for (int32_t i = first; i < FC_LEN(partition->uses); i++) {
        Demand *demand = &demands[uses[i].link];
        if (demand->earlier_share + demand->share <= 1 + 1e-9)
            continue;
        demand->number = demand->number ? demand->number : ++partition->link_count;
        FC_ITEMS(partition->teams, Team)[uses[i].team].links++;
        uses[kept++] = (Use){uses[i].team, demand->number - 1, uses[i].load};
    }
    g_array_set_size(partition->uses, (guint)kept);
}

static void add_epoch(Partition *partition, FcCallTimes *times, const FcCluster *cluster)
{
    const FcCast *cast = partition->cast;
    const int32_t first_use = FC_LEN(partition->uses);
    g_autofree Demand *demands = FC_NEW(Demand, cluster->link_count);
    g_autofree int32_t *firsts = FC_NEW(int32_t, cast->parties->len); /* by party: its first call, plus one */
    g_autofree int32_t *nexts = FC_NEW(int32_t, cast->calls->count);
    for (int32_t call = 0; call < cast->calls->count; call++) {
        int32_t *first = &firsts[FC_INTERNED(cast->calls, FcCall)[call].party];
        nexts[call] = *first;
        *first = call + 1;
    }
    g_auto(FcLinkList) links = {0};
    for (int32_t party = 0, team = 0; party < FC_LEN(cast->parties); party++) {
        for (int32_t group = 0; group < FC_LEN(fc_cast_party(cast, party)->places); group++, team++) {
            partition->team_hashes[team] = fc_mix(partition->team_hashes[team], (uint64_t)party);
            for (int32_t call = firsts[party]; call > 0; call = nexts[call - 1]) {
                links.count = 0;
                const FcCallTime time = fc_call_time(times, cast, call - 1, group, &links);
                add_call(partition, team, time, &links, demands);
            }
        }
    }
    keep_contested(partition, first_use, demands);
}

/* Each takes in the hashes of its neighbours. They are added, since their order does not matter; but a pair's
 * sender is not its receiver. */
static void refine(const Partition *partition)
{
    const Team *teams = FC_ITEMS(partition->teams, Team);
    const Use *uses = FC_ITEMS(partition->uses, Use);
    g_autofree uint64_t *links = FC_NEW(uint64_t, partition->link_count);
    g_autofree uint64_t *of_teams = FC_NEW(uint64_t, partition->teams->len);
    g_autofree uint64_t *of_ranks = FC_NEW(uint64_t, partition->rank_count);
    for (int32_t i = 0; i < FC_LEN(partition->uses); i++)
        links[uses[i].link] += fc_mix(partition->team_hashes[uses[i].team], uses[i].load);
    for (int32_t i = 0; i < FC_LEN(partition->uses); i++)
        of_teams[uses[i].team] += fc_mix(links[uses[i].link], uses[i].load);
    for (int32_t i = 0; i < FC_LEN(partition->teams); i++) {
        const uint64_t has_ends = teams[i].party->offset != FC_NONE;
        for (int32_t member = 0; member < member_count(&teams[i]); member++)
            of_teams[i] +=
                fc_mix(partition->ranks[member_of(partition, &teams[i], member)], has_ends * (uint64_t)member);
        partition->team_hashes[i] = fc_mix(partition->team_hashes[i], of_teams[i]);
        for (int32_t member = 0; member < member_count(&teams[i]); member++)
            of_ranks[member_of(partition, &teams[i], member)] +=
                fc_mix(partition->team_hashes[i], has_ends * (uint64_t)member);
    }
    for (int32_t i = 0; i < partition->rank_count; i++)
        partition->ranks[i] = fc_mix(partition->ranks[i], of_ranks[i]);
}

typedef struct {
    int32_t of_ranks; /* classes */
    int32_t of_teams;
    double effort;
} Census;

/* Numbers the ranks' classes. Each transfer on a contested link may change the speeds of all the others. */
static Census take_census(const Partition *partition, int32_t *classes)
{
    g_autoptr(FcIntern) ranks = fc_intern_new(sizeof(uint64_t));
    g_autoptr(FcIntern) teams = fc_intern_new(sizeof(uint64_t));
    double ops = 0;
    double transfers = 0;
    double links = 0;
    for (int32_t i = 0; i < partition->rank_count; i++) {
        const int32_t known = ranks->count;
        classes[i] = fc_intern(ranks, &partition->ranks[i]);
        ops += classes[i] == known ? partition->op_counts[i] : 0;
    }
    for (int32_t i = 0; i < FC_LEN(partition->teams); i++) {
        const Team *team = &FC_ITEMS(partition->teams, Team)[i];
        const int32_t known = teams->count;
        if (fc_intern(teams, &partition->team_hashes[i]) == known && team->links > 0) {
            transfers += team->party->meetings->len;
            links += team->links;
        }
    }
    return (Census){ranks->count, teams->count, ops + EFFORT_A_LINK * transfers * links};
}

/* Stops early if the classes grow too costly to follow. */
static Census settle(const Partition *partition, int32_t *classes)
{
    for (int32_t round = 1, before = 0;; round++) {
        for (int32_t i = 0; round == MAX_ROUNDS && i < partition->rank_count; i++)
            partition->ranks[i] = fc_mix(0, (uint64_t)i);
        refine(partition);
        const Census census = take_census(partition, classes);
        if (census.of_ranks + census.of_teams == before || round == MAX_ROUNDS || census.effort > MAX_EFFORT)
            return census;
        before = census.of_ranks + census.of_teams;
    }
}

int32_t *fc_rank_classes(const FcCast *cast, const GPtrArray *times)
{
    const FcReplay *replay = cast->replay;
    Partition partition = {.cast = cast};
    for (int32_t tenant = 0; tenant < replay->tenant_count; tenant++)
        partition.rank_count += replay->workloads[tenant]->rank_count;
    if (partition.rank_count == FC_LEN(cast->actors))
        return NULL;
    g_autofree int32_t *classes = FC_NEW(int32_t, partition.rank_count);
    g_autofree int32_t *op_counts = partition.op_counts = FC_NEW(int32_t, partition.rank_count);
    g_autofree uint64_t *ranks = partition.ranks = FC_NEW(uint64_t, partition.rank_count);
    g_autoptr(GArray) teams = partition.teams = FC_ARRAY_OF(Team);
    g_autoptr(GArray) uses = partition.uses = FC_ARRAY_OF(Use);
    list_teams(&partition);
    g_autofree uint64_t *team_hashes = partition.team_hashes = FC_NEW(uint64_t, teams->len);
    start_ranks(&partition, false);
    for (int32_t epoch = 0; epoch < FC_LEN(times); epoch++)
        add_epoch(&partition, times->pdata[epoch], replay->epochs[epoch].jobs[0]->cluster);
    Census census = settle(&partition, classes);
    if (census.effort > MAX_EFFORT) {
        start_ranks(&partition, true);
        g_array_set_size(teams, 0);
        census = take_census(&partition, classes);
    }
    return census.effort <= MAX_EFFORT && census.of_ranks > FC_LEN(cast->actors) ? g_steal_pointer(&classes)
                                                                                 : NULL;
}
