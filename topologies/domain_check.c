#include "topologies/domain_check.h"

#include "base/intern.h"

static const FcClique *clique_of(const FcJob *job, int32_t rank)
{
    return &fc_job_gpu(job, rank)->clique;
}

static char *explain(const FcJob *job, int32_t first, int32_t second)
{
    for (int32_t rank = 0; rank < job->rank_count; rank++) {
        if (!fc_clique_is_zero(clique_of(job, rank)))
            continue;
        g_autofree char *name = fc_cluster_node_name(job->cluster, job->ranks[rank].node);
        return g_strdup_printf("%s has a cluster UUID of zeros, which turns NVLink between nodes off for the "
                               "whole job",
                               name);
    }
    const bool has_first_left = fc_job_type(job, first)->node->is_own_clique;
    g_autofree char *one = fc_cluster_node_name(job->cluster, job->ranks[first].node);
    g_autofree char *other = fc_cluster_node_name(job->cluster, job->ranks[second].node);
    if (has_first_left || fc_job_type(job, second)->node->is_own_clique)
        return g_strdup_printf("%s has left the NVLink clique of %s", has_first_left ? one : other,
                               has_first_left ? other : one);
    return g_strdup_printf(
        "rank %d on %s and rank %d on %s differ in their %s", first, one, second, other,
        fc_clique_same_fabric(clique_of(job, first), clique_of(job, second)) ? "clique id" : "cluster UUID");
}

char *fc_job_clique_mismatch(const FcJob *job)
{
    const FcCluster *cluster = job->cluster;
    if (cluster->env.mnnvl == 0)
        return NULL;
    g_autofree int32_t *firsts = FC_NEW(int32_t, cluster->gpu_count); /* by whole domain: a rank, plus one */
    int32_t stated = FC_NONE;
    for (int32_t rank = 0; rank < job->rank_count; rank++) {
        int32_t *first = &firsts[fc_job_place(job, rank)->whole_domain];
        *first = *first ? *first : rank + 1;
        if (job->ranks[*first - 1].node != job->ranks[rank].node &&
            (job->is_mnnvl_off || fc_job_place(job, *first - 1)->domain != fc_job_place(job, rank)->domain))
            return explain(job, *first - 1, rank);

        const FcClique *own = clique_of(job, rank);
        if (!own->has_uuid && !own->has_id)
            continue;
        stated = stated == FC_NONE ? rank : stated;
        if (!fc_clique_equal(own, clique_of(job, stated)))
            return explain(job, stated, rank);
    }
    return NULL;
}

static bool check_switches(const FcJob *job, int32_t island, GError **error)
{
    g_autoptr(FcIntern) sets = fc_intern_new(sizeof(uint64_t));
    g_autofree int32_t *holders = FC_NEW(int32_t, fc_job_island_size(job, island));
    for (int32_t member = 0; member < fc_job_island_size(job, island); member++) {
        const int32_t rank = fc_job_island(job, island)[member];
        const uint64_t set = fc_gpu_switches(fc_job_gpu(job, rank));
        if (set == 0 || fc_intern_find(sets, &set) >= 0)
            continue;
        for (int32_t i = 0; i < sets->count; i++)
            if (!(set & FC_INTERNED(sets, uint64_t)[i]))
                return fc_fail(error,
                               "ranks %d and %d share a scale-up domain but none of its switches; give them "
                               "links to a common one, or use --domain-switches merged",
                               holders[i], rank);
        holders[fc_intern(sets, &set)] = rank;
    }
    return true;
}

bool fc_job_check_domains(const FcJob *job, GError **error)
{
    g_autofree char *mismatch = job->cluster->forbids_net_fallback ? fc_job_clique_mismatch(job) : NULL;
    if (mismatch)
        return fc_fail(error,
                       "%s, and no-net-fallback forbids the NICs to stand in; mend the clique, or keep to one "
                       "with --hosts",
                       mismatch);
    for (int32_t island = 0; job->cluster->keeps_switches_apart && island < job->island_count; island++)
        if (!check_switches(job, island, error))
            return false;
    return true;
}
