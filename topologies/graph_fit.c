#include "topologies/graph_fit.h"

/* A node file gives the numbers; a preset's devices are counted. */
static uint64_t number_of(int32_t order, int32_t index)
{
    return (uint64_t)(order >= 0 && order < INT32_MAX ? order : index);
}

uint64_t *fc_island_gpu_devs(const FcJob *job, int32_t island)
{
    const int32_t *ranks = fc_job_island(job, island);
    uint64_t *devs = FC_NEW(uint64_t, fc_job_island_size(job, island));
    uint64_t host = 0;
    for (int32_t member = 0; member < fc_job_island_size(job, island); member++) {
        const FcRank *rank = &job->ranks[ranks[member]];
        host += member > 0 && rank->node != job->ranks[ranks[member - 1]].node;
        devs[member] = host << FC_DEV_HOST_SHIFT | number_of(fc_job_gpu(job, ranks[member])->order, rank->gpu);
    }
    return devs;
}

/* NCCL numbers only the NICs that it can use. */
uint64_t fc_nic_dev(const FcNodeType *type, uint64_t gpu_dev, int32_t nic)
{
    uint64_t number = number_of(fc_type_nic(type, nic)->order, nic);
    for (int32_t earlier = 0; earlier < nic; earlier++)
        number -= number > 0 && !type->nics[earlier].is_usable;
    return gpu_dev >> FC_DEV_HOST_SHIFT << FC_DEV_HOST_SHIFT | number;
}

static char *name_of(const FcJob *job, int32_t rank)
{
    return fc_cluster_node_name(job->cluster, job->ranks[rank].node);
}

/* A rank names one GPU of the whole job, so it cannot serve a file that every island reads. */
static bool find_gpu(const FcJob *job, int32_t island, const uint64_t *devs, const FcGivenDevice *gpu,
                     int32_t *member, GError **error)
{
    const int32_t size = fc_job_island_size(job, island);
    if (gpu->rank != FC_UNSET && job->island_count == 1) {
        *member = gpu->rank;
        return gpu->rank < size ||
               fc_fail_at(error, gpu->origin, "there is no rank %d; the job's run from 0 to %d", gpu->rank,
                          size - 1);
    }
    for (*member = 0; *member < size; ++*member)
        if (devs[*member] == gpu->dev)
            return true;
    g_autofree char *name = name_of(job, fc_job_island(job, island)[0]);
    return fc_fail_at(error, gpu->origin,
                      "the job has no GPU %#" PRIx64 " in the domain of %s, where dev runs from %#" PRIx64
                      " to %#" PRIx64 " in hex; give the graph of this node and GPU count",
                      gpu->dev, name, devs[0], devs[size - 1]);
}

static bool find_nic(const FcJob *job, int32_t rank, uint64_t gpu_dev, const FcGivenDevice *net, int8_t *nic,
                     GError **error)
{
    const FcNodeType *type = fc_job_type(job, rank);
    for (int32_t i = 0; i < type->nic_count; i++) {
        *nic = (int8_t)i;
        if (type->nics[i].is_usable && fc_nic_dev(type, gpu_dev, i) == net->dev)
            return true;
    }
    g_autofree char *name = name_of(job, rank);
    return fc_fail_at(error, net->origin,
                      "%s, where the channel meets the network, has no usable NIC %#" PRIx64
                      "; name one that it has, counting only those in use",
                      name, net->dev);
}

static bool fit_gpus(const FcJob *job, int32_t island, const uint64_t *devs, const FcGivenChannel *channel,
                     int32_t *order, GError **error)
{
    const int32_t size = fc_job_island_size(job, island);
    g_autofree bool *is_visited = FC_NEW(bool, size);
    for (int32_t place = 0; place < FC_LEN(channel->gpus); place++) {
        const FcGivenDevice *gpu = &FC_ITEMS(channel->gpus, FcGivenDevice)[place];
        int32_t member = 0;
        if (!find_gpu(job, island, devs, gpu, &member, error))
            return false;
        if (is_visited[member])
            return fc_fail_at(error, gpu->origin,
                              "the channel visits GPU %#" PRIx64 " twice; list each GPU once", devs[member]);
        is_visited[member] = true;
        order[place] = member;
    }
    for (int32_t member = 0; member < size; member++)
        if (!is_visited[member])
            return fc_fail_at(error, channel->origin,
                              "the channel leaves out GPU %#" PRIx64 "; list all %d that the job has in a node "
                              "or domain, or use fewer with --gpus-per-node",
                              devs[member], size);
    return true;
}

bool fc_graph_fit_channel(const FcJob *job, int32_t island, const uint64_t *devs, const FcGivenGraph *graph,
                          int32_t channel, int32_t *order, int8_t nics[2], GError **error)
{
    const FcGivenChannel *given = &graph->channels[channel];
    if (graph->shape == FC_SHAPE_NVLS
            ? !find_gpu(job, island, devs, FC_ITEMS(given->gpus, FcGivenDevice), order, error)
            : !fit_gpus(job, island, devs, given, order, error))
        return false;
    const int32_t last = fc_job_island_size(job, island) - 1;
    const int32_t exit_place = graph->shape == FC_SHAPE_RING  ? last
                               : graph->shape < FC_SHAPE_TREE ? MIN(1, last)
                                                              : 0;
    for (int32_t end = 0; end < 2; end++) {
        const int32_t member = order[end == 0 ? 0 : exit_place];
        const FcGivenDevice first_nic = {given->origin, devs[member] >> FC_DEV_HOST_SHIFT << FC_DEV_HOST_SHIFT,
                                         FC_UNSET};
        nics[end] = FC_NONE;
        if (job->island_count > 1 &&
            !find_nic(job, fc_job_island(job, island)[member], devs[member],
                      given->has_nets ? &given->nets[end] : &first_nic, &nics[end], error))
            return false;
    }
    return true;
}

bool fc_graph_fit_check(const FcJob *job, GError **error)
{
    const FcGraphFile *file = job->cluster->graph_file;
    for (int32_t island = 0; file && island < job->island_count; island++) {
        g_autofree uint64_t *devs = fc_island_gpu_devs(job, island);
        g_autofree int32_t *order = FC_NEW(int32_t, fc_job_island_size(job, island));
        int8_t nics[2];
        if (!fc_check_not_cancelled(error))
            return false;
        for (const FcGivenGraph *graph = file->graphs; graph < file->graphs + FC_GRAPH_ID_COUNT; graph++)
            for (int32_t channel = 0; channel < graph->channel_count; channel++)
                if (!fc_graph_fit_channel(job, island, devs, graph, channel, order, nics, error))
                    return false;
    }
    return true;
}

void fc_graph_fit_warn(const FcJob *job, FcWarnings *warnings)
{
    const FcGraphFile *file = job->cluster->graph_file;
    for (int32_t id = 0; file && id < FC_GRAPH_ID_COUNT; id++) {
        const FcGivenGraph *graph = &file->graphs[id];
        const FcOrigin origin = {graph->origin.file, 0};
        for (const FcGivenChannel *it = graph->channels; it < graph->channels + graph->channel_count; it++) {
            if (job->island_count == 1 && it->has_nets)
                fc_warn_at(warnings, origin, "<net> is not used: the job does not use the network");
            if (job->island_count > 1 && !it->has_nets)
                fc_warn_at(warnings, origin,
                           "channels without <net> all take the first NIC; dump the graph of a job on several "
                           "nodes");
            if (job->island_count > 1 && FC_ITEMS(it->gpus, FcGivenDevice)->rank != FC_UNSET)
                fc_warn_at(
                    warnings, origin,
                    "rank= holds on one node only, so dev= is used; remove it before NCCL reads the file");
        }
    }
}
