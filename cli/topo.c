#include "cli/topo.h"
#include "base/intern.h"
#include "base/names.h"
#include "base/units.h"
#include "cli/table.h"
#include "exec/survey.h"
#include "planner/nccl/graph_xml.h"
#include "planner/nccl/search.h"

enum {
    MAX_TYPES_PRINTED = 6
};

/* The first is for CSV, which has all node types in one table. */
static const FcColumn columns[] = {
    {"type", "", "node_type", false},      {"GPU", "", "gpu", false},
    {"model", "", "model", true},          {"CPU", "", "cpu", false},
    {"NVLinks", "", "nvlinks", false},     {"NVLink", "(GB/s)", "nvlink_gbs", false},
    {"PCIe", "(GB/s)", "pcie_gbs", false}, {"NIC", "", "nic", true},
    {"rate", "(Gb/s)", "nic_gbps", false}, {"path", "", "nic_path", true},
    {"GPUDirect", "", "gdr", true},        {"paths to each GPU", "", "gpu_paths", true},
};

typedef struct {
    int32_t nodes;
    int32_t first_node;
} TypeUse;

static int32_t cpu_number(const FcNode *node, int32_t device)
{
    g_autofree int32_t *numbers = fc_node_numbers(node);
    return numbers[fc_node_cpu_of(node, device)];
}

/* The wire rate of the links that work. */
static double nvlink_gbs(const FcNodeType *type, int32_t gpu)
{
    double rate = 0;
    for (int32_t i = 0; i < FC_LEN(type->links); i++)
        if (fc_type_link(type, i)->kind == FC_LINK_NVLINK &&
            fc_type_link(type, i)->from == type->gpus[gpu].device)
            rate += fc_type_link(type, i)->rate_bytes_per_s;
    return rate / fc_type_gpu(type, gpu)->model->link_efficiency / FC_GBS;
}

static json_t *describe_gpu(const FcNodeType *type, int32_t gpu, FcTable *table)
{
    const FcDevice *device = fc_node_device(type->node, type->gpus[gpu].device);
    const int32_t nic = fc_type_own_nic(type, type->gpu_count, gpu, 0);
    const FcPath *path = nic == FC_NONE ? NULL : fc_type_to_nic(type, gpu, nic);
    const double pcie_gbs = fc_pcie_bytes_per_s(device->pcie_generation, device->pcie_lanes) / FC_GBS;
    g_autoptr(GString) peers = g_string_new(NULL);
    json_t *gpu_paths = json_array();
    json_t *nic_paths = json_array();
    for (int32_t peer = 0; peer < type->gpu_count; peer++) {
        g_string_append_printf(peers, "%s%s", peer ? " " : "",
                               fc_path_type_names[fc_type_between(type, gpu, peer)->type]);
        json_array_append_new(gpu_paths,
                              json_string(fc_path_type_names[fc_type_between(type, gpu, peer)->type]));
    }
    for (int32_t other = 0; other < type->nic_count; other++)
        json_array_append_new(nic_paths,
                              json_string(fc_path_type_names[fc_type_to_nic(type, gpu, other)->type]));

    fc_table_add(table, "%d", gpu);
    fc_table_add(table, "%s", device->gpu.model->name);
    fc_table_add(table, "%d", cpu_number(type->node, type->gpus[gpu].device));
    fc_table_add(table, "%d", device->gpu.listed_links);
    fc_table_add(table, "%.0f", nvlink_gbs(type, gpu));
    fc_table_add(table, "%.1f", pcie_gbs);
    fc_table_add(table, "%s", path ? fc_type_nic(type, nic)->ports : "none");
    fc_table_add(table, "%g", path ? fc_nic_bytes_per_s(fc_type_nic(type, nic)) / FC_GBPS : 0);
    fc_table_add(table, "%s", path ? fc_path_type_names[path->type] : "");
    fc_table_add(table, "%s", path && !path->is_staged ? "yes" : "no");
    fc_table_add(table, "%s", peers->str);
    return json_pack(
        "{s:o, s:i, s:i, s:f, s:f, s:f, s:o, s:b, s:o, s:o}", "model", fc_json_text(device->gpu.model->name),
        "cpu", cpu_number(type->node, type->gpus[gpu].device), "nvlinks", device->gpu.listed_links,
        "nvlink_gbs", nvlink_gbs(type, gpu), "pcie_gbs", pcie_gbs, "pcie_planning_gbs",
        fc_pcie_planning_bytes_per_s(device->pcie_planning_generation, device->pcie_lanes) / FC_GBS, "nic",
        path ? json_integer(nic) : json_null(), "gdr", path && !path->is_staged, "gpu_paths", gpu_paths,
        "nic_paths", nic_paths);
}

static json_t *describe_nics(const FcNodeType *type)
{
    json_t *nics = json_array();
    for (int32_t i = 0; i < type->nic_count; i++) {
        const FcNic *nic = fc_type_nic(type, i);
        json_array_append_new(nics,
                              json_pack("{s:o, s:f, s:i, s:b, s:b, s:b}", "ports", fc_json_text(nic->ports),
                                        "gbps", fc_nic_bytes_per_s(nic) / FC_GBPS, "cpu",
                                        cpu_number(type->node, type->nics[i].device), "rdma", nic->is_rdma,
                                        "usable", type->nics[i].is_usable, "assumed", nic->adapters == 0));
    }
    return nics;
}

static void report_types(FcInvocation *invocation, const FcCluster *cluster, const TypeUse *uses)
{
    const bool is_csv = invocation->format == FC_FORMAT_CSV;
    g_autoptr(FcTable) table = fc_table_new(columns + !is_csv, FC_COUNT(columns) - !is_csv);
    json_t *types = json_array();
    json_object_set_new(invocation->json, "node_types", types);
    for (int32_t i = 0; i < FC_LEN(cluster->types); i++) {
        const FcNodeType *type = cluster->types->pdata[i];
        g_autofree char *first = fc_cluster_node_name(cluster, uses[i].first_node);
        json_t *gpus = json_array();
        if (!is_csv)
            g_ptr_array_set_size(table->cells, 0);
        for (int32_t gpu = 0; gpu < type->gpu_count; gpu++) {
            if (is_csv)
                fc_table_add(table, "%d", i);
            json_array_append_new(gpus, describe_gpu(type, gpu, table));
        }
        json_array_append_new(types, json_pack("{s:i, s:o, s:o, s:o, s:o}", "nodes", uses[i].nodes, "first",
                                               fc_json_text(first), "cpu", fc_json_text(type->node->cpu->name),
                                               "gpus", gpus, "nics", describe_nics(type)));
        if (is_csv || i >= MAX_TYPES_PRINTED)
            continue;
        fc_print_line(invocation, "%s", "");
        fc_print_line(invocation, "# %s%s: %d x %s CPU, %d compute NIC%s", first,
                      uses[i].nodes > 1 ? " and the nodes like it" : "",
                      fc_node_count(type->node, FC_DEVICE_CPU), type->node->cpu->name, type->nic_count,
                      type->nic_count == 1 ? "" : "s");
        fc_table_print(table, invocation);
    }
    if (is_csv)
        fc_table_print(table, invocation);
    else if (FC_LEN(cluster->types) > MAX_TYPES_PRINTED)
        fc_print_line(invocation, "# %d more kinds of node are in --csv and --json",
                      FC_LEN(cluster->types) - MAX_TYPES_PRINTED);
}

static void report_domains(FcInvocation *invocation, const FcCluster *cluster)
{
    g_autofree int64_t *gpus = FC_NEW(int64_t, cluster->domain_count);
    g_autofree int32_t *counts = FC_NEW(int32_t, cluster->domain_count);
    g_autoptr(FcIntern) sizes = fc_intern_new(sizeof(int64_t));
    for (int32_t gpu = 0; gpu < cluster->gpu_count; gpu++)
        gpus[cluster->gpus[gpu].domain]++;
    for (int32_t domain = 0; domain < cluster->domain_count; domain++)
        counts[fc_intern(sizes, &gpus[domain])]++;
    json_t *list = json_array();
    g_autoptr(GString) text = g_string_new(NULL);
    for (int32_t i = 0; i < sizes->count; i++) {
        const int32_t size = (int32_t)FC_INTERNED(sizes, int64_t)[i];
        json_array_append_new(list, json_pack("{s:i, s:i}", "gpus", size, "count", counts[i]));
        g_string_append_printf(text, "%s%d of %d GPUs", i ? ", " : "", counts[i], size);
    }
    json_object_update_new(invocation->json, json_pack("{s:o, s:s}", "domain_sizes", list, "domain_switches",
                                                       cluster->keeps_switches_apart ? "apart" : "merged"));
    if (cluster->domain_count != cluster->node_count || sizes->count > 1 || cluster->keeps_switches_apart)
        fc_print_line(invocation, "Domains   %s%s", text->str,
                      cluster->keeps_switches_apart ? "; switches kept apart" : "");
}

static void report_fabric(FcInvocation *invocation, const FcCluster *cluster)
{
    const FcFabric *fabric = cluster->fabric;
    const FcSwitchCount switches = fabric ? fabric->switches : (FcSwitchCount){0};
    json_object_set_new(invocation->json, "switches",
                        json_pack("{s:i, s:i, s:i}", "leaf", switches.leaves, "spine", switches.spines, "core",
                                  switches.cores));
    if (!fabric)
        return;
    const FcFabricDesign *design = &fabric->design;
    const FcFabricShape *shape = &fabric->shape;
    const int32_t tiers = 1 + (switches.spines > 0) + (switches.cores > 0);
    json_object_set_new(invocation->json, "fabric",
                        json_pack("{s:s, s:s, s:s, s:i, s:i, s:i, s:i, s:i, s:i, s:b}", "net",
                                  fc_net_names[cluster->net], "wiring", fc_wiring_names[design->wiring],
                                  "routing", fc_routing_names[design->routing], "tiers", tiers, "planes",
                                  design->planes, "pods", shape->pods, "leaf_downlinks", shape->leaf_downlinks,
                                  "leaf_uplinks", shape->leaf_uplinks, "spine_uplinks", shape->spine_uplinks,
                                  "sharp", cluster->has_sharp));
    fc_print_line(invocation, "Fabric    %s, %s wiring, %d tier%s, %d plane%s, %s routing%s",
                  fc_net_names[cluster->net], fc_wiring_names[design->wiring], tiers, tiers == 1 ? "" : "s",
                  design->planes, design->planes == 1 ? "" : "s", fc_routing_names[design->routing],
                  cluster->has_sharp ? ", SHARP" : "");
    fc_print_line(invocation, "Switches  %d leaf (%d ports down, %d up), %d spine, %d core", switches.leaves,
                  shape->leaf_downlinks, shape->leaf_uplinks, switches.spines, switches.cores);
    json_object_set_new(json_object_get(invocation->json, "fabric"), "imported",
                        json_boolean(fabric->is_imported));
    if (fabric->is_imported)
        return;
    if (shape->pods > 1)
        fc_print_line(invocation, "Pods      %d of %d nodes; each spine has %d uplinks", shape->pods,
                      shape->pod_nodes, shape->spine_uplinks);
    if (design->reserved_nodes > design->nodes)
        fc_print_line(invocation, "Reserved  built for %d nodes, of which %d are installed",
                      design->reserved_nodes, design->nodes);
}

/* Each as --fault would take it. */
static void report_faults(FcInvocation *invocation, const FcSpec *spec)
{
    json_t *faults = json_array();
    json_object_set_new(invocation->json, "faults", faults);
    for (int32_t i = 0; i < FC_LEN(spec->faults); i++) {
        g_autofree char *text = fc_fault_join(((const FcXml *)spec->faults->pdata[i])->attributes);
        json_array_append_new(faults, fc_json_text(text));
        fc_print_line(invocation, "%-9s %s", i == 0 ? "Faults" : "", text);
    }
}

static void report_job(FcInvocation *invocation, const FcJob *job)
{
    enum {
        MAX_PRINTED_CHARS = 60
    };
    g_autoptr(GArray) nodes = fc_job_nodes(job);
    g_autofree char *hosts = fc_hostlist_of(job->cluster, nodes);
    json_object_set_new(invocation->json, "job",
                        json_pack("{s:i, s:i, s:o}", "ranks", job->rank_count, "nodes", job->node_count,
                                  "hosts", fc_json_text(hosts)));
    const bool is_long = g_utf8_strlen(hosts, -1) > MAX_PRINTED_CHARS;
    g_autofree char *shown = is_long ? g_utf8_substring(hosts, 0, MAX_PRINTED_CHARS) : g_strdup(hosts);
    fc_print_line(invocation, "Job       %d rank%s on %s%s", job->rank_count, job->rank_count == 1 ? "" : "s",
                  shown, is_long ? "..." : "");
}

/* The options that no other line shows, and NCCL's variables. */
static void report_settings(FcInvocation *invocation, const FcSpec *spec)
{
    static const char *const names[] = {
        "domain-group", "domain-taper", "cluster-uuid", "clique-id", "no-net-fallback", "qps", "no-nvls",
        "placement",    "seed",         "nccl",         NULL};
    g_autoptr(FcSettings) settings = fc_settings_new();
    for (const char *const *name = names; *name; name++) {
        const char *value = fc_settings_text(((const FcNodeGroup *)spec->groups->pdata[0])->settings, *name,
                                             fc_settings_text(spec->settings, *name, NULL));
        if (value)
            fc_settings_set(settings, *name, value, FC_COMMAND_LINE);
    }
    fc_settings_overlay(settings, spec->variables);
    json_t *object = json_object();
    json_object_set_new(invocation->json, "settings", object);
    for (int32_t i = 0; i < FC_LEN(settings); i++) {
        const FcSetting *setting = fc_settings_at(settings, i);
        json_object_set_new(object, setting->name, fc_json_text(setting->value));
        fc_print_line(invocation, "%-9s %s=%s", i == 0 ? "Settings" : "", setting->name, setting->value);
    }
}

static void report_graphs(FcInvocation *invocation, const FcJob *job)
{
    static const char *const names[FC_GRAPH_COUNT] = {"ring", "tree", "collnetchain", "collnetdirect", "nvls"};
    g_autoptr(FcGraphs) graphs = fc_search_graphs(job);
    json_t *object = json_object();
    json_object_set_new(invocation->json, "nccl_graphs", object);
    for (int32_t kind = 0; kind < FC_GRAPH_COUNT && job->rank_count > 1; kind++) {
        const FcGraphSummary *graph = &graphs->summaries[kind];
        if (graph->channels == 0 || (kind == FC_GRAPH_NVLS && fc_job_gpu(job, 0)->model->nvls_efficiency == 0))
            continue;
        const char *intra = fc_path_type_names[graph->intra_type];
        const char *inter = fc_path_type_names[MAX(graph->inter_type, FC_PATH_PIX)];
        const bool is_given = fc_given_graph(job->cluster, (FcGraphKind)kind) != NULL;
        fc_print_line(invocation, "%-9s %-13s %2d x %g/%g GB/s, %s/%s%s", kind == 0 ? "NCCL" : "", names[kind],
                      graph->channels, graph->intra_gbs, graph->inter_gbs, intra, inter,
                      is_given ? ", from the graph file" : "");
        json_object_set_new(object, names[kind],
                            json_pack("{s:i, s:f, s:f, s:s, s:s, s:b}", "channels", graph->channels,
                                      "intra_gbs", graph->intra_gbs, "inter_gbs", graph->inter_gbs,
                                      "intra_type", intra, "inter_type", inter, "given", is_given));
    }
}

/* A fact that is a whole number becomes one. */
static json_t *describe_source(const FcXml *source)
{
    json_t *facts = json_object();
    for (int32_t i = 0; i < FC_LEN(source->attributes); i++) {
        const FcSetting *fact = fc_settings_at(source->attributes, i);
        int64_t count = 0;
        const bool is_count = !strstr(fact->name, "version") && !strstr(fact->name, "uuid") &&
                              fc_parse_integer(fact->value, &count);
        json_object_set_new(facts, fact->name, is_count ? json_integer(count) : fc_json_text(fact->value));
    }
    return json_pack("{s:o, s:s, s:o}", "file", fc_json_text(source->origin.file), "kind", source->name,
                     "facts", facts);
}

/* Every warning of an assumption has the word in it. */
static void report_sources(FcInvocation *invocation, const FcSpec *spec)
{
    json_t *sources = json_array();
    json_t *assumed = json_array();
    g_autoptr(GPtrArray) kinds = g_ptr_array_new();
    for (int32_t i = 0; i < FC_LEN(spec->sources); i++) {
        json_array_append_new(sources, describe_source(spec->sources->pdata[i]));
        g_ptr_array_add(kinds, ((FcXml *)spec->sources->pdata[i])->name);
    }
    for (int32_t i = 0; i < FC_LEN(invocation->warnings); i++)
        if (strstr(fc_warning_at(invocation->warnings, i)->text, "assumed"))
            json_array_append_new(assumed, fc_json_text(fc_warning_at(invocation->warnings, i)->text));
    g_autofree char *list = fc_names_tally(kinds, " x ", ", ", true);
    if (*list)
        fc_print_line(invocation, "Read      %s; assumptions, each in a warning: %zu", list,
                      json_array_size(assumed));
    json_object_update_new(invocation->json,
                           json_pack("{s:o, s:o}", "inventories", sources, "assumed", assumed));
}

static bool open_scenario(FcScenario *scenario, FcInvocation *invocation, GError **error)
{
    if (!fc_settings_find(invocation->options, "detect"))
        return fc_scenario_open(scenario, invocation, NULL, error);
    if (invocation->operand || fc_settings_find(invocation->options, "node"))
        return fc_fail(error, "--detect describes this machine; leave out CLUSTER and --node");
    g_autoptr(FcSpec) found = fc_survey_machine(error);
    return found && fc_scenario_open(scenario, invocation, &found, error);
}

static void describe(FcInvocation *invocation, const FcScenario *scenario)
{
    const FcCluster *cluster = scenario->cluster;
    g_autofree TypeUse *uses = FC_NEW(TypeUse, cluster->types->len);
    for (int32_t node = cluster->node_count - 1; node >= 0; node--)
        uses[cluster->nodes[node].type] = (TypeUse){uses[cluster->nodes[node].type].nodes + 1, node};
    int32_t gpus = 0;
    int32_t nics = 0;
    int32_t cpus = 0;
    for (int32_t i = 0; i < FC_LEN(cluster->types); i++) {
        const FcNodeType *type = cluster->types->pdata[i];
        gpus += fc_type_gpu(type, 0)->model->is_accelerator ? uses[i].nodes * type->gpu_count : 0;
        nics += uses[i].nodes * fc_node_listed_nics(type->node);
        cpus += uses[i].nodes * fc_node_count(type->node, FC_DEVICE_CPU);
    }
    json_object_update_new(invocation->json,
                           json_pack("{s:i, s:i, s:i, s:i, s:i}", "nodes", cluster->node_count, "gpus", gpus,
                                     "nics", nics, "cpus", cpus, "domains", cluster->domain_count));
    if (scenario->spec->name)
        fc_print_line(invocation, "Cluster   %s", scenario->spec->name);
    report_sources(invocation, scenario->spec);
    fc_print_line(invocation, "Totals    nodes %d, GPUs %d, NICs %d%s, NUMA domains %d, scale-up domains %d%s",
                  cluster->node_count, gpus, nics, nics == 0 && cluster->fabric ? " listed" : "", cpus,
                  cluster->domain_count, cluster->l1_switch_count > 0 ? " with two switch levels" : "");
    report_domains(invocation, cluster);
    report_fabric(invocation, cluster);
    report_faults(invocation, scenario->spec);
    report_job(invocation, scenario->job);
    report_settings(invocation, scenario->spec);
    report_graphs(invocation, scenario->job);
    report_types(invocation, cluster, uses);
}

static bool run(FcInvocation *invocation, GError **error)
{
    const char *design = fc_settings_text(invocation->options, "against", NULL);
    const bool wants_matrix = fc_settings_find(invocation->options, "matrix");
    g_auto(FcScenario) scenario = {0};
    if (wants_matrix && design)
        return fc_fail(error, "--matrix and --against are two reports; keep one");
    if (!fc_topo_check_files(invocation, error) || !open_scenario(&scenario, invocation, error))
        return false;
    describe(invocation, &scenario);
    if (wants_matrix)
        fc_topo_print_matrix(invocation, fc_job_type(scenario.job, 0));
    return (wants_matrix || fc_topo_report_trouble(invocation, &scenario, error)) &&
           (!design || fc_topo_report_differences(invocation, &scenario, design, error)) &&
           fc_topo_write_files(invocation, &scenario, error);
}

const FcCommand fc_command_topo = {
    .name = "topo",
    .operand_name = "[CLUSTER]",
    .summary = "What is this cluster, and what is wrong with it? Converts and draws it.",
    .examples = "  fabricast topo superpod-1024\n"
                "  fabricast topo ibnetdiscover.txt nvidia-smi.txt --against superpod-256 --draw fabric.svg\n"
                "  fabricast topo --detect --output node.xml\n",
    .takes_cluster = true,
    .options =
        (const FcOption[]){
            {"detect", 0, NULL, "Describe this machine, through hwloc, verbs and the CUDA driver"},
            {"matrix", 0, NULL, "Print the first node's path types as `nvidia-smi topo -m` does"},
            {"against", 0, "DESIGN", "List how it differs from this cluster, or from these options in quotes"},
            {"output", 0, "FILE",
             "Write it: as Slurm's tree to a .conf file, for ibsim to a .net, else as cluster XML"},
            {"as", 0, "KIND", "What --output writes: cluster, nccl, slurm, slurm-blocks or ibsim"},
            {"draw", 0, "FILE", "Draw the fabric, or a job's only node, into an .svg, .png, .pdf or .dot file"},
            {0},
        },
    .run = run,
};
