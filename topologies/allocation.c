#include "topologies/allocation.h"

static int32_t domain_of(const FcCluster *cluster, const FcRank *rank)
{
    return cluster->gpus[cluster->nodes[rank->node].first_gpu + rank->gpu].domain;
}

/* The job's GPUs (FcRank), and then those of the spare nodes that are like its first. */
static GArray *list_gpus(const FcAllocation *allocation)
{
    const FcJob *job = allocation->job;
    const FcClusterNode *nodes = job->cluster->nodes;
    GArray *gpus = g_array_append_vals(FC_ARRAY_OF(FcRank), job->ranks, (guint)job->rank_count);
    for (int32_t i = 0; allocation->spare_nodes && i < FC_LEN(allocation->spare_nodes); i++) {
        const int32_t node = g_array_index(allocation->spare_nodes, int32_t, i);
        if (nodes[node].kind != nodes[job->ranks[0].node].kind)
            continue;
        for (int32_t gpu = 0; gpu < job->affinities[nodes[node].type].used_gpus; gpu++)
            g_array_append_val(gpus, ((FcRank){node, gpu, 0}));
    }
    return gpus;
}

int32_t fc_allocation_largest_domain(const FcAllocation *allocation)
{
    const FcCluster *cluster = allocation->job->cluster;
    g_autoptr(GArray) gpus = list_gpus(allocation);
    g_autofree int32_t *sizes = FC_NEW(int32_t, cluster->domain_count);
    int32_t largest = 0;
    for (int32_t i = 0; i < FC_LEN(gpus); i++) {
        const int32_t size = ++sizes[domain_of(cluster, &FC_ITEMS(gpus, FcRank)[i])];
        largest = MAX(largest, size);
    }
    return MIN(largest, allocation->job->rank_count);
}

/* Takes the whole spans of each run of neighbours that share a domain. */
static GArray *spans_in_order(const FcCluster *cluster, const FcRank *gpus, int32_t count, int32_t span)
{
    GArray *ranks = FC_ARRAY_OF(FcRank);
    for (int32_t first = 0, end = 0; first < count; first = end) {
        while (end < count && domain_of(cluster, &gpus[end]) == domain_of(cluster, &gpus[first]))
            end++;
        g_array_append_vals(ranks, gpus + first, (guint)((end - first) / span * span));
    }
    return ranks;
}

/* Collects each domain's GPUs as they come, and takes them once they make whole spans of whole nodes. The spans
 * of a scattered job so stay scattered. */
static GArray *spans_gathered(const FcCluster *cluster, const FcRank *gpus, int32_t count, int32_t span)
{
    GArray *ranks = FC_ARRAY_OF(FcRank);
    g_autoptr(GPtrArray) waiting = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    g_autofree int32_t *lasts = FC_NEW(int32_t, cluster->domain_count);
    for (int32_t domain = 0; domain < cluster->domain_count; domain++)
        g_ptr_array_add(waiting, FC_ARRAY_OF(FcRank));
    for (int32_t i = 0; i < count; i++)
        lasts[domain_of(cluster, &gpus[i])] = i;
    for (int32_t i = 0; i < count; i++) {
        const int32_t domain = domain_of(cluster, &gpus[i]);
        GArray *own = g_array_append_val(waiting->pdata[domain], gpus[i]);
        if (i != lasts[domain] && (FC_LEN(own) % span != 0 || gpus[i + 1].node == gpus[i].node))
            continue;
        g_array_append_vals(ranks, own->data, (guint)(FC_LEN(own) / span * span));
        g_array_set_size(own, 0);
    }
    return ranks;
}

/* A job has each node's ranks together and in the order of its GPUs. Gathering parts a node that lies in two
 * domains. */
static bool has_nodes_together(const FcCluster *cluster, const GArray *list)
{
    const FcRank *ranks = FC_ITEMS(list, FcRank);
    g_autofree bool *is_seen = FC_NEW(bool, cluster->node_count);
    for (int32_t i = 0; i < FC_LEN(list); i++) {
        if (is_seen[ranks[i].node] && (ranks[i - 1].node != ranks[i].node || ranks[i - 1].gpu > ranks[i].gpu))
            return false;
        is_seen[ranks[i].node] = true;
    }
    return true;
}

/* Cuts the list after the last span that is within as many nodes and GPUs as the job has. */
static GArray *cut_to_job(GArray *list, const FcJob *job, int32_t span)
{
    const FcRank *ranks = FC_ITEMS(list, FcRank);
    int32_t kept = 0;
    for (int32_t nodes = 0; kept < MIN(FC_LEN(list), job->rank_count); kept++) {
        nodes += kept == 0 || ranks[kept].node != ranks[kept - 1].node;
        if (nodes > job->node_count)
            break;
    }
    return g_array_set_size(list, (guint)(kept / span * span));
}

/* As many ranks (FcRank) as can be in whole spans. The job's own order is kept unless another holds more. */
static GArray *whole_spans(const FcAllocation *allocation, int32_t span)
{
    const FcJob *job = allocation->job;
    g_autoptr(GArray) in_order = spans_in_order(job->cluster, job->ranks, job->rank_count, span);
    if (allocation->keeps_order || job->rank_count - FC_LEN(in_order) < span)
        return g_steal_pointer(&in_order);
    g_autoptr(GArray) gpus = list_gpus(allocation);
    g_autoptr(GArray) gathered =
        cut_to_job(spans_gathered(job->cluster, FC_ITEMS(gpus, FcRank), FC_LEN(gpus), span), job, span);
    return gathered->len > in_order->len && has_nodes_together(job->cluster, gathered)
               ? g_steal_pointer(&gathered)
               : g_steal_pointer(&in_order);
}

int32_t fc_allocation_capacity(const FcAllocation *allocation, int32_t span)
{
    g_autoptr(GArray) ranks = whole_spans(allocation, span);
    return FC_LEN(ranks);
}

FcJob *fc_allocation_place(const FcAllocation *allocation, int32_t span, int32_t rank_count, GError **error)
{
    g_autoptr(GArray) ranks = whole_spans(allocation, span);
    return fc_job_new_of(allocation->job->cluster, FC_ITEMS(ranks, FcRank), rank_count, error);
}

GArray *fc_allocation_held_nodes(const FcAllocation *allocation, const FcJob *placed)
{
    GArray *held = fc_job_nodes(placed);
    g_autoptr(GArray) given = fc_job_nodes(allocation->job);
    g_autofree bool *is_used = FC_NEW(bool, placed->cluster->node_count);
    for (int32_t i = 0; i < FC_LEN(held); i++)
        is_used[g_array_index(held, int32_t, i)] = true;
    for (int32_t i = 0; held->len < given->len; i++)
        if (!is_used[g_array_index(given, int32_t, i)])
            g_array_append_val(held, g_array_index(given, int32_t, i));
    return held;
}
