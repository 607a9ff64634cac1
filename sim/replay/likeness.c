#include "sim/replay/likeness.h"

#include "base/random.h"

uint64_t fc_mix_gpu(uint64_t hash, const FcClusterEpoch *epoch, int32_t tenant, const FcRank *rank)
{
    hash = fc_mix(hash, (uint64_t)epoch->jobs[tenant]->cluster->nodes[rank->node].type);
    hash = fc_mix(hash, (uint64_t)epoch->planned_on[tenant]->cluster->nodes[rank->node].type);
    return fc_mix(hash, (uint64_t)rank->gpu);
}

uint64_t fc_group_signature(const FcClusterEpoch *epoch, int32_t tenant, const int32_t *ranks, int32_t size)
{
    const FcJob *job = epoch->jobs[tenant];
    const FcRank *first = &job->ranks[ranks[0]];
    uint64_t gpus = 0;
    uint64_t nodes = 0;
    bool is_in_node = true;
    for (int32_t i = 0; i < size; i++) {
        const FcRank *rank = &job->ranks[ranks[i]];
        is_in_node &= rank->node == first->node && rank->island == first->island &&
                      fc_job_place(job, ranks[i])->l1_switch == fc_job_place(job, ranks[0])->l1_switch;
        gpus = fc_mix_gpu(gpus, epoch, tenant, rank);
        nodes = fc_mix(nodes, (uint64_t)rank->node);
    }
    return is_in_node ? gpus : fc_mix(gpus, nodes);
}

static bool share_leaves(const FcCluster *cluster, int32_t node, int32_t other)
{
    const FcFabric *fabric = cluster->fabric;
    if (!fabric || !fabric->has_uniform_attachments)
        return false;
    for (int32_t nic = 0; nic < fabric->design.rails; nic++)
        if (fc_fabric_leaf_port(fabric, (FcPort){node, nic}, 0).leaf !=
            fc_fabric_leaf_port(fabric, (FcPort){other, nic}, 0).leaf)
            return false;
    return true;
}

/* Schedules follow the order of ranks, nodes and islands, so a group has a shape only if all three rise. */
uint64_t fc_group_local_shape(const FcClusterEpoch *epoch, int32_t tenant, const int32_t *ranks, int32_t size)
{
    const FcJob *job = epoch->jobs[tenant];
    const FcRank *first = &job->ranks[ranks[0]];
    const FcRank *last = &job->ranks[ranks[size - 1]];
    if (epoch->planned_on[tenant] != job || last->node == first->node)
        return 0;
    uint64_t hash = fc_mix_gpu(fc_mix(1, (uint64_t)tenant), epoch, tenant, first);
    for (int32_t i = 1; i < size; i++) {
        const FcRank *rank = &job->ranks[ranks[i]];
        const FcRank *before = &job->ranks[ranks[i - 1]];
        const bool starts_node = rank->node != before->node;
        const bool starts_island = rank->island != before->island;
        if (rank < before || rank->node < before->node || rank->island < before->island ||
            (!starts_island &&
             fc_job_place(job, ranks[i])->l1_switch != fc_job_place(job, ranks[i - 1])->l1_switch) ||
            (starts_node && last->island != first->island &&
             !share_leaves(job->cluster, rank->node, first->node)))
            return 0;
        hash = fc_mix(fc_mix_gpu(hash, epoch, tenant, rank), (uint64_t)starts_island << 1 | starts_node);
    }
    return hash;
}

bool fc_uses_only_node_links(const FcCluster *cluster, const FcLinkList *links)
{
    for (int32_t i = 0; i < links->count; i++)
        if (links->items[i].link >= cluster->first_l1_uplink)
            return false;
    return true;
}

void fc_move_links(FcGroupPlace from, FcGroupPlace to, int32_t size, int32_t *shifts, FcLinkList *links)
{
    const FcCluster *cluster = from.job->cluster;
    for (int32_t i = 0; i < size; i++) {
        const int32_t node = from.job->ranks[from.ranks[i]].node;
        shifts[node] =
            cluster->nodes[to.job->ranks[to.ranks[i]].node].first_link - cluster->nodes[node].first_link;
    }
    for (int32_t i = 0; i < links->count; i++) {
        const int32_t node = fc_cluster_node_of_link(cluster, links->items[i].link);
        links->items[i].link += node == FC_NONE ? 0 : shifts[node];
    }
}
