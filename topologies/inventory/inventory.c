/* Finds which inventories a file or folder holds, and whose they are. */
#include "topologies/inventory/inventory.h"

#include "base/file.h"
#include "base/names.h"
#include "base/scan.h"
#include "topologies/inventory/nic_roles.h"
#include "topologies/inventory/sources.h"
#include "topologies/spec_parts.h"

#define KNOWN                                                                                                  \
    "cluster or NCCL topology XML, or the output of `nvidia-smi topo -m`, `nvidia-smi -q`, `nvidia-smi "       \
    "nvlink -s`, `rocm-smi --showtopo`, `amd-smi topology`, `npu-smi info -t topo`, `lstopo --of xml`, "       \
    "`ibstat`, `ibnetdiscover` or `iblinkinfo`, "                                                              \
    "Slurm's topology file, or an HCCL rank table"

/* One file may hold the output of several. A reader is tried if the text has its mark, in any letter case. */
static const struct {
    const char *marks[3];
    bool (*read)(FcInventory *inventory, const FcText *text, GError **error);
} readers[] = {
    {{"GPU0", "NPU0", "Phy-ID0"}, fc_read_path_matrix},
    {{"between two GPUs", " TABLE:"}, fc_read_amd_topology},
    {{"Product Name", "ClusterUUID"}, fc_read_smi_query},
    {{"(UUID:"}, fc_read_smi_nvlinks},
    {{"CA '"}, fc_read_ibstat},
    {{"\"[", "\" [", "' - '"}, fc_read_ibnetdiscover},
    {{"==("}, fc_read_iblinkinfo},
    {{"SwitchName", "BlockName", "RingName"}, fc_read_slurm_conf},
};

static const char *after_blanks(const char *text)
{
    return text + strspn(text, " \t\n");
}

/* What a shell echoed may stand before a program's XML, and its prompt after. */
static FcXml *parse_embedded(const FcText *text, const char *start, const char *end_tag, GError **error)
{
    const char *end = g_strrstr(start, end_tag);
    g_autofree char *copy =
        g_strndup(text->whole, end ? (gsize)(end - text->whole) + strlen(end_tag) : strlen(text->whole));
    for (char *c = copy; c < copy + (start - text->whole); c++)
        *c = *c == '\n' ? '\n' : ' ';
    return fc_xml_parse_with_text(copy, text->file, error);
}

static const char *find_smi_xml(const char *text)
{
    return strcasestr(text, "<nvidia_smi_log");
}

static const char *find_hwloc_xml(const char *text)
{
    return strcasestr(text, "<object") ? strcasestr(text, "<topology") : NULL;
}

static bool read_xml(FcInventory *inventory, const FcText *text, bool *is_xml, GError **error)
{
    const char *smi = find_smi_xml(text->whole);
    const char *hwloc = find_hwloc_xml(text->whole);
    *is_xml = smi || hwloc || *after_blanks(text->whole) == '<';
    if (!*is_xml)
        return true;
    g_autoptr(FcXml) root = smi     ? parse_embedded(text, smi, "</nvidia_smi_log>", error)
                            : hwloc ? parse_embedded(text, hwloc, "</topology>", error)
                                    : fc_xml_parse(text->whole, text->file, error);
    if (!root)
        return false;
    if (smi || hwloc)
        return (smi ? fc_read_smi_xml : fc_read_hwloc)(inventory, root, error);
    if (!fc_xml_is(root, "system"))
        return fc_spec_refuse_root(
            root, "NCCL topology XML, which starts with <system>, or an inventory. A cluster file stands alone",
            error);
    fc_inventory_add(inventory, FC_SOURCE_NCCL, "nccl-topology", root->origin)->tree = fc_xml_ref(root);
    return true;
}

static bool is_yaml(const FcText *text)
{
    bool names_topology = false;
    bool has_item = false;
    for (int32_t i = strcasestr(text->whole, "topology:") ? 0 : text->count; i < text->count; i++) {
        names_topology |= fc_scan_finds("^\\s*(-\\s+)?topology:\\s", text->lines[i]);
        has_item |= fc_scan_finds("^\\s*-(\\s|$)", text->lines[i]);
    }
    return names_topology && has_item;
}

static bool read_part(FcInventory *inventory, const FcText *text, GError **error)
{
    bool is_xml = false;
    if (!read_xml(inventory, text, &is_xml, error))
        return false;
    if (is_xml)
        return true;
    if (strchr("{/", *after_blanks(text->whole)) && strchr(text->whole, '{'))
        return fc_read_rank_table(inventory, text, error);
    if (is_yaml(text))
        return fc_read_slurm_yaml(inventory, text, error);
    for (int32_t i = 0; i < FC_COUNT(readers); i++) {
        bool is_marked = false;
        for (int32_t j = 0; j < FC_COUNT(readers[i].marks) && readers[i].marks[j]; j++)
            is_marked |= strcasestr(text->whole, readers[i].marks[j]) != NULL;
        if (is_marked && !readers[i].read(inventory, text, error))
            return false;
    }
    return true;
}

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
        filled += *after_blanks(*line) != '\0';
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
        ok = read_part(inventory,
                       &(FcText){fc_intern_string(file), whole, (char **)part->lines->pdata,
                                 FC_ITEMS(part->numbers, int32_t), FC_LEN(part->numbers)},
                       error);
        if (ok && part->host && inventory->sources->len == earlier)
            fc_warn_at(inventory->warnings, fc_origin(file, FC_ITEMS(part->numbers, int32_t)[0]),
                       "the lines of %s hold no inventory, so they are left out", part->host);
    }
    inventory->host = owner;
    return ok && (inventory->sources->len > before ||
                  fc_fail_at(error, fc_origin(file, 0), "%s; give " KNOWN,
                             *after_blanks(text) ? "this is not XML, nor an inventory of a known kind"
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
    return entries->len > 0 || fc_fail_at(error, fc_origin(path, 0), "the folder is empty; give " KNOWN);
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
        if (!used || !fc_inventory_read_text(inventory, used, files->pdata[i], error))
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
    const bool is_foreign = find_smi_xml(*text) || find_hwloc_xml(*text);
    if (*after_blanks(*text) != '<' || is_foreign)
        return true;
    *root = fc_xml_parse(*text, path, error);
    if (*root && fc_xml_is(*root, "system"))
        fc_set_storage_nics_aside(*root);
    return *root != NULL;
}

FcSpec *fc_inventory_open(const char *const *paths, FcSettings *options, GError **error)
{
    g_autoptr(FcXml) root = NULL;
    g_autofree char *text = NULL;
    if (!paths[1] && !read_first(paths[0], &root, &text, error))
        return NULL;
    if (root)
        return fc_spec_from_xml(root, error);
    g_auto(FcInventory) inventory = fc_inventory_new();
    const FcSetting *node = fc_settings_find(options, "node");
    const bool is_node_file = node && fc_spec_names_file(node);
    if (!fc_settings_flag(options, "all-nics", &inventory.uses_all_nics, error) ||
        !read_paths(&inventory, paths, text, error) ||
        (is_node_file && !read_paths(&inventory, FC_NAMES(node->value), NULL, error)))
        return NULL;
    if (is_node_file)
        fc_settings_remove(options, "node");
    FcSpec *spec = fc_inventory_combine(&inventory, options, error);
    if (spec)
        spec->name = g_path_get_basename(paths[0]);
    return spec;
}

FcXml *fc_inventory_read_node(const char *path, bool uses_all_nics, GError **error)
{
    g_autoptr(FcXml) root = NULL;
    g_autofree char *text = NULL;
    if (!read_first(path, &root, &text, error))
        return NULL;
    if (root)
        return fc_xml_is(root, "system") ||
                       fc_spec_refuse_root(root, "NCCL topology XML, which starts with <system>", error)
                   ? g_steal_pointer(&root)
                   : NULL;
    g_auto(FcInventory) inventory = fc_inventory_new();
    inventory.uses_all_nics = uses_all_nics;
    g_autoptr(FcSettings) options = fc_settings_new();
    g_autoptr(FcSpec) spec = read_paths(&inventory, FC_NAMES(path), text, error)
                                 ? fc_inventory_combine(&inventory, options, error)
                                 : NULL;
    if (!spec)
        return NULL;
    const FcNodeGroup *group = spec->groups->pdata[0];
    for (int32_t i = 0; group->system && i < FC_LEN(spec->warnings); i++)
        fc_tree_assume(group->system, "%s", fc_warning_at(spec->warnings, i)->text);
    if (spec->groups->len == 1 && group->system && !spec->network)
        return fc_xml_ref(group->system);
    fc_fail_at(error, fc_origin(path, 0),
               "this describes a cluster and not one kind of node; give it as CLUSTER, without --node");
    return NULL;
}
