#include "traces/formats/chakra_graph.h"

#include "base/intern.h"
#include "base/names.h"
#include "topologies/node.h"
#include "traces/formats/formats.h"
#include "traces/formats/protobuf.h"

/* Field numbers in Chakra's schema. */
enum {
    METADATA_VERSION = 1,
    METADATA_ATTRIBUTE = 2,

    NODE_ID = 1,
    NODE_NAME = 2,
    NODE_TYPE = 3,
    NODE_CONTROL_DEPS = 4,
    NODE_DATA_DEPS = 5,
    NODE_DURATION_US = 7,
    NODE_INPUTS = 8,
    NODE_ATTRIBUTE = 10,

    ATTRIBUTE_NAME = 1,
    ATTRIBUTE_INT32 = 7,
    ATTRIBUTE_SINT32 = 15,
    ATTRIBUTE_SINT64 = 17,
    ATTRIBUTE_SFIXED32 = 23,
    ATTRIBUTE_BOOL = 27,
    ATTRIBUTE_BOOL_LIST = 28,
    ATTRIBUTE_STRING = 29,
};

enum {
    LONGEST_NAME_BYTES = 120,
    MAX_NAMED_IN_CYCLE = 8,
};

typedef struct {
    uint64_t id;
    int32_t node;
    bool is_control;
} Dependency;

static bool is_node(FcBytes record)
{
    FcProto message = {.rest = record};
    FcProtoField field;
    bool has_type = false;
    while (fc_proto_next(&message, &field))
        has_type |= field.number == NODE_TYPE && !field.is_block && field.value <= FC_CHAKRA_COLLECTIVE;
    return has_type && !message.is_damaged;
}

bool fc_chakra_recognises(FcBytes head)
{
    FcProto file = {.rest = head};
    uint64_t length = 0;
    /* Metadata with nothing in it is a record of no bytes. */
    if (!fc_proto_varint(&file, &length) || (length == 0 && !fc_proto_varint(&file, &length)) || length == 0)
        return false;
    /* Metadata can hold a whole input file, and so be longer than the head. */
    if (length > file.rest.length)
        return length > 60 * FC_KIB && (*file.rest.bytes == (METADATA_VERSION << 3 | 2) ||
                                        *file.rest.bytes == (METADATA_ATTRIBUTE << 3 | 2));
    FcProto message = {.rest = {file.rest.bytes, length}};
    if (is_node(message.rest))
        return true;
    for (FcProtoField field; fc_proto_next(&message, &field);)
        if (!field.is_block || field.number > METADATA_ATTRIBUTE)
            return false;
    return !message.is_damaged;
}

static const char *intern_text(FcBytes text)
{
    g_autofree char *valid =
        g_utf8_make_valid(text.length ? text.bytes : "", (gssize)MIN(text.length, LONGEST_NAME_BYTES));
    return fc_intern_string(valid);
}

/* Writers disagree on the width and sign of every attribute, so each kind of integer is taken. */
static int64_t integer_of(const FcProtoField *field)
{
    if (field->is_block || field->number < ATTRIBUTE_INT32 || field->number > ATTRIBUTE_BOOL)
        return -1;
    if (field->number == ATTRIBUTE_SINT32 || field->number == ATTRIBUTE_SINT64)
        return field->value & 1 ? -1 : (int64_t)(field->value >> 1);
    return field->number == ATTRIBUTE_SFIXED32 ? (int32_t)field->value : (int64_t)field->value;
}

static bool holds_false(FcBytes list)
{
    FcProto message = {.rest = list};
    for (FcProtoField field; fc_proto_next(&message, &field);)
        if (field.is_block ? memchr(field.block.bytes, 0, field.block.length) != NULL : field.value == 0)
            return true;
    return false;
}

static bool read_attribute(FcBytes bytes, FcChakraNode *node)
{
    static const char *const value_names[] = {"comm_type", "comm_size", "comm_src", "comm_dst", "comm_tag",
                                              "is_cpu_op", "stream",    "tid",      "num_ops",  NULL};
    FcProto message = {.rest = bytes};
    char name[16] = "";
    FcProtoField value = {0};
    for (FcProtoField field; fc_proto_next(&message, &field);) {
        if (field.number == ATTRIBUTE_NAME && field.is_block && field.block.length < sizeof name)
            memcpy(name, field.block.bytes, field.block.length);
        else if (field.number > 2)
            value = field;
    }
    const int32_t index = fc_names_find(value_names, name);
    if (index >= 0)
        node->values[index] = integer_of(&value);
    else if (strcmp(name, "involved_dim") == 0 && value.number == ATTRIBUTE_BOOL_LIST)
        node->skips_a_dimension = holds_false(value.block);
    else if (strcmp(name, "pg_name") == 0 && value.number == ATTRIBUTE_STRING && value.block.length > 0)
        node->group = intern_text(value.block);
    else if (strcmp(name, "pg_name") == 0 && integer_of(&value) >= 0) {
        g_snprintf(name, sizeof name, "%" PRId64, integer_of(&value));
        node->group = fc_intern_string(name);
    }
    return !message.is_damaged;
}

static bool read_dependencies(const FcProtoField *field, int32_t node, GArray *dependencies)
{
    Dependency dependency = {field->value, node, field->number == NODE_CONTROL_DEPS};
    if (!field->is_block)
        g_array_append_val(dependencies, dependency);
    FcProto packed = {.rest = field->block};
    while (fc_proto_varint(&packed, &dependency.id))
        g_array_append_val(dependencies, dependency);
    return !packed.is_damaged;
}

static bool read_node(FcBytes record, FcChakraGraph *graph, GArray *dependencies, GHashTable *groups,
                      GError **error)
{
    FcChakraNode node = {.name = ""};
    for (int32_t i = 0; i < FC_CHAKRA_VALUE_COUNT; i++)
        node.values[i] = -1;
    FcProto message = {.rest = record};
    FcBytes inputs = {0};
    uint64_t type = 0;
    bool is_whole = true;
    for (FcProtoField field; is_whole && fc_proto_next(&message, &field);) {
        if (field.number == NODE_ID)
            node.id = field.value;
        else if (field.number == NODE_NAME)
            node.name = intern_text(field.block);
        else if (field.number == NODE_TYPE)
            type = field.value;
        else if (field.number == NODE_CONTROL_DEPS || field.number == NODE_DATA_DEPS)
            is_whole = read_dependencies(&field, FC_LEN(graph->nodes), dependencies);
        else if (field.number == NODE_DURATION_US)
            node.duration_s = (double)field.value * FC_US;
        else if (field.number == NODE_INPUTS)
            inputs = field.block;
        else if (field.number == NODE_ATTRIBUTE)
            is_whole = read_attribute(field.block, &node);
    }
    const FcOrigin origin = {graph->file, 0};
    if (!is_whole || message.is_damaged)
        return fc_fail_at(error, origin, "the record after %d nodes is damaged; copy or convert the file again",
                          FC_LEN(graph->nodes));
    if (type < FC_CHAKRA_METADATA || type > FC_CHAKRA_COLLECTIVE)
        return fc_fail_at(error, origin,
                          "node %" PRIu64 " (%s) has type %" PRIu64
                          ", not 1 to 7; convert the trace with a current Chakra",
                          node.id, node.name, type);
    if (node.duration_s > FC_LONGEST_OP_S || node.values[FC_CHAKRA_BYTES] > FC_TIB)
        return fc_fail_at(error, origin,
                          "node %" PRIu64
                          " (%s) is past the limit of 1 TiB or 1e6 s; check what wrote the file",
                          node.id, node.name);
    node.type = (FcChakraType)type;
    graph->has_host_nodes |= fc_chakra_is_on_host(&node);
    g_array_append_val(graph->nodes, node);
    return (type != FC_CHAKRA_METADATA && !strstr(node.name, "process_group:init")) ||
           fc_chakra_groups_from_inputs(inputs, graph->file, groups, error);
}

static bool link_nodes(FcChakraGraph *graph, const GArray *dependencies, FcWarnings *warnings, GError **error)
{
    const FcOrigin origin = {graph->file, 0};
    FcChakraNode *nodes = FC_ITEMS(graph->nodes, FcChakraNode);
    g_autoptr(FcIntern) ids = fc_intern_new(sizeof(uint64_t));
    for (int32_t i = 0; i < FC_LEN(graph->nodes); i++)
        if (fc_intern(ids, &nodes[i].id) != i)
            return fc_fail_at(error, origin, "two nodes have id %" PRIu64 "; keep one rank's trace a file",
                              nodes[i].id);
    int64_t dangling = 0;
    for (int32_t i = 0; i < FC_LEN(dependencies); i++) {
        const Dependency *dependency = &FC_ITEMS(dependencies, Dependency)[i];
        /* In a trace converted from PyTorch it names the caller, and not something that ended before. */
        if (dependency->is_control && graph->has_host_nodes)
            continue;
        const int32_t need = fc_intern_find(ids, &dependency->id);
        FcChakraNode *node = &nodes[dependency->node];
        if (need < 0) {
            dangling++;
            continue;
        }
        if (node->need_count++ == 0)
            node->first_need = FC_LEN(graph->needs);
        g_array_append_val(graph->needs, need);
    }
    if (dangling > 0)
        fc_warn_at(warnings, origin,
                   "%" PRId64 " dependencies name nodes that are not in the file, and are left out", dangling);
    return true;
}

/* Each node of `path` waits for the next, and the last for `start`, which is among them. */
static bool fail_in_cycle(const FcChakraGraph *graph, const int32_t *path, int32_t length, int32_t start,
                          GError **error)
{
    int32_t first = 0;
    while (first < length && path[first] != start)
        first++;
    g_autoptr(GString) names = g_string_new(NULL);
    for (int32_t i = first; i < MIN(length, first + MAX_NAMED_IN_CYCLE); i++)
        g_string_append_printf(names, "%" PRIu64 " (%s) -> ", fc_chakra_node(graph, path[i])->id,
                               fc_chakra_node(graph, path[i])->name);
    return fc_fail_at(error, fc_origin(graph->file, 0),
                      "%d nodes wait for each other in a cycle: %s%s%" PRIu64
                      "; remove one of these dependencies",
                      length - first, names->str, length - first > MAX_NAMED_IN_CYCLE ? "... -> " : "",
                      fc_chakra_node(graph, start)->id);
}

/* Depth first, on a stack of its own, since a chain can be millions of nodes long. */
static bool order_nodes(FcChakraGraph *graph, GError **error)
{
    enum {
        UNSEEN,
        ON_PATH,
        PLACED
    };
    const int32_t count = FC_LEN(graph->nodes);
    g_autofree uint8_t *state = FC_NEW(uint8_t, count);
    g_autofree int32_t *needs_seen = FC_NEW(int32_t, count);
    g_autofree int32_t *path = FC_NEW(int32_t, count);
    for (int32_t root = 0; root < count; root++) {
        path[0] = root;
        for (int32_t length = state[root] == UNSEEN; length > 0;) {
            const int32_t top = path[length - 1];
            const FcChakraNode *node = fc_chakra_node(graph, top);
            state[top] = ON_PATH;
            if (needs_seen[top] == node->need_count) {
                state[top] = PLACED;
                g_array_append_val(graph->order, top);
                length--;
                continue;
            }
            const int32_t need = FC_ITEMS(graph->needs, int32_t)[node->first_need + needs_seen[top]++];
            if (state[need] == ON_PATH)
                return fail_in_cycle(graph, path, length, need, error);
            if (state[need] == UNSEEN)
                path[length++] = need;
        }
    }
    return true;
}

/* The last number in the name, as in "llama3.12.et.gz"; -1 unless it stands apart from what is before it. */
static int32_t rank_in_name(const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    g_autoptr(GRegex) pattern = g_regex_new("(?:^|[._-]|rank)(\\d{1,7})\\D*$", G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_autofree char *digits = g_regex_match(pattern, name, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
    int64_t rank = 0;
    return digits && fc_parse_integer(digits, &rank) && rank < FC_MAX_GPUS ? (int32_t)rank : -1;
}

FcChakraGraph *fc_chakra_graph_read(FcInput *input, GHashTable *groups, FcWarnings *warnings, GError **error)
{
    const char *path = fc_input_origin(input).file;
    g_autoptr(FcChakraGraph) graph = g_new(FcChakraGraph, 1);
    *graph = (FcChakraGraph){
        path, rank_in_name(path), false, FC_ARRAY_OF(FcChakraNode), FC_ARRAY_OF(int32_t), FC_ARRAY_OF(int32_t)};
    g_autoptr(GArray) dependencies = FC_ARRAY_OF(Dependency);
    for (bool is_first = true;; is_first = false) {
        FcBytes record;
        if (!fc_proto_record(input, &record, error))
            return NULL;
        if (!record.bytes)
            break;
        if ((!is_first || is_node(record)) && !read_node(record, graph, dependencies, groups, error))
            return NULL;
    }
    return link_nodes(graph, dependencies, warnings, error) && order_nodes(graph, error)
               ? g_steal_pointer(&graph)
               : NULL;
}

void fc_chakra_graph_free(FcChakraGraph *graph)
{
    g_array_unref(graph->nodes);
    g_array_unref(graph->needs);
    g_array_unref(graph->order);
    g_free(graph);
}
