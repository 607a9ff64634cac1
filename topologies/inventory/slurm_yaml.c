/* Slurm's topology.yaml, of whose topologies the default is read. */
#include <yaml.h>

#include "base/scan.h"
#include "topologies/inventory/readers.h"
#include "topologies/inventory/slurm.h"

enum {
    DEEPEST_NESTING = 64,
    MAX_KEYS = 64
};

/* A map's plain values become attributes, and its others children named by their keys. A list's items are
 * <item>, and a plain one has its text in "value". */
typedef struct {
    FcXml *open[DEEPEST_NESTING];
    bool is_map[DEEPEST_NESTING];
    int32_t depth;
    char *key;
} Tree;

static bool take_event(Tree *tree, const yaml_event_t *event, FcOrigin origin, GError **error)
{
    FcXml *parent = tree->open[tree->depth];
    g_assert(parent);
    const bool is_in_map = tree->is_map[tree->depth];
    const bool is_start = event->type == YAML_MAPPING_START_EVENT || event->type == YAML_SEQUENCE_START_EVENT;
    g_autofree char *key = event->type == YAML_SCALAR_EVENT || is_start ? g_steal_pointer(&tree->key) : NULL;
    if (event->type == YAML_ALIAS_EVENT || (is_start && tree->depth + 1 == DEEPEST_NESTING) ||
        FC_LEN(parent->attributes) > MAX_KEYS)
        return fc_fail_at(error, origin,
                          "aliases, maps of over 64 keys and nesting past the limit of 64 deep are not read; "
                          "write the topology out plainly");
    if (event->type == YAML_MAPPING_END_EVENT || event->type == YAML_SEQUENCE_END_EVENT) {
        tree->depth--;
    } else if (is_start) {
        tree->open[++tree->depth] = fc_xml_add(parent, key ? key : "item");
        tree->open[tree->depth]->origin = origin;
        tree->is_map[tree->depth] = event->type == YAML_MAPPING_START_EVENT;
    } else if (event->type == YAML_SCALAR_EVENT && is_in_map && !key) {
        tree->key = g_ascii_strdown((const char *)event->data.scalar.value, -1);
    } else if (event->type == YAML_SCALAR_EVENT) {
        fc_xml_set(key ? parent : fc_xml_add(parent, "item"), key ? key : "value", "%s",
                   (const char *)event->data.scalar.value);
    }
    return true;
}

static FcXml *parse(const FcText *text, GError **error)
{
    g_autoptr(FcXml) root = fc_xml_new("documents", fc_origin(text->file, 0));
    Tree tree = {.open = {root}};
    yaml_parser_t parser;
    yaml_parser_initialize(&parser);
    yaml_parser_set_input_string(&parser, (const unsigned char *)text->whole, strlen(text->whole));
    bool ok = true;
    for (bool is_over = false; ok && !is_over;) {
        yaml_event_t event;
        ok = yaml_parser_parse(&parser, &event) ||
             fc_fail_at(error, fc_origin(text->file, (int32_t)parser.problem_mark.line + 1),
                        "%s; mend the YAML there", parser.problem);
        if (ok) {
            is_over = event.type == YAML_STREAM_END_EVENT;
            ok = take_event(&tree, &event, fc_origin(text->file, (int32_t)event.start_mark.line + 1), error);
            yaml_event_delete(&event);
        }
    }
    yaml_parser_delete(&parser);
    g_free(tree.key);
    return ok ? g_steal_pointer(&root) : NULL;
}

/* The list at `kind` and `list`, with its items' keys renamed as topology.conf has them; or NULL. */
static FcXml *items_of(const FcXml *topology, const char *kind, const char *list, const char *name_key)
{
    const FcXml *section = fc_xml_find(topology, kind);
    FcXml *items = section ? (FcXml *)fc_xml_find(section, list) : NULL;
    for (int32_t i = 0; items && i < FC_LEN(items->children); i++) {
        FcXml *item = items->children->pdata[i];
        fc_xml_set(item, "name", "%s", fc_xml_value(item, name_key));
        fc_xml_set(item, "switches", "%s", fc_xml_value(item, "children"));
    }
    return items;
}

static FcSource *read_topology(FcInventory *inventory, const FcXml *topology, GError **error)
{
    const FcXml *switches = items_of(topology, "tree", "switches", "switch");
    const FcXml *blocks = items_of(topology, "block", "blocks", "block");
    if (switches)
        return fc_slurm_add_tree(inventory, switches, error);
    if (!blocks) {
        fc_fail_at(
            error, topology->origin,
            "the default topology \"%s\" lacks switches and blocks; set cluster_default on a tree or block one",
            fc_xml_value(topology, "topology"));
        return NULL;
    }
    const FcXml *list = fc_xml_find(fc_xml_find(topology, "block"), "block_sizes");
    g_autoptr(GString) sizes = g_string_new(NULL);
    for (int32_t i = 0; list && i < FC_LEN(list->children); i++)
        g_string_append_printf(sizes, "%s%s", i ? "," : "", fc_xml_value(fc_xml_child(list, i), "value"));
    return fc_slurm_add_blocks(inventory, blocks, sizes->str, error);
}

static bool read_slurm_yaml(FcInventory *inventory, const FcText *text, GError **error)
{
    g_autoptr(FcXml) root = parse(text, error);
    if (!root)
        return false;
    const FcXml *list = root->children->len ? fc_xml_child(root, 0) : root;
    const FcXml *chosen = NULL;
    for (int32_t i = FC_LEN(list->children) - 1; i >= 0; i--)
        if (g_ascii_strcasecmp(fc_xml_value(fc_xml_child(list, i), "cluster_default"), "true") == 0 ||
            list->children->len == 1)
            chosen = fc_xml_child(list, i);
    if (!chosen)
        return fc_fail_at(error, list->origin, "no topology is the default; set cluster_default: true on one");
    FcSource *source = read_topology(inventory, chosen, error);
    if (!source)
        return false;
    fc_xml_set(source->facts, "topologies", "%d", FC_LEN(list->children));
    fc_xml_set(source->facts, "default", "%s", fc_xml_value(chosen, "topology"));
    for (int32_t i = 0; i < MIN(FC_LEN(list->children), MAX_KEYS); i++) {
        const FcXml *blocks = items_of(fc_xml_child(list, i), "block", "blocks", "block");
        g_autofree char *fact =
            g_strdup_printf("%.40s_blocks", fc_xml_value(fc_xml_child(list, i), "topology"));
        if (blocks)
            fc_xml_set(source->facts, fact, "%d", FC_LEN(blocks->children));
    }
    return true;
}

static bool is_topology_yaml(const char *text)
{
    if (!strcasestr(text, "topology:"))
        return false;
    bool names_topology = false;
    bool has_item = false;
    g_auto(GStrv) lines = g_strsplit_set(text, "\n", -1);
    for (char **line = lines; *line; line++) {
        names_topology |= fc_scan_finds("^\\s*(-\\s+)?topology:\\s", *line);
        has_item |= fc_scan_finds("^\\s*-(\\s|$)", *line);
    }
    return names_topology && has_item;
}

const FcInventoryReader fc_reader_slurm_yaml = {.claims = is_topology_yaml, .read = read_slurm_yaml};
