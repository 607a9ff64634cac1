#include "topologies/inventory/slurm.h"

#include "base/hostlist.h"
#include "base/scan.h"
#include "topologies/inventory/readers.h"

typedef struct {
    FcInventory *inventory;
    FcSource *source;
    GHashTable *hosts; /* by name, from 1 */
    int32_t listed;
    int32_t repeats;
} Reader;

static GPtrArray *expand(Reader *reader, const FcXml *item, const char *attribute, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    if (!fc_hostlist_expand(fc_xml_value(item, attribute), FC_MAX_GPUS - reader->listed, item->origin, names,
                            error))
        return NULL;
    reader->listed += FC_LEN(names);
    return g_steal_pointer(&names);
}

/* Adds the hosts that are new, and cables them to the switch unless it is FC_NONE. */
static bool add_hosts(Reader *reader, const FcXml *item, int32_t owner, int32_t block, GError **error)
{
    g_autoptr(GPtrArray) names = expand(reader, item, "nodes", error);
    for (int32_t i = 0; names && i < FC_LEN(names); i++) {
        if (!g_hash_table_add(reader->hosts, g_strdup(names->pdata[i]))) {
            if (reader->repeats++ < 8)
                fc_warn_of_assumption(
                    reader->inventory->warnings, item->origin,
                    "%s is listed a second time; assumed to be only where it was first listed",
                    (const char *)names->pdata[i]);
            continue;
        }
        const int32_t node = fc_source_add_host(reader->source, names->pdata[i], block, 0);
        if (owner != FC_NONE)
            fc_network_add_cable(reader->source->network, item->origin, owner, 0)->node = node;
    }
    return names != NULL;
}

static bool count_hosts(const Reader *reader, GError **error)
{
    fc_xml_set(reader->source->facts, "hosts", "%d", FC_LEN(reader->source->hosts));
    fc_xml_set(reader->source->facts, "hosts_listed_twice", "%d", reader->repeats);
    return reader->source->hosts->len > 0 ||
           fc_fail_at(error, reader->source->origin,
                      "the topology lacks any host; add Nodes= to its leaves or blocks");
}

static bool add_children(Reader *reader, const FcXml *item, int32_t parent, GHashTable *numbers,
                         GHashTable *children, GError **error)
{
    g_autoptr(GPtrArray) names = expand(reader, item, "switches", error);
    for (int32_t i = 0; names && i < FC_LEN(names); i++) {
        gpointer number = g_hash_table_lookup(numbers, names->pdata[i]);
        if (!number || GPOINTER_TO_INT(number) - 1 == parent)
            return fc_fail_at(error, item->origin,
                              "no other switch is named \"%s\"; define it, or check that the file is whole",
                              (const char *)names->pdata[i]);
        fc_network_add_cable(reader->source->network, item->origin, GPOINTER_TO_INT(number) - 1, 0)
            ->far_switch = parent;
        g_hash_table_add(children, number);
    }
    return names != NULL;
}

/* `scontrol show topology` lists the hosts under the upper switches too. */
FcSource *fc_slurm_add_tree(FcInventory *inventory, const FcXml *items, GError **error)
{
    g_autoptr(GHashTable) hosts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) numbers = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) children = g_hash_table_new(NULL, NULL);
    Reader reader = {inventory, fc_inventory_add(inventory, FC_SOURCE_NETWORK, "slurm tree", items->origin),
                     .hosts = hosts};
    FcNetwork *network = reader.source->network = fc_network_new(items->origin);
    network->is_logical = true;
    for (int32_t i = 0; i < FC_LEN(items->children); i++) {
        const char *name = fc_xml_value(fc_xml_child(items, i), "name");
        if (!*name || !g_hash_table_insert(numbers, (gpointer)name,
                                           GINT_TO_POINTER(fc_network_add_switch(network, name, 0) + 1))) {
            fc_fail_at(error, fc_xml_child(items, i)->origin,
                       "this switch has no name of its own; give each another");
            return NULL;
        }
    }
    int32_t leaves = 0;
    for (int32_t i = 0; i < FC_LEN(items->children); i++) {
        const FcXml *item = fc_xml_child(items, i);
        const bool is_leaf = !*fc_xml_value(item, "switches");
        leaves += is_leaf;
        if (!(is_leaf ? add_hosts(&reader, item, i, FC_NONE, error)
                      : add_children(&reader, item, i, numbers, children, error)))
            return NULL;
    }
    const int32_t roots = FC_LEN(items->children) - (int32_t)g_hash_table_size(children);
    fc_xml_set(reader.source->facts, "switches", "%d", FC_LEN(items->children));
    fc_xml_set(reader.source->facts, "leaf_switches", "%d", leaves);
    fc_xml_set(reader.source->facts, "roots", "%d", roots);
    const FcOrigin file = {items->origin.file, 0};
    fc_warn_of_assumption(
        inventory->warnings, file,
        "Slurm lists no cables; assumed all of a node's NICs on its leaf, and uplinks that carry all "
        "below them unless --taper or --pod-taper says less");
    if (roots > 1)
        fc_warn_at(inventory->warnings, file,
                   "the tree has %d roots, and no job can span two; choose the nodes of one with --hosts",
                   roots);
    return count_hosts(&reader, error) ? reader.source : NULL;
}

FcSource *fc_slurm_add_blocks(FcInventory *inventory, const FcXml *items, const char *sizes, GError **error)
{
    g_autoptr(GHashTable) hosts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Reader reader = {inventory, fc_inventory_add(inventory, FC_SOURCE_BLOCKS, "slurm blocks", items->origin),
                     .hosts = hosts};
    reader.source->likely_node = "gb200";
    for (int32_t i = 0; i < FC_LEN(items->children); i++)
        if (!add_hosts(&reader, fc_xml_child(items, i), FC_NONE, i, error))
            return NULL;
    fc_xml_set(reader.source->facts, "blocks", "%d", FC_LEN(items->children));
    fc_xml_set(reader.source->facts, "block_sizes", "%s", sizes);
    return count_hosts(&reader, error) ? reader.source : NULL;
}

/* Keys may stand in any order. Those that are not about the shape say nothing that the model uses. */
static bool read_keys(FcXml *item, const char *line, GError **error)
{
    static const char *const known[] = {"switchname", "blockname",  "ringname",  "nodes",
                                        "switches",   "blocksizes", "linkspeed", "level",
                                        "blockindex", "blocksize",  NULL};
    g_autoptr(GString) tight = g_string_new(NULL);
    for (const char *c = line; *c; c++)
        if (*c != '"' &&
            !(g_ascii_isspace(*c) &&
              (c[strspn(c, " \t")] == '=' || (tight->len > 0 && strchr("=,", tight->str[tight->len - 1])))))
            g_string_append_c(tight, *c);
    g_auto(GStrv) words = g_strsplit_set(tight->str, " \t", -1);
    for (char **word = words; *word; word++) {
        const size_t length = strcspn(*word, "=");
        g_autofree char *key = g_ascii_strdown(*word, (gssize)length);
        if (**word && (!(*word)[length] || fc_settings_find(item->attributes, key)))
            return fc_fail_at(error, item->origin,
                              "\"%.60s\" is not a new Key=value; write it like SwitchName=s1 Nodes=gpu[01-16]",
                              *word);
        if (**word)
            fc_xml_set(item, key, "%s", *word + length + 1);
        if (!fc_settings_check_names(item->attributes, known, "topology.conf", "key", error))
            return false;
    }
    return true;
}

static bool read_slurm_conf(FcInventory *inventory, const FcText *text, GError **error)
{
    g_autoptr(FcXml) switches = fc_xml_new("items", fc_origin(text->file, 0));
    g_autoptr(FcXml) blocks = fc_xml_new("items", fc_origin(text->file, 0));
    g_autofree char *sizes = g_strdup("");
    for (int32_t i = 0; i < text->count; i++) {
        g_autoptr(FcXml) item = fc_xml_new("item", fc_text_origin(text, i));
        g_autoptr(GString) line = g_string_new(NULL);
        for (bool goes_on = true; goes_on; i += goes_on) {
            g_autofree char *part = g_strchomp(g_strndup(text->lines[i], strcspn(text->lines[i], "#")));
            goes_on = g_str_has_suffix(part, "\\") && i + 1 < text->count;
            g_string_append_len(line, part, (gssize)strlen(part) - goes_on);
        }
        if (fc_scan_finds("^\\s*(RingName\\s*=|Include\\s)", line->str))
            return fc_fail_at(error, item->origin,
                              "rings and included files are not read; give a tree or blocks, in one file");
        if (!fc_scan_finds("(^|\\s)(SwitchName|BlockName|BlockSizes|Nodes|Switches)\\s*=", line->str))
            continue;
        if (!read_keys(item, line->str, error))
            return false;
        const FcSetting *of_switch = fc_settings_find(item->attributes, "switchname");
        const FcSetting *name = of_switch ? of_switch : fc_settings_find(item->attributes, "blockname");
        if (name) {
            fc_xml_set(item, "name", "%s", name->value);
            g_ptr_array_add((of_switch ? switches : blocks)->children, g_steal_pointer(&item));
        } else if (*fc_xml_value(item, "blocksizes")) {
            g_free(sizes);
            sizes = g_strdup(fc_xml_value(item, "blocksizes"));
        } else {
            return fc_fail_at(error, item->origin,
                              "the line names no switch or block; start it with SwitchName= or BlockName=");
        }
    }
    return (switches->children->len == 0 || fc_slurm_add_tree(inventory, switches, error)) &&
           (blocks->children->len == 0 || fc_slurm_add_blocks(inventory, blocks, sizes, error));
}

const FcInventoryReader fc_reader_slurm_conf = {.marks = {"SwitchName", "BlockName", "RingName"},
                                                .read = read_slurm_conf};
