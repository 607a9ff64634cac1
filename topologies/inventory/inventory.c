#include "topologies/inventory/inventory.h"

#include "base/cache.h"
#include "base/file.h"
#include "base/names.h"
#include "topologies/inventory/combine.h"
#include "topologies/inventory/nic_roles.h"
#include "topologies/inventory/readers.h"

/* The length of the "host:" that pdsh, clush and `srun -l` put before a line, or 0. */
static size_t host_prefix(const char *line)
{
    const size_t blanks = strspn(line, " ");
    const size_t name = strspn(line + blanks, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-");
    const bool may_be_indented = strspn(line + blanks, G_CSET_DIGITS) == name;
    return name > 0 && (blanks == 0 || may_be_indented) && line[blanks + name] == ':' &&
                   strchr(" \t", line[blanks + name + 1])
               ? blanks + name + 1
               : 0;
}

typedef struct {
    const char *host;
    GPtrArray *lines;
    GArray *numbers;
} Part;

static void part_clear(gpointer data)
{
    g_ptr_array_unref(((Part *)data)->lines);
    g_array_unref(((Part *)data)->numbers);
}

/* One part, or one for each host if nine lines in ten name theirs. */
static GArray *split_by_host(char **lines)
{
    int64_t filled = 0;
    int64_t prefixed = 0;
    for (char **line = lines; *line; line++) {
        filled += *fc_after_blanks(*line) != '\0';
        prefixed += host_prefix(*line) > 0;
    }
    const bool has_hosts = prefixed > 0 && 10 * prefixed >= 9 * filled;
    GArray *parts = FC_ARRAY_OF(Part);
    g_array_set_clear_func(parts, part_clear);
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
    for (int32_t i = 0; lines[i]; i++) {
        const size_t prefix = has_hosts ? host_prefix(lines[i]) : 0;
        if (has_hosts && prefix == 0)
            continue;
        g_autofree char *name = has_hosts ? g_strstrip(g_strndup(lines[i], prefix - 1)) : NULL;
        const char *host = fc_intern_string(name);
        if (!g_hash_table_contains(places, host)) {
            g_hash_table_insert(places, (gpointer)host, GUINT_TO_POINTER(parts->len));
            g_array_append_vals(parts, &(Part){host, g_ptr_array_new(), FC_ARRAY_OF(int32_t)}, 1);
        }
        const Part *part = &FC_ITEMS(parts, Part)[GPOINTER_TO_UINT(g_hash_table_lookup(places, host))];
        g_ptr_array_add(part->lines, lines[i] + prefix + (prefix > 0 && lines[i][prefix] == ' '));
        g_array_append_vals(part->numbers, &(int32_t){i + 1}, 1);
    }
    return parts;
}

bool fc_inventory_read_text(FcInventory *inventory, const char *text, const char *file, GError **error)
{
    g_auto(GStrv) lines = g_strsplit_set(text, "\n", -1);
    g_autoptr(GArray) parts = split_by_host(lines);
    const guint before = inventory->sources->len;
    const char *owner = inventory->host;
    bool ok = true;
    for (const Part *part = FC_ITEMS(parts, Part); ok && part < FC_ITEMS(parts, Part) + parts->len; part++) {
        const guint earlier = inventory->sources->len;
        g_ptr_array_add(part->lines, NULL);
        g_autofree char *whole = g_strjoinv("\n", (char **)part->lines->pdata);
        inventory->host = part->host ? part->host : owner;
        ok = fc_readers_read(inventory,
                             &(FcText){fc_intern_string(file), whole, (char **)part->lines->pdata,
                                       FC_ITEMS(part->numbers, int32_t), FC_LEN(part->numbers)},
                             error);
        if (ok && part->host && inventory->sources->len == earlier)
            fc_warn_at(inventory->warnings, fc_origin(file, FC_ITEMS(part->numbers, int32_t)[0]),
                       "the lines of %s hold no inventory, so they are left out", part->host);
    }
    inventory->host = owner;
    return ok && (inventory->sources->len > before ||
                  fc_fail_at(error, fc_origin(file, 0), "%s; give " FC_KNOWN_INVENTORIES,
                             *fc_after_blanks(text) ? "this is not XML, nor an inventory of a known kind"
                                                    : "the file is empty"));
}

/* A folder stands for its files, and for those of the folders in it. */
static bool list_files(const char *path, int32_t depth, GPtrArray *files, GError **error)
{
    if (!g_file_test(path, G_FILE_TEST_IS_DIR) || depth == 2) {
        /* Nobody will write to a pipe that merely lies in the folder. */
        if (depth > 0 && g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR))
            return fc_fail_at(error, fc_origin(path, 0), "this is not a plain file; move it out of the folder");
        g_ptr_array_add(files, g_strdup(path));
        return true;
    }
    g_autoptr(GPtrArray) entries = fc_folder_entries(path, error);
    if (!entries)
        return false;
    g_ptr_array_sort(entries, fc_names_order);
    for (int32_t i = 0; i < FC_LEN(entries); i++)
        if (!list_files(entries->pdata[i], depth + 1, files, error))
            return false;
    return entries->len > 0 ||
           fc_fail_at(error, fc_origin(path, 0), "the folder is empty; give " FC_KNOWN_INVENTORIES);
}

/* `first_text` is that of the first path, if it has been read. */
static bool read_paths(FcInventory *inventory, const char *const *paths, const char *first_text, GError **error)
{
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);
    for (; *paths; paths++)
        if (!list_files(*paths, 0, files, error))
            return false;
    for (int32_t i = 0; i < FC_LEN(files); i++) {
        g_autofree char *text = i == 0 && first_text ? NULL : fc_file_read_text(files->pdata[i], error);
        const char *used = i == 0 && first_text ? first_text : text;
        if (!used || !fc_check_not_cancelled(error) ||
            !fc_inventory_read_text(inventory, used, files->pdata[i], error))
            return false;
    }
    return true;
}

/* Sets `root` for XML of our own or of NCCL, and else `text`, unless the path is a folder. */
static bool read_first(const char *path, FcXml **root, char **text, GError **error)
{
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return true;
    if (!(*text = fc_file_read_text(path, error)))
        return false;
    if (fc_reader_claiming(*text) != &fc_reader_nccl_topology)
        return true;
    *root = fc_xml_parse(*text, path, error);
    if (*root && fc_xml_is(*root, "system"))
        fc_set_storage_nics_aside(*root);
    return *root != NULL;
}

typedef struct {
    const char *const *paths;
    bool may_stand_alone;
} FilesRequest;

static void input_files_free(gpointer data)
{
    FcInputFiles *files = data;
    fc_xml_unref(files->root);
    fc_inventory_clear(&files->inventory);
    g_free(files);
}

static gpointer load_files(const void *argument, G_GNUC_UNUSED FcWarnings *warnings, GError **error)
{
    const FilesRequest *request = argument;
    const char *const *paths = request->paths;
    FcInputFiles *files = FC_COPY(FcInputFiles, (&(FcInputFiles){NULL, fc_inventory_new()}), 1);
    g_autofree char *text = NULL;
    if ((!request->may_stand_alone || paths[1] || read_first(paths[0], &files->root, &text, error)) &&
        (files->root || read_paths(&files->inventory, paths, text, error)))
        return files;
    input_files_free(files);
    return NULL;
}

const FcInputFiles *fc_input_files_read(const char *const *paths, bool may_stand_alone, GError **error)
{
    static const FcLoader loader = {load_files, input_files_free};
    g_autoptr(GString) key = g_string_new(may_stand_alone ? "alone" : "part");
    for (const char *const *path = paths; *path; path++)
        g_string_append_printf(key, " %zu %s", strlen(*path), *path);
    return fc_cache_load(&loader, key->str, &(FilesRequest){paths, may_stand_alone}, NULL, error);
}

typedef struct {
    const char *path;
    bool uses_all_nics;
} NodeRequest;

static gpointer load_node(const void *argument, G_GNUC_UNUSED FcWarnings *warnings, GError **error)
{
    const NodeRequest *request = argument;
    const FcInputFiles *files = fc_input_files_read(FC_NAMES(request->path), true, error);
    if (!files)
        return NULL;
    if (files->root)
        return fc_xml_is(files->root, "system") ||
                       fc_spec_refuse_root(files->root, "NCCL topology XML, which starts with <system>", error)
                   ? fc_xml_ref(files->root)
                   : NULL;
    g_autoptr(FcSettings) options = fc_settings_new();
    fc_settings_set(options, "all-nics", request->uses_all_nics ? "true" : "false", FC_COMMAND_LINE);
    g_autoptr(FcSpec) spec = fc_inventory_combine(&files->inventory, options, error);
    if (!spec)
        return NULL;
    const FcNodeGroup *group = spec->groups->pdata[0];
    for (int32_t i = 0; group->system && i < FC_LEN(spec->warnings); i++)
        fc_tree_assume(group->system, "%s", fc_warning_at(spec->warnings, i)->text);
    if (spec->groups->len == 1 && group->system && !spec->network)
        return fc_xml_ref(group->system);
    fc_fail_at(error, fc_origin(request->path, 0),
               "this describes a cluster and not one kind of node; give it as CLUSTER, without --node");
    return NULL;
}

FcXml *fc_inventory_read_node(const char *path, bool uses_all_nics, GError **error)
{
    static const FcLoader loader = {load_node, (GDestroyNotify)fc_xml_unref};
    g_autofree char *key = g_strdup_printf("%d %s", uses_all_nics, path);
    const FcXml *system = fc_cache_load(&loader, key, &(NodeRequest){path, uses_all_nics}, NULL, error);
    return system ? fc_xml_ref(system) : NULL;
}
