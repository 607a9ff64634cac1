#include "topologies/spec.h"

#include "base/file.h"
#include "base/hostlist.h"
#include "base/names.h"
#include "models/profile.h"
#include "topologies/fault.h"
#include "topologies/host_file.h"

enum {
    NEWEST_FORMAT = 1,
    MOST_GROUPS = 4096,
    MOST_FAULTS = 65536,
    MOST_PAIRS = 4096
};

const FcSpecOption fc_spec_options[] = {
    {"node", FC_SCOPE_NODES, "NAME|FILE", "A preset server, such as h100, gb200 or a100-pcie, or a node file"},
    {"gpu", FC_SCOPE_NODES, "NAME", "The GPU model, where a node file does not say"},
    {"nodes", FC_SCOPE_NODES, "N", "Nodes in the cluster (1)"},
    {"names", FC_SCOPE_NODES, "HOSTLIST", "The nodes' names, such as gpu[001-512] (node0, node1, ...)"},
    {"domain", FC_SCOPE_NODES, "N", "GPUs in one scale-up domain (the node's; 72 for gb200, gb300)"},
    {"domain-levels", FC_SCOPE_NODES, "1|2", "Switch levels in a domain (1)"},
    {"domain-group", FC_SCOPE_NODES, "N", "With two levels, GPUs under one first-level switch (a node's)"},
    {"domain-taper", FC_SCOPE_NODES, "R", "With two levels, down-to-up bandwidth at the first (1)"},
    {"nics", FC_SCOPE_NODES, "N", "Compute NICs a node (the node's)"},
    {"nic", FC_SCOPE_NODES, "NAME", "The NIC model, such as cx7, which sets their rate"},
    {"nic-gbps", FC_SCOPE_NODES, "R", "Each NIC's rate (the node's)"},
    {"net", FC_SCOPE_FABRIC, "KIND", "ib, roce, efa, slingshot or tcp (ib)"},
    {"switch", FC_SCOPE_FABRIC, "NAME", "The switch model, such as qm9700, which sets radix and network"},
    {"radix", FC_SCOPE_FABRIC, "N", "Ports a switch, at the NIC's rate (64)"},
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
    {"gpus-per-node", FC_SCOPE_JOB, "N", "GPUs that it uses on each (all)"},
    {"placement", FC_SCOPE_JOB, "HOW", "Which nodes the ranks get: packed, random or a host file (packed)"},
    {"hosts", FC_SCOPE_JOB, "HOSTLIST", "The job's nodes in rank order, in place of a host file"},
    {"seed", FC_SCOPE_JOB, "N", "Seeds random placement and ECMP hashing (1)"},
    {"nccl", FC_SCOPE_JOB, "VERSION", "The NCCL release whose behaviour is meant (2.30)"},
    {0},
};

static const char *const no_names[] = {NULL};
static const char *const placements[] = {"packed", "random", NULL};

static const FcSpecOption *find_option(const char *name)
{
    const FcSpecOption *option = fc_spec_options;
    while (option->name && strcmp(option->name, name) != 0)
        option++;
    return option->name ? option : NULL;
}

static void group_free(gpointer data)
{
    FcNodeGroup *group = data;
    g_ptr_array_unref(group->settings);
    fc_xml_unref(group->system);
    g_free(group);
}

static FcNodeGroup *add_group(FcSpec *spec, FcOrigin origin)
{
    FcNodeGroup *group = g_new(FcNodeGroup, 1);
    *group = (FcNodeGroup){origin, fc_settings_new(), NULL};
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
    add_group(spec, FC_COMMAND_LINE);
    return spec;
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

static bool refuse_root(const FcXml *root, const char *wanted, GError **error)
{
    if (fc_xml_is(root, "graphs"))
        return fc_fail_at(error, root->origin,
                          "this is NCCL graph XML, which lists channels and no hardware; give the file that "
                          "NCCL_TOPO_DUMP_FILE writes");
    return fc_fail_at(error, root->origin, "the file starts with <%s>; give %s", root->name, wanted);
}

static bool set_node(FcNodeGroup *group, const FcSetting *setting, GError **error)
{
    g_clear_pointer(&group->system, fc_xml_unref);
    g_autofree char *path = path_of(setting);
    if (!strpbrk(setting->value, "/.") && !g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
        fc_settings_set(group->settings, "node", setting->value, setting->origin);
        return true;
    }
    fc_settings_remove(group->settings, "node");
    group->system = fc_xml_read(path, error);
    return group->system &&
           (fc_xml_is(group->system, "system") ||
            refuse_root(group->system, "NCCL topology XML, which starts with <system>", error));
}

static bool set_in_group(FcNodeGroup *group, const FcSetting *setting, GError **error)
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
    return fc_host_file_read(path, spec->settings, spec->warnings, error);
}

static bool load_profile(FcSpec *spec, const FcSetting *setting, GError **error)
{
    g_autofree char *path = path_of(setting);
    const bool is_file = g_file_test(path, G_FILE_TEST_EXISTS);
    return fc_profile_load(is_file || strchr(setting->value, '.') ? path : setting->value, spec->parameters,
                           error);
}

/* Keeps the names in step with the count, so that the description can be written and read again. */
static void resize_group(FcNodeGroup *group, GPtrArray *names, int32_t first_node, int32_t count)
{
    g_autofree char *text = g_strdup_printf("%d", count);
    fc_settings_set(group->settings, "nodes", text, FC_COMMAND_LINE);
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
    if (!fc_settings_integer(options, "nodes", 1, FC_MOST_GPUS, &total, error))
        return false;
    /* Only an option may cut or outgrow a file's names; a file must agree with itself. */
    const bool is_option = !fc_settings_find(options, "nodes")->origin.file;
    int32_t kept = 0;
    for (int32_t first_node = 0; first_node < total;) {
        FcNodeGroup *group = spec->groups->pdata[kept++];
        const FcSetting *list = is_option ? fc_settings_find(group->settings, "names") : NULL;
        g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
        if (list && !fc_hostlist_expand(list->value, FC_MOST_GPUS, list->origin, names, error))
            return false;
        int32_t count = MAX(1, FC_LEN(names));
        if (!fc_settings_integer(group->settings, "nodes", 1, FC_MOST_GPUS, &count, error))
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
    return true;
}

static bool set_everywhere(FcSpec *spec, const FcSetting *setting, GError **error)
{
    if (find_option(setting->name)->scope == FC_SCOPE_NODES) {
        for (int32_t i = 0; i < FC_LEN(spec->groups); i++)
            if (!set_in_group(spec->groups->pdata[i], setting, error))
                return false;
        return true;
    }
    if (strcmp(setting->name, "profile") == 0)
        return load_profile(spec, setting, error);
    if (strcmp(setting->name, "placement") == 0 && fc_names_find(placements, setting->value) < 0)
        return read_host_file(spec, setting, error);
    if (strcmp(setting->name, "placement") == 0)
        fc_settings_remove(spec->settings, "hosts");
    if (!setting->origin.file && strcmp(setting->name, "switch") == 0) {
        fc_settings_remove(spec->settings, "radix");
        fc_settings_remove(spec->settings, "net");
    }
    fc_settings_set(spec->settings, setting->name, setting->value, setting->origin);
    return true;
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
    for (const FcSpecOption *option = fc_spec_options; option->name; option++) {
        const FcSetting *setting = fc_settings_find(options, option->name);
        if (setting && !(strcmp(option->name, "nodes") == 0 ? set_total_nodes(spec, options, error)
                                                            : set_everywhere(spec, setting, error)))
            return false;
    }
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

/* Any element may hold any option. Those of `group`'s scope go to it; the others are the cluster's. */
static bool read_options(const FcXml *element, const char *const *own_attributes, const char *const *children,
                         FcNodeGroup *group, FcSettings *shared, GError **error)
{
    const char *known[G_N_ELEMENTS(fc_spec_options) + 4] = {NULL};
    int32_t count = 0;
    for (; *own_attributes; own_attributes++)
        known[count++] = *own_attributes;
    for (const FcSpecOption *option = fc_spec_options; option->name; option++)
        known[count++] = option->name;
    if (!fc_xml_check(element, known, children, error))
        return false;

    for (int32_t i = 0; i < FC_LEN(element->attributes); i++) {
        const FcSetting *setting = fc_settings_at(element->attributes, i);
        const FcSpecOption *option = find_option(setting->name);
        const FcSetting *earlier = fc_settings_find(shared, setting->name);
        if (option && group && option->scope == FC_SCOPE_NODES) {
            if (!set_in_group(group, setting, error))
                return false;
        } else if (earlier && g_ascii_strcasecmp(earlier->value, setting->value) != 0) {
            return fc_setting_fail(setting, error,
                                   "disagrees with line %d, and holds for the whole cluster; keep one",
                                   earlier->origin.line);
        } else if (option) {
            fc_settings_set(shared, setting->name, setting->value, setting->origin);
        }
    }
    return true;
}

static bool read_group(FcSpec *spec, const FcXml *element, FcSettings *shared, GError **error)
{
    FcNodeGroup *group = add_group(spec, element->origin);
    int32_t nodes = 1;
    if (!read_options(element, (const char *const[]){"count", NULL}, (const char *const[]){"system", NULL},
                      group, shared, error) ||
        !fc_settings_integer(element->attributes, "count", 1, FC_MOST_GPUS, &nodes, error))
        return false;
    const FcSetting *count = fc_settings_find(element->attributes, "count");
    if (count && fc_settings_find(element->attributes, "nodes"))
        return fc_setting_fail(count, error, "and nodes= mean the same; keep one");
    if (count)
        fc_settings_set(group->settings, "nodes", count->value, count->origin);
    if (FC_LEN(element->children) + (fc_settings_find(element->attributes, "node") != NULL) > 1)
        return fc_fail_at(error, element->origin,
                          "<nodes> describes its node twice; keep node= or one <system>");
    if (FC_LEN(element->children) == 1)
        group->system = fc_xml_ref(fc_xml_child(element, 0));
    return true;
}

/* What a file says outside <nodes> holds for every group, so no group may say otherwise. */
static bool check_groups_agree(const FcSpec *spec, const FcSettings *shared, GError **error)
{
    for (int32_t i = 0; i < FC_LEN(spec->groups); i++) {
        const FcSettings *own = ((const FcNodeGroup *)spec->groups->pdata[i])->settings;
        for (int32_t j = 0; j < FC_LEN(own); j++) {
            const FcSetting *setting = fc_settings_at(own, j);
            const FcSetting *other = fc_settings_find(shared, setting->name);
            const bool is_total = strcmp(setting->name, "nodes") == 0 && FC_LEN(spec->groups) > 1;
            if (other && !is_total && g_ascii_strcasecmp(other->value, setting->value) != 0)
                return fc_setting_fail(setting, error,
                                       "disagrees with line %d, which holds for every node; keep one",
                                       other->origin.line);
        }
    }
    return true;
}

static bool read_pair(const FcXml *element, FcSettings *settings, GError **error)
{
    const char *name = fc_settings_text(element->attributes, "name", NULL);
    const char *value = fc_settings_text(element->attributes, "value", NULL);
    if (!fc_xml_check(element, (const char *const[]){"name", "value", NULL}, no_names, error))
        return false;
    if (!name || !value)
        return fc_fail_at(error, element->origin,
                          "<%s> is incomplete; give it name= and value=", element->name);
    const FcSetting *earlier = fc_settings_find(settings, name);
    if (earlier)
        return fc_fail_at(error, element->origin, "%s was already set on line %d; remove one", name,
                          earlier->origin.line);
    fc_settings_set(settings, name, value, element->origin);
    return true;
}

static bool read_cluster(FcSpec *spec, const FcXml *root, GError **error)
{
    static const char *const children[] = {"nodes", "fabric", "job", "fault", "set", "env", NULL};
    g_autoptr(FcSettings) shared = fc_settings_new();
    g_autoptr(FcSettings) parameters = fc_settings_new();
    if (!fc_xml_check_format(root, NEWEST_FORMAT, error) ||
        !read_options(root, (const char *const[]){"format", "name", NULL}, children, NULL, shared, error))
        return false;
    spec->name = g_strdup(fc_settings_text(root->attributes, "name", NULL));
    g_ptr_array_set_size(spec->groups, 0);
    for (int32_t i = 0; i < FC_LEN(root->children); i++) {
        const FcXml *child = fc_xml_child(root, i);
        bool ok = true;
        if (FC_LEN(spec->groups) > MOST_GROUPS || FC_LEN(spec->faults) > MOST_FAULTS ||
            FC_LEN(parameters) + FC_LEN(spec->variables) > MOST_PAIRS)
            ok = fc_fail_at(error, child->origin,
                            "the cluster is past the limit of %d <nodes>, %d <fault> or %d <set>; merge some",
                            MOST_GROUPS, MOST_FAULTS, MOST_PAIRS);
        else if (fc_xml_is(child, "nodes"))
            ok = read_group(spec, child, shared, error);
        else if (fc_xml_is(child, "set") || fc_xml_is(child, "env"))
            ok = read_pair(child, fc_xml_is(child, "set") ? parameters : spec->variables, error);
        else if (!fc_xml_is(child, "fault"))
            ok = read_options(child, no_names, no_names, NULL, shared, error);
        else if (FC_LEN(child->children) > 0)
            ok = fc_fail_at(error, child->origin, "<fault> cannot hold other elements; end it with />");
        else
            g_ptr_array_add(spec->faults, fc_xml_ref(child));
        if (!ok)
            return false;
    }
    if (FC_LEN(spec->groups) == 0)
        add_group(spec, root->origin);
    if (!check_groups_agree(spec, shared, error) || !fc_spec_apply(spec, shared, error))
        return false;
    fc_settings_overlay(spec->parameters, parameters);
    return true;
}

FcSpec *fc_spec_from_xml(const FcXml *root, GError **error)
{
    g_autoptr(FcSpec) spec = fc_spec_new();
    if (fc_xml_is(root, "plan") && fc_xml_find(root, "cluster"))
        root = fc_xml_find(root, "cluster");
    if (fc_xml_is(root, "system"))
        ((FcNodeGroup *)spec->groups->pdata[0])->system = fc_xml_ref(root);
    else if (fc_xml_is(root, "cluster")
                 ? !read_cluster(spec, root, error)
                 : !refuse_root(root, "a <cluster>, or NCCL topology XML, which starts with <system>", error))
        return NULL;
    if (!spec->name && root->origin.file)
        spec->name = g_path_get_basename(root->origin.file);
    return g_steal_pointer(&spec);
}

GStrv fc_spec_ready_names(void)
{
    return fc_embedded_names("topologies/clusters", ".xml");
}

FcSpec *fc_spec_open(const char *path_or_name, GError **error)
{
    const bool exists =
        g_file_test(path_or_name, G_FILE_TEST_EXISTS) && !g_file_test(path_or_name, G_FILE_TEST_IS_DIR);
    const char *ready = exists ? NULL : fc_embedded_text("topologies/clusters", path_or_name, ".xml");
    if (!exists && !ready && !strpbrk(path_or_name, "/.")) {
        g_auto(GStrv) names = fc_spec_ready_names();
        g_autofree char *advice = fc_names_advice((const char *const *)names, path_or_name);
        fc_fail(error, "\"%s\" is neither a file nor a ready cluster (a preset server goes after --node); %s",
                path_or_name, advice);
        return NULL;
    }
    g_autoptr(FcXml) root = ready ? fc_xml_parse(ready, path_or_name, error) : fc_xml_read(path_or_name, error);
    return root ? fc_spec_from_xml(root, error) : NULL;
}

static void write_options(FcXml *element, const FcSettings *settings, FcScope scope)
{
    for (const FcSpecOption *option = fc_spec_options; option->name; option++) {
        const char *value = fc_settings_text(settings, option->name, NULL);
        if (value && option->scope == scope)
            fc_xml_set(element, strcmp(option->name, "nodes") == 0 ? "count" : option->name, "%s", value);
    }
}

static void write_pairs(FcXml *root, const char *name, const FcSettings *settings)
{
    for (int32_t i = 0; i < FC_LEN(settings); i++) {
        FcXml *element = fc_xml_add(root, name);
        fc_xml_set(element, "name", "%s", fc_settings_at(settings, i)->name);
        fc_xml_set(element, "value", "%s", fc_settings_at(settings, i)->value);
    }
}

FcXml *fc_spec_to_xml(const FcSpec *spec)
{
    FcXml *root = fc_xml_new("cluster", FC_COMMAND_LINE);
    fc_xml_set(root, "format", "%d", NEWEST_FORMAT);
    if (spec->name)
        fc_xml_set(root, "name", "%s", spec->name);
    for (int32_t i = 0; i < FC_LEN(spec->groups); i++) {
        const FcNodeGroup *group = spec->groups->pdata[i];
        FcXml *element = fc_xml_add(root, "nodes");
        write_options(element, group->settings, FC_SCOPE_NODES);
        if (group->system)
            g_ptr_array_add(element->children, fc_xml_ref(group->system));
    }
    write_options(fc_xml_add(root, "fabric"), spec->settings, FC_SCOPE_FABRIC);
    write_options(fc_xml_add(root, "job"), spec->settings, FC_SCOPE_JOB);
    for (int32_t i = 0; i < FC_LEN(spec->faults); i++)
        g_ptr_array_add(root->children, fc_xml_ref(spec->faults->pdata[i]));
    write_pairs(root, "set", spec->parameters);
    write_pairs(root, "env", spec->variables);
    return root;
}
