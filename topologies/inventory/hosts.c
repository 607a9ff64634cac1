/* A source is matched to a host by the name before its lines, else by its folder or file name, else by its
 * place among the sources of its kind. A kind that comes only once applies to every host. */
#include "topologies/inventory/hosts.h"

#include "base/names.h"
#include "topologies/inventory/host_tree.h"

typedef struct {
    char *name;
    const FcSource *sources[FC_SOURCE_NETWORK];
} HostSources;

static void host_sources_clear(gpointer group)
{
    g_free(((HostSources *)group)->name);
}

static void host_clear(gpointer data)
{
    FcDescribedHost *host = data;
    g_free(host->name);
    fc_xml_unref(host->system);
}

static const FcSource *source_at(const GPtrArray *sources, int32_t index)
{
    return sources->pdata[index];
}

static char *folder_name(const FcSource *source)
{
    g_autofree char *folder = g_path_get_dirname(source->origin.file);
    return g_path_get_basename(folder);
}

/* The file's name without the ending that all of its kind share: "gpu01" of "gpu01-topo.txt". */
static char *file_stem(const GPtrArray *sources, int32_t index, size_t ending)
{
    char *name = g_path_get_basename(source_at(sources, index)->origin.file);
    name[strlen(name) - MIN(ending, strlen(name))] = '\0';
    return name;
}

static size_t common_ending(const GPtrArray *sources)
{
    g_autofree char *first = file_stem(sources, 0, 0);
    const char *ending = first;
    for (int32_t i = 0; i < FC_LEN(sources); i++)
        while (*ending &&
               (!strchr("._-", *ending) || !g_str_has_suffix(source_at(sources, i)->origin.file, ending)))
            ending++;
    return strlen(ending);
}

/* A name for each source of one kind, all different; or NULL. */
static GStrv name_sources(const GPtrArray *sources)
{
    enum {
        BY_LINES,
        BY_FOLDER,
        BY_FILE,
        WAYS
    };
    const size_t ending = common_ending(sources);
    for (int32_t way = BY_LINES; way < WAYS; way++) {
        g_auto(GStrv) names = FC_NEW(char *, sources->len);
        g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
        bool are_distinct = way == BY_LINES || sources->len > 1;
        for (int32_t i = 0; are_distinct && i < FC_LEN(sources); i++) {
            names[i] = way == BY_LINES    ? g_strdup(source_at(sources, i)->host)
                       : way == BY_FOLDER ? folder_name(source_at(sources, i))
                                          : file_stem(sources, i, ending);
            are_distinct = names[i] && *names[i] && g_hash_table_add(seen, names[i]);
        }
        if (are_distinct)
            return g_steal_pointer(&names);
    }
    return NULL;
}

/* The most numerous kind of source comes first and defines the hosts. Each later kind is assigned to those. */
static bool assign_to_hosts(GArray *groups, GHashTable *places, const GPtrArray *sources, GError **error)
{
    g_auto(GStrv) names = name_sources(sources);
    const FcSourceRole role = source_at(sources, 0)->role;
    const bool is_first = groups->len == 0;
    bool is_by_name = names != NULL;
    for (int32_t i = 0; i < FC_LEN(sources); i++) {
        if (is_first) {
            g_array_append_vals(groups, &(HostSources){.name = names ? g_strdup(names[i]) : NULL}, 1);
            if (names)
                g_hash_table_insert(places, FC_ITEMS(groups, HostSources)[i].name, GINT_TO_POINTER(i));
        }
        is_by_name = is_by_name && g_hash_table_contains(places, names[i]);
    }
    if (!is_by_name && sources->len > 1 && sources->len != groups->len)
        return fc_fail_at(error, source_at(sources, 0)->origin,
                          "%d outputs of this kind cannot be matched to %d hosts; put each host's files in a "
                          "folder of its name",
                          FC_LEN(sources), FC_LEN(groups));
    for (int32_t i = 0; i < (is_by_name ? FC_LEN(sources) : FC_LEN(groups)); i++) {
        const int32_t group = is_by_name ? GPOINTER_TO_INT(g_hash_table_lookup(places, names[i])) : i;
        g_array_index(groups, HostSources, group).sources[role] = source_at(sources, sources->len > 1 ? i : 0);
    }
    return true;
}

static gint longest_first(gconstpointer one, gconstpointer other)
{
    return FC_LEN(*(GPtrArray *const *)other) - FC_LEN(*(GPtrArray *const *)one);
}

static gint by_name(gconstpointer one, gconstpointer other)
{
    const char *a = ((const HostSources *)one)->name;
    return a ? fc_names_compare(a, ((const HostSources *)other)->name) : 0;
}

static GArray *group_by_host(const FcInventory *inventory, GError **error)
{
    g_autoptr(GPtrArray) kinds = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    for (FcSourceRole role = 0; role < FC_SOURCE_NETWORK; role++)
        g_ptr_array_add(kinds, g_ptr_array_new());
    for (int32_t i = 0; i < FC_LEN(inventory->sources); i++)
        if (source_at(inventory->sources, i)->role < FC_SOURCE_NETWORK)
            g_ptr_array_add(kinds->pdata[source_at(inventory->sources, i)->role], inventory->sources->pdata[i]);
    g_ptr_array_sort(kinds, longest_first);
    g_autoptr(GArray) groups = FC_ARRAY_OF(HostSources);
    g_array_set_clear_func(groups, host_sources_clear);
    g_autoptr(GHashTable) places = g_hash_table_new(g_str_hash, g_str_equal);
    for (int32_t i = 0; i < FC_LEN(kinds) && FC_LEN((GPtrArray *)kinds->pdata[i]) > 0; i++)
        if (!assign_to_hosts(groups, places, kinds->pdata[i], error))
            return NULL;
    g_array_sort(groups, by_name);
    return g_steal_pointer(&groups);
}

GArray *fc_inventory_hosts(const FcInventory *inventory, const FcModel *model, const FcNodeModel *preset,
                           bool uses_all_nics, GError **error)
{
    g_autoptr(GArray) groups = group_by_host(inventory, error);
    g_autoptr(GArray) hosts = FC_ARRAY_OF(FcDescribedHost);
    g_array_set_clear_func(hosts, host_clear);
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (int32_t i = 0; groups && i < FC_LEN(groups); i++) {
        HostSources *group = &FC_ITEMS(groups, HostSources)[i];
        g_autoptr(FcXml) system = fc_host_describe(group->sources, model, preset, uses_all_nics, error);
        if (!system || !fc_check_not_cancelled(error))
            return NULL;
        char *text = fc_xml_print(system);
        FcXml *alike = g_hash_table_lookup(known, text);
        g_hash_table_insert(known, text, alike ? alike : system);
        g_array_append_vals(
            hosts, &(FcDescribedHost){g_steal_pointer(&group->name), fc_xml_ref(alike ? alike : system)}, 1);
    }
    return groups ? g_steal_pointer(&hosts) : NULL;
}
