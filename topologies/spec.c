#include "topologies/spec_parts.h"

#include "base/hostlist.h"
#include "base/names.h"
#include "models/profile.h"
#include "topologies/fault.h"
#include "topologies/formats/host_file.h"
#include "topologies/inventory/inventory.h"
#include "topologies/nccl_env.h"

const FcSpecOption fc_spec_options[] = {
    {"node", FC_SCOPE_NODES, "NAME|FILE", "A preset server, such as h100, gb200 or a100-pcie, or a node file"},
    {"gpu", FC_SCOPE_NODES, "NAME", "The GPU model, where a node file does not say"},
    {"guess-gpu", FC_SCOPE_NODES, NULL, "Take a GPU that the catalogue lacks for the nearest one that it has"},
    {"nodes", FC_SCOPE_NODES, "N", "Nodes in the cluster (1)"},
    {"names", FC_SCOPE_NODES, "HOSTLIST", "The nodes' names, such as gpu[001-512] (node0, node1, ...)"},
    {"domain", FC_SCOPE_NODES, "N,..",
     "GPUs in each scale-up domain; the last repeats (the node's; 72 for gb200, gb300)"},
    {"domain-levels", FC_SCOPE_NODES, "1|2", "Switch levels in a domain (1)"},
    {"domain-group", FC_SCOPE_NODES, "N", "With two levels, GPUs under one first-level switch (a node's)"},
    {"domain-taper", FC_SCOPE_NODES, "R", "With two levels, down-to-up bandwidth at the first (1)"},
    {"cluster-uuid", FC_SCOPE_NODES, "UUID",
     "The GPUs' NVLink fabric; with the clique id it names their domain"},
    {"clique-id", FC_SCOPE_NODES, "N", "Their partition of that fabric"},
    {"domain-switches", FC_SCOPE_FABRIC, "HOW", "Whether a domain's switches are merged or apart (merged)"},
    {"no-net-fallback", FC_SCOPE_FABRIC, NULL,
     "A clique mismatch is an error, and does not send traffic to the NICs"},
    {"nics", FC_SCOPE_NODES, "N", "Compute NICs a node (the node's)"},
    {"nic", FC_SCOPE_NODES, "NAME", "The NIC model, such as cx7, which sets their rate"},
    {"nic-gbps", FC_SCOPE_NODES, "R", "Each NIC's rate (the node's)"},
    {"all-nics", FC_SCOPE_NODES, NULL, "Also use the NICs of a node file that seem to serve storage"},
    {"keep-pcie", FC_SCOPE_NODES, NULL,
     "A preset with fewer NICs keeps its PCIe switches, as if cards were pulled"},
    {"net", FC_SCOPE_FABRIC, "KIND", "ib, roce, efa, slingshot or tcp (ib)"},
    {"switch", FC_SCOPE_FABRIC, "NAME",
     "The switch model, such as qm9700, which sets radix and network (the usual)"},
    {"radix", FC_SCOPE_FABRIC, "N", "Ports a switch, at the NIC's rate (the switch's)"},
    {"pool-ports", FC_SCOPE_FABRIC, NULL,
     "Cut the switch's capacity into ports at the NIC's rate, even above its own"},
    {"reserve", FC_SCOPE_FABRIC, "NODES", "Build the fabric for this many nodes, with only --nodes installed"},
    {"full-leaves", FC_SCOPE_FABRIC, NULL, "Give each rail a leaf, and each leaf the uplinks of a full one"},
    {"wiring", FC_SCOPE_FABRIC, "KIND", "How NICs reach leaves: rail, tor or rail-only (rail)"},
    {"planes", FC_SCOPE_FABRIC, "P", "Separate fabrics that each NIC is split over (1)"},
    {"pod", FC_SCOPE_FABRIC, "N", "Nodes under one group of spines (all, if two tiers hold them)"},
    {"taper", FC_SCOPE_FABRIC, "R", "Down-to-up bandwidth at the leaves (1)"},
    {"pod-taper", FC_SCOPE_FABRIC, "R", "Down-to-up bandwidth at the spines (1)"},
    {"routing", FC_SCOPE_FABRIC, "KIND", "adaptive, ecmp or static (ecmp for roce and tcp, else adaptive)"},
    {"qps", FC_SCOPE_FABRIC, "N", "Queue pairs a connection (1)"},
    {"sharp", FC_SCOPE_FABRIC, NULL, "The network's switches can reduce"},
    {"no-nvls", FC_SCOPE_FABRIC, NULL, "No reduction in NVSwitch"},
    {"profile", FC_SCOPE_FABRIC, "FILE",
     "A bandwidth and latency model to lay over the catalogue, or \"ideal\""},
    {"use-nodes", FC_SCOPE_JOB, "N", "Nodes that the job uses (all)"},
    {"gpus-per-node", FC_SCOPE_JOB, "N|all", "GPUs that it uses on each (a host file's count, or all)"},
    {"placement", FC_SCOPE_JOB, "HOW", "Which nodes the ranks get: packed, random or a host file (packed)"},
    {"hosts", FC_SCOPE_JOB, "HOSTLIST", "The job's nodes in rank order, in place of a host file"},
    {"exclude", FC_SCOPE_JOB, "HOSTLIST", "Nodes that the job must not use"},
    {"seed", FC_SCOPE_JOB, "N", "Seeds random placement and ECMP hashing (1)"},
    {"nccl", FC_SCOPE_JOB, "VERSION", "The NCCL release whose behaviour is meant (2.30)"},
    {"graph", FC_SCOPE_JOB, "FILE", "NCCL graph XML, whose channels stand in for NCCL's search"},
    {0},
};

static const char *const placements[] = {"packed", "random", NULL};

const FcSpecOption *fc_spec_find_option(const FcSpecOption *options, const char *name)
{
    const FcSpecOption *option = options;
    while (option->name && strcmp(option->name, name) != 0)
        option++;
    return option->name ? option : NULL;
}

const FcSetting *fc_spec_replacing_option(const FcSpec *spec)
{
    static const char *const shaping[] = {"wiring", "radix", "planes", "pod", "reserve", "taper", "pod-taper"};
    /* A logical tree takes the tapers itself. */
    for (int32_t i = 0; spec->network && i < FC_COUNT(shaping) - (spec->network->is_logical ? 2 : 0); i++)
        if (fc_settings_find(spec->settings, shaping[i]))
            return fc_settings_find(spec->settings, shaping[i]);
    return NULL;
}

static void group_free(gpointer data)
{
    FcNodeGroup *group = data;
    g_ptr_array_unref(group->settings);
    fc_xml_unref(group->system);
    g_free(group);
}

FcNodeGroup *fc_spec_add_group(FcSpec *spec, FcOrigin origin)
{
    FcNodeGroup *group = g_new(FcNodeGroup, 1);
    *group = (FcNodeGroup){origin, .settings = fc_settings_new()};
    g_ptr_array_add(spec->groups, group);
    return group;
}

FcSpec *fc_spec_new(void)
{
    FcSpec *spec = g_new0(FcSpec, 1);
    spec->groups = g_ptr_array_new_with_free_func(group_free);
    spec->settings = fc_settings_new();
    spec->faults = g_ptr_array_new_with_free_func((GDestroyNotify)fc_xml_unref);
    spec->parameters = fc_settings_new();
    spec->variables = fc_settings_new();
    spec->warnings = fc_warnings_new();
    spec->sources = g_ptr_array_new_with_free_func((GDestroyNotify)fc_xml_unref);
    fc_spec_add_group(spec, FC_COMMAND_LINE);
    return spec;
}

FcSpec *fc_spec_copy(const FcSpec *spec)
{
    FcSpec *copy = g_new(FcSpec, 1);
    *copy = (FcSpec){.name = g_strdup(spec->name),
                     .groups = g_ptr_array_ref(spec->groups),
                     .settings = fc_settings_new(),
                     .faults = g_ptr_array_new_with_free_func((GDestroyNotify)fc_xml_unref),
                     .parameters = g_ptr_array_ref(spec->parameters),
                     .variables = fc_settings_new(),
                     .warnings = g_ptr_array_ref(spec->warnings),
                     .graphs = spec->graphs ? fc_xml_ref(spec->graphs) : NULL,
                     .network = fc_network_ref(spec->network),
                     .sources = g_ptr_array_ref(spec->sources)};
    fc_settings_overlay(copy->settings, spec->settings);
    fc_settings_overlay(copy->variables, spec->variables);
    for (int32_t i = 0; i < FC_LEN(spec->faults); i++)
        g_ptr_array_add(copy->faults, fc_xml_ref(spec->faults->pdata[i]));
    return copy;
}

void fc_spec_free(FcSpec *spec)
{
    if (!spec)
        return;
    g_free(spec->name);
    g_ptr_array_unref(spec->groups);
    g_ptr_array_unref(spec->settings);
    g_ptr_array_unref(spec->faults);
    g_ptr_array_unref(spec->parameters);
    g_ptr_array_unref(spec->variables);
    g_ptr_array_unref(spec->warnings);
    fc_xml_unref(spec->graphs);
    fc_network_unref(spec->network);
    g_ptr_array_unref(spec->sources);
    g_clear_pointer(&spec->mends, g_array_unref);
    g_free(spec);
}

/* A path inside a file is taken from that file's folder. */
static char *path_of(const FcSetting *setting)
{
    if (!setting->origin.file || g_path_is_absolute(setting->value))
        return g_strdup(setting->value);
    g_autofree char *folder = g_path_get_dirname(setting->origin.file);
    return g_build_filename(folder, setting->value, NULL);
}

bool fc_spec_refuse_root(const FcXml *root, const char *wanted, GError **error)
{
    if (fc_xml_is(root, "graphs"))
        return fc_fail_at(error, root->origin,
                          "this is NCCL graph XML, which lists channels and no hardware; give the file that "
                          "NCCL_TOPO_DUMP_FILE writes, and this one with --graph");
    return fc_fail_at(error, root->origin, "the file starts with <%s>; give %s", root->name, wanted);
}

bool fc_spec_names_file(const FcSetting *node)
{
    g_autofree char *path = path_of(node);
    return strpbrk(node->value, "/.") || g_file_test(path, G_FILE_TEST_IS_REGULAR);
}

static bool set_node(FcNodeGroup *group, const FcSetting *setting, GError **error)
{
    g_clear_pointer(&group->system, fc_xml_unref);
    group->path = NULL;
    g_autofree char *path = path_of(setting);
    if (!fc_spec_names_file(setting)) {
        fc_settings_set(group->settings, "node", setting->value, setting->origin);
        return true;
    }
    fc_settings_remove(group->settings, "node");
    group->path = fc_intern_string(path);
    group->system = fc_inventory_read_node(path, false, error);
    return group->system != NULL;
}

bool fc_spec_set_in_group(FcNodeGroup *group, const FcSetting *setting, GError **error)
{
    /* An option that names a model overrides what a file says of that model's parts. */
    if (!setting->origin.file && strcmp(setting->name, "node") == 0)
        fc_settings_remove(group->settings, "gpu");
    if (!setting->origin.file && strcmp(setting->name, "nic") == 0)
        fc_settings_remove(group->settings, "nic-gbps");
    if (strcmp(setting->name, "node") == 0)
        return set_node(group, setting, error);
    fc_settings_set(group->settings, setting->name, setting->value, setting->origin);
    return true;
}

static bool read_host_file(FcSpec *spec, const FcSetting *setting, GError **error)
{
    g_autofree char *path = path_of(setting);
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return fc_setting_fail(setting, error, "is no file; give packed, random or the path of a host file");
    fc_settings_remove(spec->settings, "placement");
    return fc_host_file_read(path, spec->settings, error);
}

static bool load_profile(FcSpec *spec, const FcSetting *setting, GError **error)
{
    g_autofree char *path = path_of(setting);
    const bool is_file = g_file_test(path, G_FILE_TEST_EXISTS);
    return fc_profile_load(is_file || strchr(setting->value, '.') ? path : setting->value, spec->parameters,
                           error);
}

/* The variable is set too, for a real NCCL. */
static bool load_graphs(FcSpec *spec, const FcSetting *setting, GError **error)
{
    g_autofree char *path = path_of(setting);
    g_autofree char *whole_path = g_canonicalize_filename(path, NULL);
    fc_xml_unref(spec->graphs);
    spec->graphs = fc_xml_read(path, error);
    fc_settings_set(spec->variables, FC_GRAPH_VARIABLE, whole_path, setting->origin);
    return spec->graphs &&
           (fc_xml_is(spec->graphs, "graphs") ||
            fc_spec_refuse_root(spec->graphs, "NCCL graph XML, which starts with <graphs>", error));
}

bool fc_spec_add_variables(FcSpec *spec, const FcSettings *variables, GError **error)
{
    const FcSetting *file = fc_settings_find(variables, FC_GRAPH_VARIABLE);
    fc_settings_overlay(spec->variables, variables);
    /* A plan holds the graphs themselves beside the path that they came from. */
    if (!file || (file->origin.file && spec->graphs))
        return true;
    if (!*file->value) {
        g_clear_pointer(&spec->graphs, fc_xml_unref);
        fc_settings_remove(spec->variables, FC_GRAPH_VARIABLE);
        return true;
    }
    g_autofree char *path = path_of(file);
    if (!file->origin.file || g_file_test(path, G_FILE_TEST_EXISTS))
        return load_graphs(spec, file, error);
    /* A cluster file may well name a path on the cluster. */
    fc_warn_at(spec->warnings, file->origin,
               "%s is not on this machine, so the channels are searched for; give a copy with --graph", path);
    return true;
}

/* Keeps the names in step with the count, so that the description can be written and read again. */
static void resize_group(FcNodeGroup *group, GPtrArray *names, int32_t first_node, int32_t count)
{
    fc_settings_set_integer(group->settings, "nodes", count, FC_COMMAND_LINE);
    const FcSetting *list = fc_settings_find(group->settings, "names");
    const int32_t named = FC_LEN(names);
    if (named == 0 || named == count)
        return;
    if (named > count)
        g_ptr_array_set_size(names, count);
    else
        g_ptr_array_add(names, g_strdup_printf("node[%d-%d]", first_node + named, first_node + count - 1));
    g_ptr_array_add(names, NULL);
    g_autofree char *joined = g_strjoinv(",", (char **)names->pdata);
    fc_settings_set(group->settings, "names", joined, list->origin);
}

/* The total replaces the count of a lone group; of several, the last grows or the later ones go. */
static bool set_total_nodes(FcSpec *spec, const FcSettings *options, GError **error)
{
    int32_t total = 1;
    if (!fc_settings_integer(options, "nodes", 1, FC_MAX_GPUS, &total, error))
        return false;
    /* Only an option may cut or outgrow a file's names; a file must agree with itself. */
    const bool is_option = !fc_settings_find(options, "nodes")->origin.file;
    int32_t kept = 0;
    for (int32_t first_node = 0; first_node < total;) {
        FcNodeGroup *group = spec->groups->pdata[kept++];
        const FcSetting *list = is_option ? fc_settings_find(group->settings, "names") : NULL;
        g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
        if (list && !fc_hostlist_expand(list->value, FC_MAX_GPUS, list->origin, names, error))
            return false;
        int32_t count = MAX(1, FC_LEN(names));
        if (!fc_settings_integer(group->settings, "nodes", 1, FC_MAX_GPUS, &count, error))
            return false;
        if (kept < FC_LEN(spec->groups) && group->system && !list &&
            !fc_settings_find(group->settings, "nodes"))
            return fc_fail_at(error, group->origin,
                              "<nodes> needs a count to take its share of the total; add count=");
        count = kept == FC_LEN(spec->groups) ? total - first_node : MIN(count, total - first_node);
        resize_group(group, names, first_node, count);
        first_node += count;
    }
    g_ptr_array_set_size(spec->groups, kept);
    /* A cluster may outgrow the room that its file reserved. */
    int32_t reserved = total;
    if (fc_settings_integer(spec->settings, "reserve", 1, FC_MAX_GPUS, &reserved, NULL) && reserved < total)
        fc_settings_remove(spec->settings, "reserve");
    return true;
}

static bool set_everywhere(FcSpec *spec, const FcSetting *setting, GError **error)
{
    if (fc_spec_find_option(fc_spec_options, setting->name)->scope == FC_SCOPE_NODES) {
        for (int32_t i = 0; i < FC_LEN(spec->groups); i++)
            if (!fc_spec_set_in_group(spec->groups->pdata[i], setting, error))
                return false;
        return true;
    }
    if (strcmp(setting->name, "profile") == 0)
        return load_profile(spec, setting, error);
    if (strcmp(setting->name, "graph") == 0)
        return load_graphs(spec, setting, error);
    if (strcmp(setting->name, "placement") == 0 && fc_names_find(placements, setting->value) < 0)
        return read_host_file(spec, setting, error);
    if (strcmp(setting->name, "placement") == 0)
        fc_settings_remove(spec->settings, "hosts");
    fc_settings_set(spec->settings, setting->name, setting->value, setting->origin);
    return true;
}

static bool hosts_count_ranks(const FcSpec *spec)
{
    const FcSetting *hosts = fc_settings_find(spec->settings, "hosts");
    g_autoptr(GArray) entries = hosts ? fc_host_entries(hosts, FC_MAX_GPUS, NULL) : NULL;
    return entries && fc_host_entries_count_ranks(entries);
}

/* Options apply in the table's order, so that a figure comes after the model that it refines. */
bool fc_spec_apply(FcSpec *spec, const FcSettings *options, GError **error)
{
    const FcSetting *placement = fc_settings_find(options, "placement");
    if (fc_settings_find(options, "hosts")) {
        if (placement && fc_names_find(placements, placement->value) < 0)
            return fc_setting_fail(placement, error, "and hosts both list the job's nodes; keep one");
        fc_settings_remove(spec->settings, "placement");
    }
    /* A switch replaces all that was said of the one before it. */
    for (const char *const *name = FC_NAMES("net", "radix", "pool-ports"); *name; name++)
        if (fc_settings_find(options, "switch"))
            fc_settings_remove(spec->settings, *name);
    for (const FcSpecOption *option = fc_spec_options; option->name; option++) {
        const FcSetting *setting = fc_settings_find(options, option->name);
        if (setting && !(strcmp(option->name, "nodes") == 0 ? set_total_nodes(spec, options, error)
                                                            : set_everywhere(spec, setting, error)))
            return false;
    }
    if ((placement || fc_settings_find(options, "hosts")) && !fc_settings_find(options, "gpus-per-node") &&
        hosts_count_ranks(spec))
        fc_settings_remove(spec->settings, "gpus-per-node");
    return true;
}

bool fc_spec_add_fault(FcSpec *spec, const char *text, GError **error)
{
    g_autoptr(FcSettings) keys = fc_fault_split(text, error);
    if (!keys)
        return false;
    FcXml *fault = fc_xml_new("fault", FC_COMMAND_LINE);
    fc_settings_overlay(fault->attributes, keys);
    g_ptr_array_add(spec->faults, fault);
    return true;
}
