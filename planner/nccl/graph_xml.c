#include "planner/nccl/graph_xml.h"

#include "base/units.h"
#include "topologies/graph_fit.h"

G_STATIC_ASSERT((int)FC_MAX_GIVEN_CHANNELS <= (int)FC_MAX_GRAPH_CHANNELS);

static const struct {
    FcGraphId id;
    FcGraphShape shape;
} forms[FC_GRAPH_COUNT] = {
    [FC_GRAPH_RING] = {FC_GRAPH_ID_RING, FC_SHAPE_RING},
    [FC_GRAPH_TREE] = {FC_GRAPH_ID_TREE, FC_SHAPE_TREE},
    [FC_GRAPH_CHAIN] = {FC_GRAPH_ID_CHAIN, FC_SHAPE_TREE},
    [FC_GRAPH_DIRECT] = {FC_GRAPH_ID_DIRECT, FC_SHAPE_DIRECT},
    [FC_GRAPH_NVLS] = {FC_GRAPH_ID_NVLS, FC_SHAPE_NVLS},
};

const FcGivenGraph *fc_given_graph(const FcCluster *cluster, FcGraphKind kind)
{
    return fc_graph_file_find(cluster->graph_file, forms[kind].id);
}

static bool repeats_a_head(const FcIslandGraph *graph, int32_t channel)
{
    for (int32_t earlier = 0; earlier < channel; earlier++)
        if (fc_graph_order(graph, earlier)[0] == fc_graph_order(graph, channel)[0])
            return true;
    return false;
}

bool fc_take_given_graph(const FcJob *job, int32_t island, FcGraphKind kind, FcIslandGraph *graph)
{
    const FcGivenGraph *given = fc_given_graph(job->cluster, kind);
    if (!given)
        return false;
    g_autofree uint64_t *devs = fc_island_gpu_devs(job, island);
    int32_t count = 0;
    for (int32_t channel = 0; channel < given->channel_count; channel++) {
        /* Placing the job has already checked that the graph file fits it. */
        fc_graph_fit_channel(job, island, devs, given, channel, fc_graph_order(graph, count),
                             graph->nics[count], NULL);
        count += given->shape < FC_SHAPE_NVLS || !repeats_a_head(graph, count);
    }
    /* A head that several channels share has the speed of them all. */
    const double channels_a_head = (double)given->channel_count / count;
    graph->summary = (FcGraphSummary){
        .channels = count,
        .intra_gbs = given->intra_gbs * channels_a_head,
        .inter_gbs = given->inter_gbs * channels_a_head,
        .intra_type = (FcPathType)given->intra_type,
        .inter_type = (FcPathType)given->inter_type,
        .is_balanced = kind == FC_GRAPH_TREE && given->shape < FC_SHAPE_TREE && graph->size > 1,
        .crosses_nics = kind == FC_GRAPH_RING && given->cross_nic > 0 && job->island_count > 1,
        .has_same_orders = given->has_same_orders,
        .nic_latency_s = given->latency_s,
    };
    return true;
}

typedef struct {
    const FcJob *job;
    const int32_t *ranks;
    const uint64_t *devs;
} Island;

/* No rank is written, since NCCL would take it on every node. */
static void add_device(FcXml *channel, const char *name, uint64_t dev)
{
    fc_xml_set(fc_xml_add(channel, name), "dev", "%#" PRIx64, dev);
}

static void add_net(const Island *island, FcXml *channel, int32_t member, int32_t nic)
{
    if (island->job->island_count > 1)
        add_device(
            channel, "net",
            fc_nic_dev(fc_job_type(island->job, island->ranks[member]), island->devs[member], MAX(nic, 0)));
}

static void add_channel(const Island *island, FcGraphKind kind, const FcIslandGraph *graph, int32_t index,
                        FcXml *parent)
{
    FcXml *channel = fc_xml_add(parent, "channel");
    const int32_t *order = fc_graph_order(graph, index);
    add_net(island, channel, order[0], graph->nics[index][0]);
    for (int32_t place = 0; place < (kind == FC_GRAPH_NVLS ? 1 : graph->size); place++)
        add_device(channel, "gpu",
                   island->devs[kind == FC_GRAPH_DIRECT ? (order[0] + place) % graph->size : order[place]]);
    if (kind == FC_GRAPH_RING || graph->summary.is_balanced)
        add_net(island, channel, order[kind == FC_GRAPH_RING ? graph->size - 1 : 1], graph->nics[index][1]);
    else
        add_net(island, channel, order[0], graph->nics[index][0]);
}

static void add_graph(const Island *island, FcGraphKind kind, const FcIslandGraph *graph, FcXml *root)
{
    const FcGraphSummary *summary = &graph->summary;
    FcXml *element = fc_xml_add(root, "graph");
    fc_xml_set(element, "id", "%d", forms[kind].id);
    fc_xml_set(element, "pattern", "%d", summary->is_balanced ? FC_SHAPE_BALANCED_TREE : forms[kind].shape);
    /* With crossnic="2", odd nodes swap the channels of each pair, as ours do. */
    fc_xml_set(element, "crossnic", "%d", summary->crosses_nics ? 2 : 0);
    fc_xml_set(element, "nchannels", "%d", summary->channels);
    fc_xml_set(element, "speedintra", "%.12g", summary->intra_gbs);
    fc_xml_set(element, "speedinter", "%.12g", summary->inter_gbs);
    fc_xml_set(element, "latencyinter", "%.12g", summary->nic_latency_s / FC_US);
    fc_xml_set(element, "typeintra", "%s", fc_path_type_names[summary->intra_type]);
    fc_xml_set(element, "typeinter", "%s", fc_path_type_names[summary->inter_type]);
    fc_xml_set(element, "samechannels", "%d", summary->has_same_orders);
    for (int32_t channel = 0; channel < summary->channels; channel++)
        add_channel(island, kind, graph, channel, element);
}

static char *island_text(const FcGraphs *graphs, int32_t index)
{
    const FcJob *job = graphs->job;
    g_autofree uint64_t *devs = fc_island_gpu_devs(job, index);
    const Island island = {job, fc_job_island(job, index), devs};
    g_autoptr(FcXml) root = fc_xml_new("graphs", FC_COMMAND_LINE);
    fc_xml_set(root, "version", "1");
    for (FcGraphKind kind = FC_GRAPH_RING; kind < FC_GRAPH_COUNT; kind++) {
        const FcIslandGraph *graph = fc_graphs_of(graphs, index, kind);
        if (graph->summary.channels > 0 &&
            (kind != FC_GRAPH_NVLS || fc_job_gpu(job, island.ranks[0])->model->nvls_efficiency > 0))
            add_graph(&island, kind, graph, root);
    }
    return fc_xml_print(root);
}

static char *name_of(const FcJob *job, int32_t island)
{
    const int32_t rank = fc_job_island(job, island)[0];
    g_autofree char *node = fc_cluster_node_name(job->cluster, job->ranks[rank].node);
    return g_strdup_printf("rank %d on %s", rank, node);
}

/* NCCL counts the parts of a server that it joins through the NICs as nodes, with GPUs of other numbers. */
static bool check_undivided(const FcJob *job, GError **error)
{
    g_autofree int32_t *islands =
        FC_NEW(int32_t, job->cluster->node_count); /* of a node's first rank, from 1 */
    for (int32_t rank = 0; rank < job->rank_count; rank++) {
        const FcRank *it = &job->ranks[rank];
        if (islands[it->node] == 0)
            islands[it->node] = it->island + 1;
        if (islands[it->node] == it->island + 1)
            continue;
        g_autofree char *node = fc_cluster_node_name(job->cluster, it->node);
        return fc_fail(error,
                       "NCCL treats %s as several nodes, since GPU %d reaches some of the others only or "
                       "faster through the NICs, and one graph file cannot serve them all; use --emit tuner, "
                       "or keep to one part with --gpus-per-node",
                       node, it->gpu);
    }
    return true;
}

char *fc_export_graph(const FcGraphs *graphs, GError **error)
{
    const FcJob *job = graphs->job;
    if (!check_undivided(job, error))
        return NULL;
    if (job->node_count > job->island_count << (63 - FC_DEV_HOST_SHIFT)) {
        fc_fail(error, "a graph file numbers at most 128 nodes of a domain; use fewer with --use-nodes");
        return NULL;
    }
    g_autofree char *text = island_text(graphs, 0);
    for (int32_t island = 1, seen = 1; island < job->island_count; island++) {
        if (graphs->of_island[island] < seen)
            continue;
        seen++;
        g_autofree char *other = island_text(graphs, island);
        if (strcmp(text, other) == 0)
            continue;
        g_autofree char *first_name = name_of(job, 0);
        g_autofree char *name = name_of(job, island);
        fc_fail(error,
                "%s and %s need different channels, and a graph file holds one set; keep to "
                "alike nodes or whole domains with --hosts",
                first_name, name);
        return NULL;
    }
    return g_steal_pointer(&text);
}
