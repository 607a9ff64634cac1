#include "topologies/spec_open.h"

#include "base/cache.h"
#include "base/file.h"
#include "base/names.h"
#include "topologies/formats/spec_xml.h"
#include "topologies/inventory/combine.h"
#include "topologies/inventory/inventory.h"
#include "topologies/spec_options.h"

GStrv fc_spec_ready_names(void)
{
    return fc_embedded_names("topologies/clusters", ".xml");
}

static FcSpec *copy_of(const FcSpec *cached)
{
    return cached ? fc_spec_copy(cached) : NULL;
}

static gpointer load_ready(const void *name, G_GNUC_UNUSED FcWarnings *warnings, GError **error)
{
    g_autoptr(FcXml) root = fc_xml_parse(fc_embedded_text("topologies/clusters", name, ".xml"), name, error);
    return root ? fc_spec_from_xml(root, error) : NULL;
}

static gpointer load_xml(const void *root, G_GNUC_UNUSED FcWarnings *warnings, GError **error)
{
    return fc_spec_from_xml(root, error);
}

typedef struct {
    const char *first_path;
    const FcInventory *parts[2]; /* of the paths, and of a node file or NULL */
    FcSettings *options;         /* only those that combining reads */
} Inventories;

typedef struct {
    FcSpec *spec;
    bool took_node; /* the option "node" has been used up */
} Combined;

static void combined_free(gpointer data)
{
    fc_spec_free(((Combined *)data)->spec);
    g_free(data);
}

static gpointer load_combined(const void *argument, G_GNUC_UNUSED FcWarnings *warnings, GError **error)
{
    const Inventories *given = argument;
    g_auto(FcInventory) all = {g_ptr_array_new(), .warnings = fc_warnings_new()};
    for (int32_t i = 0; i < FC_COUNT(given->parts) && given->parts[i]; i++) {
        g_ptr_array_extend(all.sources, given->parts[i]->sources, NULL, NULL);
        fc_warnings_append(all.warnings, given->parts[i]->warnings);
    }
    FcSpec *spec = fc_inventory_combine(&all, given->options, error);
    if (!spec)
        return NULL;
    spec->name = g_path_get_basename(given->first_path);
    return FC_COPY(Combined, (&(Combined){spec, !fc_settings_find(given->options, "node")}), 1);
}

/* A few options change how inventories are combined, so there is one result for each choice of those. */
static FcSpec *open_inventories(const char *const *paths, const FcInventory *inventory, FcSettings *options,
                                GError **error)
{
    static const FcLoader loader = {load_combined, combined_free};
    g_autoptr(FcSettings) relevant = fc_settings_new();
    Inventories given = {paths[0], {inventory}, relevant};
    g_autoptr(GString) key = g_string_new(NULL);
    g_string_printf(key, "%p", (const void *)inventory);
    for (const char *const *name = fc_combining_options; *name; name++) {
        const FcSetting *option = fc_settings_find(options, *name);
        if (!option)
            continue;
        fc_settings_set(relevant, *name, option->value, option->origin);
        g_string_append_printf(key, " %s %p %d %zu %s", *name, (const void *)option->origin.file,
                               option->origin.line, strlen(option->value), option->value);
    }
    const FcSetting *node = fc_settings_find(options, "node");
    if (node && fc_spec_names_file(node)) {
        const FcInputFiles *node_file = fc_input_files_read(FC_NAMES(node->value), false, error);
        if (!node_file)
            return NULL;
        given.parts[1] = &node_file->inventory;
        fc_settings_remove(relevant, "node");
    }
    const Combined *combined = fc_cache_load(&loader, key->str, &given, NULL, error);
    if (!combined)
        return NULL;
    if (combined->took_node)
        fc_settings_remove(options, "node");
    return fc_spec_copy(combined->spec);
}

static FcSpec *open_files(const char *const *paths, FcSettings *options, GError **error)
{
    static const FcLoader loader = {load_xml, (GDestroyNotify)fc_spec_free};
    const FcInputFiles *files = fc_input_files_read(paths, true, error);
    if (!files)
        return NULL;
    return files->root ? copy_of(fc_cache_load(&loader, paths[0], files->root, NULL, error))
                       : open_inventories(paths, &files->inventory, options, error);
}

FcSpec *fc_spec_open(const char *const *paths, FcSettings *options, GError **error)
{
    static const FcLoader loader = {load_ready, (GDestroyNotify)fc_spec_free};
    const char *path_or_name = paths[0];
    const bool exists = g_file_test(path_or_name, G_FILE_TEST_EXISTS);
    const char *ready = exists && !g_file_test(path_or_name, G_FILE_TEST_IS_DIR)
                            ? NULL
                            : fc_embedded_text("topologies/clusters", path_or_name, ".xml");
    if (!exists && !ready && !strpbrk(path_or_name, "/.")) {
        g_auto(GStrv) names = fc_spec_ready_names();
        g_autofree char *advice = fc_names_advice((const char *const *)names, path_or_name);
        fc_fail(error, "\"%s\" is neither a file nor a ready cluster (a preset server goes after --node); %s",
                path_or_name, advice);
        return NULL;
    }
    if (ready && paths[1]) {
        fc_fail(error, "%s is a whole cluster, of which a command takes one file; remove \"%s\"", path_or_name,
                paths[1]);
        return NULL;
    }
    return ready ? copy_of(fc_cache_load(&loader, path_or_name, path_or_name, NULL, error))
                 : open_files(paths, options, error);
}
