#include "planner/search/lower_bound.h"

/* Parts of a job that all data must enter and leave: its ranks, or its islands. */
typedef struct {
    int32_t count;
    double total_bytes_per_s;
    double s_per_byte; /* of the part that needs longest */
} Cuts;

/* What must pass one way between `inside` ranks and the rest, even if switches reduce and multicast. */
static double crossing_share(FcCollective collective, int32_t inside, int32_t ranks)
{
    const double outside_share = 1 - (double)inside / ranks;
    if (collective == FC_ALLTOALL)
        return inside * outside_share;
    return collective == FC_ALLGATHER || collective == FC_REDUCESCATTER ? outside_share : 1;
}

static void add_cut(Cuts *cuts, double share, double bytes_per_s)
{
    cuts->count++;
    cuts->total_bytes_per_s += bytes_per_s;
    cuts->s_per_byte = MAX(cuts->s_per_byte, bytes_per_s > 0 ? share / bytes_per_s : 0);
}

/* Unless a switch reduces, an all-reduce among n parts sends the data 2(n - 1) times in all. */
static double cuts_s_per_byte(const Cuts *cuts, FcCollective collective, bool may_switch_reduce)
{
    if (cuts->count < 2 || cuts->total_bytes_per_s == 0)
        return 0;
    const double sent = collective == FC_ALLREDUCE && !may_switch_reduce ? 2.0 * (cuts->count - 1) : 0;
    return MAX(cuts->s_per_byte, sent / cuts->total_bytes_per_s);
}

static double gpu_bytes_per_s(const FcJob *job, int32_t rank)
{
    const FcNodeType *type = fc_job_type(job, rank);
    double rate = 0;
    for (int32_t i = 0; i < FC_LEN(type->links); i++) {
        const FcNodeLink *link = fc_type_link(type, i);
        if (link->from == type->gpus[job->ranks[rank].gpu].device && link->kind <= FC_LINK_PCIE)
            rate += link->rate_bytes_per_s;
    }
    return rate;
}

static double island_bytes_per_s(const FcJob *job, int32_t island)
{
    const int32_t *ranks = fc_job_island(job, island);
    double rate = 0;
    for (int32_t member = 0; member < fc_job_island_size(job, island); member++) {
        const FcNodeType *type = fc_job_type(job, ranks[member]);
        const bool starts_node =
            member == 0 || job->ranks[ranks[member - 1]].node != job->ranks[ranks[member]].node;
        for (int32_t nic = 0; starts_node && nic < type->nic_count; nic++)
            rate +=
                type->nics[nic].is_usable ? fc_type_link(type, type->nics[nic].port_out)->rate_bytes_per_s : 0;
    }
    return rate;
}

FcLowerBound fc_lower_bound_of(const FcJob *job, FcCollective collective)
{
    const FcCluster *cluster = job->cluster;
    FcLowerBound bound = {0};
    Cuts ranks = {0};
    Cuts islands = {0};
    bool has_nvls = false;
    for (int32_t rank = 0; rank < job->rank_count; rank++) {
        const FcGpu *gpu = fc_job_gpu(job, rank);
        bound.launch_s = MAX(bound.launch_s, gpu->model->launch_s * gpu->slowdown);
        has_nvls |= cluster->allows_nvls && gpu->switch_links > 0 && gpu->model->nvls_efficiency > 0;
        add_cut(&ranks, crossing_share(collective, 1, job->rank_count), gpu_bytes_per_s(job, rank));
    }
    for (int32_t island = 0; island < job->island_count; island++)
        add_cut(&islands, crossing_share(collective, fc_job_island_size(job, island), job->rank_count),
                island_bytes_per_s(job, island));
    bound.s_per_byte = MAX(cuts_s_per_byte(&ranks, collective, has_nvls || cluster->has_sharp),
                           cuts_s_per_byte(&islands, collective, cluster->has_sharp));
    /* Calls along a one-way chain overlap, which hides its hops. */
    if (job->island_count > 1 && !fc_collective_has_root(collective))
        bound.hop_s = MIN(cluster->network->latency_s, cluster->sockets->latency_s);
    return bound;
}
