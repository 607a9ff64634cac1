#include "planner/advice/placement.h"

#include <math.h>

#include "base/intern.h"
#include "base/progress.h"
#include "planner/advice/best_fit.h"

enum {
    MAX_TYPES_TRIED = 4
};

/* How near a node is to a fault. */
typedef enum {
    EXPOSURE_NONE,
    EXPOSURE_IN_POD,  /* a spine of its pod has a slow or dead uplink */
    EXPOSURE_AT_LEAF, /* one of its leaves has a slow or dead uplink */
    EXPOSURE_IN_NODE,
} Exposure;

typedef struct {
    int32_t node;
    int32_t type;
    int32_t pod;
    int32_t leaf;
    int32_t domain; /* FC_NONE if it has one to itself */
    int32_t l1_switch;
    Exposure exposure;
    double pair_s; /* of a faulty node: the time that it takes with a healthy one */
} FreeNode;

typedef struct {
    const FcPlanner *planner;
    const FcSearchOptions *options;
    int64_t bytes;
    GArray *free; /* Free */
    GPtrArray *tried;
} Placer;

static const FcCluster *cluster_of(const Placer *placer)
{
    return placer->planner->job->cluster;
}

static const FcClusterGpu *first_gpu(const FcCluster *cluster, int32_t node)
{
    return &cluster->gpus[cluster->nodes[node].first_gpu];
}

static Exposure exposure_of(const FcCluster *cluster, int32_t node)
{
    const FcFabric *fabric = cluster->fabric;
    Exposure exposure = cluster->nodes[node].is_faulty ? EXPOSURE_IN_NODE : EXPOSURE_NONE;
    for (int32_t i = 0; fabric && i < fc_cluster_type(cluster, node)->nic_count * fabric->design.planes; i++) {
        const FcLeafPort port =
            fc_fabric_leaf_port(fabric, (FcPort){node, i / fabric->design.planes}, i % fabric->design.planes);
        if (fabric->is_switch_down[port.leaf] || fabric->is_leaf_degraded[port.leaf])
            exposure = MAX(exposure, EXPOSURE_AT_LEAF);
        if (fabric->is_pod_degraded[port.pod])
            exposure = MAX(exposure, EXPOSURE_IN_POD);
    }
    return exposure;
}

static GArray *survey(const FcCluster *cluster, const GArray *nodes)
{
    const FcFabric *fabric = cluster->fabric;
    g_autofree int32_t *domain_nodes = FC_NEW(int32_t, cluster->domain_count);
    for (int32_t node = 0; node < cluster->node_count; node++)
        domain_nodes[first_gpu(cluster, node)->domain]++;

    GArray *list = FC_ARRAY_OF(FreeNode);
    for (int32_t i = 0; i < FC_LEN(nodes); i++) {
        const int32_t node = g_array_index(nodes, int32_t, i);
        const FcClusterGpu *gpu = first_gpu(cluster, node);
        const FcLeafPort port = fabric ? fc_fabric_leaf_port(fabric, (FcPort){node, 0}, 0) : (FcLeafPort){0};
        const FreeNode it = {.node = node,
                             .type = cluster->nodes[node].type,
                             .pod = port.pod,
                             .leaf = port.leaf,
                             .domain = domain_nodes[gpu->domain] > 1 ? gpu->domain : FC_NONE,
                             .l1_switch = gpu->l1_switch,
                             .exposure = exposure_of(cluster, node)};
        g_array_append_val(list, it);
    }
    return list;
}

bool fc_placement_has_choice(const FcJob *job)
{
    g_autoptr(GArray) offered = fc_job_offered_nodes(job->cluster, NULL);
    g_autoptr(GArray) list = survey(job->cluster, offered);
    const FreeNode *free = FC_ITEMS(list, FreeNode);
    bool are_alike = true;
    bool is_whole_in_order =
        job->node_count == job->cluster->node_count && !fc_settings_find(job->cluster->spec->settings, "hosts");
    for (int32_t i = 0; i < FC_LEN(list); i++) {
        const bool is_beside_first = free[i].leaf == free->leaf && free[i].domain == free->domain &&
                                     free[i].l1_switch == free->l1_switch;
        are_alike &= free[i].type == free->type && (is_beside_first || job->node_count == 1);
        is_whole_in_order &= free[i].node == i && (i == 0 || free[i].leaf >= free[i - 1].leaf);
    }
    return !are_alike && !is_whole_in_order;
}

static void placement_free(gpointer data)
{
    FcPlacement *placement = data;
    g_array_unref(placement->nodes);
    g_clear_error(&placement->cannot_run);
    g_free(placement);
}

/* Takes `nodes` over, and returns the one placement that has them. */
static FcPlacement *propose(const Placer *placer, GArray *nodes)
{
    for (int32_t i = 0; i < FC_LEN(placer->tried); i++) {
        FcPlacement *earlier = placer->tried->pdata[i];
        if (memcmp(earlier->nodes->data, nodes->data, nodes->len * sizeof(int32_t)) == 0) {
            g_array_unref(nodes);
            return earlier;
        }
    }
    FcPlacement *placement = g_new(FcPlacement, 1);
    *placement = (FcPlacement){.nodes = nodes, .timing.bytes = placer->bytes};
    g_ptr_array_add(placer->tried, placement);
    return placement;
}

static gint compare_places(gconstpointer a, gconstpointer b, gpointer places)
{
    const int32_t one = *(const int32_t *)a;
    const int32_t other = *(const int32_t *)b;
    const int64_t *place = places;
    return place[one] != place[other] ? FC_COMPARE(place[one], place[other]) : one - other;
}

/* A ring in this order leaves each domain, leaf and pod once. A domain lies where its first node does. */
static void propose_in_order(const Placer *placer, GArray *nodes)
{
    const FcCluster *cluster = cluster_of(placer);
    g_autofree int64_t *places = FC_NEW(int64_t, cluster->node_count);
    g_autofree int64_t *of_domain = FC_NEW(int64_t, cluster->domain_count);
    for (int32_t node = cluster->node_count - 1; node >= 0; node--) {
        const FcLeafPort port =
            cluster->fabric ? fc_fabric_leaf_port(cluster->fabric, (FcPort){node, 0}, 0) : (FcLeafPort){0};
        const int32_t domain = first_gpu(cluster, node)->domain;
        of_domain[domain] = ((int64_t)port.pod << 22 | port.leaf) << 20 | domain;
    }
    for (int32_t node = 0; node < cluster->node_count; node++)
        places[node] = of_domain[first_gpu(cluster, node)->domain];
    g_array_sort_with_data(nodes, compare_places, places);
    propose(placer, nodes);
}

/* The job takes all of `kept` (int32_t) and the rest from `pool` (Free), which is large enough. */
static void propose_fits(const Placer *placer, const GArray *kept, const GArray *pool)
{
    /* A small domain has few NICs, which then bound the whole job; so even shares may beat full ones. */
    static const struct {
        bool is_by_domain;
        FcFit fit;
    } ways[] = {{true, FC_FIT_FULL}, {true, FC_FIT_EVEN}, {false, FC_FIT_FULL}};
    bool has_domains = false;
    for (int32_t i = 0; i < FC_LEN(pool); i++)
        has_domains |= FC_ITEMS(pool, FreeNode)[i].domain != FC_NONE;
    for (int32_t way = 0; way < FC_COUNT(ways); way++) {
        if (ways[way].is_by_domain && !has_domains)
            continue;
        g_autoptr(GArray) choices = FC_ARRAY_OF(FcFitNode);
        for (const FreeNode *it = FC_ITEMS(pool, FreeNode); it < FC_ITEMS(pool, FreeNode) + pool->len; it++) {
            const int32_t domain = first_gpu(cluster_of(placer), it->node)->domain;
            const FcFitNode choice = ways[way].is_by_domain
                                         ? (FcFitNode){{domain, it->l1_switch, it->leaf}, it->node}
                                         : (FcFitNode){{it->pod, has_domains ? domain : 0, it->leaf}, it->node};
            g_array_append_val(choices, choice);
        }
        GArray *nodes = g_array_append_vals(FC_ARRAY_OF(int32_t), kept->data, kept->len);
        fc_best_fit(choices, placer->planner->job->node_count - FC_LEN(kept), ways[way].fit, nodes);
        propose_in_order(placer, nodes);
    }
}

static void count_spread(const FcJob *job, FcPlacement *placement)
{
    const FcFabric *fabric = job->cluster->fabric;
    g_autoptr(FcIntern) pods = fc_intern_new(sizeof(int64_t));
    g_autoptr(FcIntern) leaves = fc_intern_new(2 * sizeof(int32_t));
    for (int32_t i = 0; fabric && i < job->node_count; i++) {
        const int32_t node = g_array_index(placement->nodes, int32_t, i);
        for (int32_t nic = 0; nic < fc_cluster_type(job->cluster, node)->nic_count; nic++) {
            for (int32_t plane = 0; plane < fabric->design.planes; plane++) {
                const FcLeafPort port = fc_fabric_leaf_port(fabric, (FcPort){node, nic}, plane);
                fc_intern(pods, &(int64_t){port.pod});
                fc_intern(leaves, (int32_t[]){port.network, port.leaf});
            }
        }
    }
    placement->domains = job->island_count;
    placement->pods = pods->count;
    placement->leaves = leaves->count;
}

static bool time_job(const Placer *placer, const FcJob *job, FcTiming *timing, GError **error)
{
    g_autoptr(FcPlanner) planner = fc_planner_like(placer->planner, job);
    planner->threads = 1;
    return fc_time_nccl(planner, placer->options, timing, 1, error);
}

static void time_placement(int32_t index, void *context)
{
    const Placer *placer = context;
    FcPlacement *placement = placer->tried->pdata[index];
    const bool is_timed = placement->timing.recipe.channels > 0;
    if (!is_timed && !fc_check_not_cancelled(&placement->cannot_run))
        return;
    g_autoptr(FcJob) job = fc_job_new_on(cluster_of(placer), FC_ITEMS(placement->nodes, int32_t),
                                         FC_LEN(placement->nodes), &placement->cannot_run);
    if (!job)
        return;
    count_spread(job, placement);
    if (job->rank_count != placer->planner->job->rank_count)
        fc_fail(&placement->cannot_run, "these nodes hold %d ranks, not %d", job->rank_count,
                placer->planner->job->rank_count);
    else if (!is_timed)
        time_job(placer, job, &placement->timing, &placement->cannot_run);
}

static gint fastest_first(gconstpointer a, gconstpointer b)
{
    return (((const FreeNode *)a)->pair_s > ((const FreeNode *)b)->pair_s) -
           (((const FreeNode *)a)->pair_s < ((const FreeNode *)b)->pair_s);
}

/* Keeps the `need` faulty nodes that do best beside the nearest of `healthy`. */
static void keep_fastest_faulty(const Placer *placer, const GArray *healthy, GArray *faulty, int32_t need)
{
    for (FreeNode *it = FC_ITEMS(faulty, FreeNode);
         it < FC_ITEMS(faulty, FreeNode) + faulty->len && fc_check_not_cancelled(NULL); it++) {
        int32_t pair[2] = {g_array_index(healthy, int32_t, 0), it->node};
        for (int32_t i = 1; i < FC_LEN(healthy); i++)
            if (ABS(g_array_index(healthy, int32_t, i) - it->node) < ABS(pair[0] - it->node))
                pair[0] = g_array_index(healthy, int32_t, i);
        g_autoptr(FcJob) job = fc_job_new_on(cluster_of(placer), pair, 2, NULL);
        FcTiming timing = {.bytes = placer->bytes};
        it->pair_s = job && time_job(placer, job, &timing, NULL) ? timing.time_s : INFINITY;
    }
    g_array_sort(faulty, fastest_first);
    g_array_set_size(faulty, (guint)need);
}

/* Proposes placements from the healthiest nodes first, and then admits nodes ever nearer to a fault. `type` is
 * the only one to take, or FC_NONE. */
static void propose_by_exposure(const Placer *placer, int32_t type)
{
    const int32_t need = placer->planner->job->node_count;
    g_autoptr(GArray) none = FC_ARRAY_OF(int32_t);
    g_autoptr(GArray) healthier = FC_ARRAY_OF(int32_t);
    g_autoptr(GArray) pool = FC_ARRAY_OF(FreeNode);
    for (Exposure exposure = EXPOSURE_NONE; exposure <= EXPOSURE_IN_NODE; exposure++) {
        g_autoptr(GArray) added = FC_ARRAY_OF(FreeNode);
        for (const FreeNode *it = FC_ITEMS(placer->free, FreeNode);
             it < FC_ITEMS(placer->free, FreeNode) + placer->free->len; it++)
            if (it->exposure == exposure && (type == FC_NONE || it->type == type))
                g_array_append_val(added, *it);
        g_array_append_vals(pool, added->data, added->len);
        if (FC_LEN(pool) < need) {
            for (int32_t i = 0; i < FC_LEN(added); i++)
                g_array_append_val(healthier, FC_ITEMS(added, FreeNode)[i].node);
            continue;
        }
        if (healthier->len > 0) {
            if (exposure == EXPOSURE_IN_NODE && FC_LEN(pool) > need)
                keep_fastest_faulty(placer, healthier, added, need - FC_LEN(healthier));
            propose_fits(placer, healthier, added);
            g_array_set_size(healthier, 0);
        }
        if (added->len > 0)
            propose_fits(placer, none, pool);
    }
}

/* A job runs at the pace of its slowest kind of node, so each kind that is enough is tried by itself. */
static void propose_by_type(const Placer *placer)
{
    const int32_t types = FC_LEN(cluster_of(placer)->types);
    g_autofree int32_t *counts = FC_NEW(int32_t, types);
    for (const FreeNode *it = FC_ITEMS(placer->free, FreeNode);
         it < FC_ITEMS(placer->free, FreeNode) + placer->free->len; it++)
        counts[it->type] += it->exposure != EXPOSURE_IN_NODE;
    for (int32_t type = 0, tried = 0; type < types && tried < MAX_TYPES_TRIED; type++) {
        if (counts[type] >= placer->planner->job->node_count) {
            propose_by_exposure(placer, type);
            tried++;
        }
    }
}

static GArray *first_nodes(const GArray *nodes, int32_t count)
{
    return g_array_append_vals(FC_ARRAY_OF(int32_t), nodes->data, (guint)count);
}

FcPlacementAdvice fc_placement_advise(const FcPlanner *planner, const FcSearchOptions *options, FcTiming given)
{
    const FcJob *job = planner->job;
    g_autoptr(GArray) offered = fc_job_offered_nodes(job->cluster, NULL);
    g_autoptr(GArray) free = survey(job->cluster, offered);
    FcPlacementAdvice advice = {FC_LEN(offered), .tried = g_ptr_array_new_with_free_func(placement_free)};
    Placer placer = {planner, options, given.bytes, free, advice.tried};

    /* The earlier of two that take the same time stands, so the healthiest and tightest come first. */
    propose_by_exposure(&placer, FC_NONE);
    advice.tightest = advice.tried->pdata[0];
    propose_by_type(&placer);
    propose_in_order(&placer, first_nodes(offered, job->node_count));
    FcPlacement *as_given = propose(&placer, first_nodes(offered, job->node_count));
    as_given->timing = given;
    advice.advised = advice.given = as_given;
    const int32_t candidates = FC_LEN(advice.tried);
    if (!fc_placement_is_random(job->cluster))
        fc_shuffle_nodes(job->cluster, offered);
    advice.random = propose(&placer, first_nodes(offered, job->node_count));
    fc_metered_for("trying placements", FC_LEN(advice.tried), planner->threads, time_placement, &placer);

    for (int32_t i = candidates - 1; i >= 0; i--) {
        const FcPlacement *it = advice.tried->pdata[i];
        if (!it->cannot_run &&
            (advice.advised->cannot_run || !fc_is_sooner(advice.advised->timing.time_s, it->timing.time_s)))
            advice.advised = it;
    }
    return advice;
}

void fc_placement_advice_clear(FcPlacementAdvice *advice)
{
    g_clear_pointer(&advice->tried, g_ptr_array_unref);
}
