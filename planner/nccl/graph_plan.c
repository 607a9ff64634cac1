#include "planner/nccl/graph_plan.h"

#include "base/intern.h"
#include "base/units.h"
#include "planner/nccl/graph_xml.h"
#include "planner/planner.h"
#include "topologies/formats/spec_xml.h"
#include "topologies/scenario.h"

enum {
    /* The fewest with both an odd island and a tree of two levels. */
    DOMAINS = 3,
};

typedef struct {
    FcIntern *gpus; /* devs */
    FcIntern *nets;
    int32_t hosts;
} Devices;

static int32_t host_of(uint64_t dev)
{
    return (int32_t)(dev >> FC_DEV_HOST_SHIFT);
}

static void list_devices(const FcGraphFile *file, Devices *devices)
{
    for (const FcGivenGraph *graph = file->graphs; graph < file->graphs + FC_GRAPH_ID_COUNT; graph++) {
        for (const FcGivenChannel *it = graph->channels; it < graph->channels + graph->channel_count; it++) {
            for (int32_t i = 0; i < FC_LEN(it->gpus); i++) {
                const uint64_t dev = FC_ITEMS(it->gpus, FcGivenDevice)[i].dev;
                fc_intern(devices->gpus, &dev);
                devices->hosts = MAX(devices->hosts, host_of(dev) + 1);
            }
            for (int32_t end = 0; it->has_nets && end < 2; end++)
                fc_intern(devices->nets, &it->nets[end].dev);
        }
    }
}

static void write_devices(GString *text, const FcIntern *devs, int32_t host, bool are_gpus)
{
    for (int32_t i = 0; i < devs->count; i++) {
        const uint64_t dev = FC_INTERNED(devs, uint64_t)[i];
        const uint64_t number = dev ^ (uint64_t)host << FC_DEV_HOST_SHIFT;
        if (host_of(dev) == host && are_gpus)
            g_string_append_printf(text,
                                   "<pci link_speed='32 GT/s'><gpu dev='%" PRIu64
                                   "'><nvlink count='18' tclass='0x068000'/></gpu></pci>",
                                   number);
        else if (host_of(dev) == host)
            g_string_append_printf(
                text, "<pci link_speed='32 GT/s'><nic><net speed='400000' dev='%" PRIu64 "'/></nic></pci>",
                number);
    }
}

static FcSpec *stand_in(const FcXml *root, const Devices *devices, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "<cluster format='1' sharp='true'><nodes gpu='h100' count='%d' domain='%d'><system>",
                    devices->hosts * (devices->nets->count > 0 ? DOMAINS : 1), devices->gpus->count);
    for (int32_t host = 0; host < devices->hosts; host++) {
        g_string_append_printf(text, "<cpu host_hash='%d' cluster_uuid='1'><pci link_speed='32 GT/s'>", host);
        write_devices(text, devices->gpus, host, true);
        write_devices(text, devices->nets, host, false);
        g_string_append(text, "</pci></cpu>");
    }
    g_string_append(text, "</system></nodes></cluster>");
    g_autoptr(FcXml) cluster = fc_xml_parse(text->str, root->origin.file, error);
    if (!cluster)
        return NULL;
    g_ptr_array_add(cluster->children, fc_xml_ref(root));
    return fc_spec_from_xml(cluster, error);
}

/* A plan has one recipe a size, so each graph gets a range of its own. */
static bool add_entries(FcPlan *plan, GError **error)
{
    g_auto(FcScenario) scenario = {0};
    g_autoptr(GError) failure = NULL;
    if (!fc_scenario_derive(&scenario, plan->spec, &(FcChange){0}, NULL, &failure)) {
        if (scenario.cluster)
            fc_set_error(error, FC_ERROR_CHECK, FC_COMMAND_LINE, "%s", failure->message);
        else
            g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    const FcJob *job = scenario.job;
    GArray *entries = plan->entries;
    const FcAlgorithmId users[FC_GRAPH_COUNT] = {
        [FC_GRAPH_RING] = FC_RING,           [FC_GRAPH_TREE] = FC_TREE,
        [FC_GRAPH_CHAIN] = FC_COLLNET_CHAIN, [FC_GRAPH_DIRECT] = FC_COLLNET_DIRECT,
        [FC_GRAPH_NVLS] = FC_NVLS,
    };
    g_autoptr(FcPlanner) planner = fc_planner_new(job, FC_ALLREDUCE);
    for (FcGraphKind kind = FC_GRAPH_RING; kind < FC_GRAPH_COUNT; kind++) {
        const FcGivenGraph *given = fc_given_graph(job->cluster, kind);
        if (!given || planner->refusals[users[kind]])
            continue;
        const FcPlanEntry entry = {
            .origin = given->origin,
            .collective = FC_ALLREDUCE,
            .ranks = job->rank_count,
            .min_bytes = (FC_LEN(entries) + 1) * FC_MIB,
            .max_bytes = (FC_LEN(entries) + 2) * FC_MIB - 1,
            .recipe = {.algorithm = users[kind],
                       .protocol = FC_PROTOCOL_SIMPLE,
                       .channels = 2 * given->channel_count},
        };
        g_array_append_val(entries, entry);
    }
    return true;
}

FcPlan *fc_graph_plan(const FcXml *root, GError **error)
{
    g_autoptr(FcWarnings) of_stand_in = fc_warnings_new();
    g_autoptr(FcGraphFile) file = fc_graph_file_read(root, FC_UNSET, of_stand_in, error);
    if (!file)
        return NULL;
    g_autoptr(FcIntern) gpus = fc_intern_new(sizeof(uint64_t));
    g_autoptr(FcIntern) nets = fc_intern_new(sizeof(uint64_t));
    Devices devices = {gpus, nets, 0};
    list_devices(file, &devices);
    g_autoptr(FcPlan) plan = g_new0(FcPlan, 1);
    plan->entries = FC_ARRAY_OF(FcPlanEntry);
    if (gpus->count > 0) {
        plan->spec = stand_in(root, &devices, error);
        if (!plan->spec || !add_entries(plan, error))
            return NULL;
    }
    if (plan->entries->len == 0) {
        fc_fail_at(error, root->origin,
                   "the file has no channel that can run; give one that NCCL_GRAPH_DUMP_FILE wrote");
        return NULL;
    }
    return g_steal_pointer(&plan);
}
