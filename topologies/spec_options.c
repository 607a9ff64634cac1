#include "topologies/spec_options.h"

#include "base/cache.h"
#include "base/hostlist.h"
#include "base/names.h"
#include "models/profile.h"
#include "topologies/formats/host_file.h"
#include "topologies/inventory/inventory.h"
#include "topologies/nccl_env.h"

static const char *const placements[] = {"packed", "random", NULL};

/* A path inside a file is taken from that file's folder. */
static char *path_of(const FcSetting *setting)
{
    if (!setting->origin.file || g_path_is_absolute(setting->value))
        return g_strdup(setting->value);
    g_autofree char *folder = g_path_get_dirname(setting->origin.file);
    return g_build_filename(folder, setting->value, NULL);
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

static gpointer load_host_file(const void *path, G_GNUC_UNUSED FcWarnings *warnings, GError **error)
{
    g_autoptr(FcSettings) settings = fc_settings_new();
    return fc_host_file_read(path, settings, error) ? g_steal_pointer(&settings) : NULL;
}

static bool read_host_file(FcSpec *spec, const FcSetting *setting, GError **error)
{
    static const FcLoader loader = {load_host_file, (GDestroyNotify)g_ptr_array_unref};
    g_autofree char *path = path_of(setting);
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return fc_setting_fail(setting, error, "is no file; give packed, random or the path of a host file");
    fc_settings_remove(spec->settings, "placement");
    const FcSettings *read = fc_cache_load(&loader, path, path, NULL, error);
    if (read)
        fc_settings_overlay(spec->settings, read);
    return read != NULL;
}

static gpointer load_profile(const void *path_or_name, G_GNUC_UNUSED FcWarnings *warnings, GError **error)
{
    g_autoptr(FcSettings) parameters = fc_settings_new();
    return fc_profile_load(path_or_name, parameters, error) ? g_steal_pointer(&parameters) : NULL;
}

static bool read_profile(FcSpec *spec, const FcSetting *setting, GError **error)
{
    static const FcLoader loader = {load_profile, (GDestroyNotify)g_ptr_array_unref};
    g_autofree char *path = path_of(setting);
    const bool is_file = g_file_test(path, G_FILE_TEST_EXISTS) || strchr(setting->value, '.');
    const char *path_or_name = is_file ? path : setting->value;
    const FcSettings *read = fc_cache_load(&loader, path_or_name, path_or_name, NULL, error);
    if (read)
        fc_settings_overlay(spec->parameters, read);
    return read != NULL;
}

static gpointer load_graphs(const void *path, G_GNUC_UNUSED FcWarnings *warnings, GError **error)
{
    g_autoptr(FcXml) root = fc_xml_read(path, error);
    if (root && !fc_xml_is(root, "graphs")) {
        fc_spec_refuse_root(root, "NCCL graph XML, which starts with <graphs>", error);
        return NULL;
    }
    return g_steal_pointer(&root);
}

/* The variable is set too, for a real NCCL. */
static bool read_graphs(FcSpec *spec, const FcSetting *setting, GError **error)
{
    static const FcLoader loader = {load_graphs, (GDestroyNotify)fc_xml_unref};
    g_autofree char *path = path_of(setting);
    const FcXml *graphs = fc_cache_load(&loader, path, path, NULL, error);
    if (!graphs)
        return false;
    fc_xml_unref(spec->graphs);
    spec->graphs = fc_xml_ref(graphs);
    g_autofree char *whole_path = g_canonicalize_filename(path, NULL);
    fc_settings_set(spec->variables, FC_GRAPH_VARIABLE, whole_path, setting->origin);
    return true;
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
        return read_graphs(spec, file, error);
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

/* Sets the cluster's total of nodes. With several groups, the last one grows, or the later ones are dropped. */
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
        return read_profile(spec, setting, error);
    if (strcmp(setting->name, "graph") == 0)
        return read_graphs(spec, setting, error);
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
    /* Naming a switch discards the options that described the previous one. */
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
