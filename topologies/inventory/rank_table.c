/* HCCL rank tables: the legacy form, 1.0, 1.2 with super pods, and 2.0. None gives a rate. */
#include "base/json.h"
#include "base/scan.h"
#include "topologies/inventory/readers.h"

typedef struct {
    const char *id;
    int32_t devices;
    int64_t first_rank;
    int32_t pod;
} Server;

/* Tables that were copied from manuals keep their comments, which JSON does not allow. */
static void blank_comments(char *text)
{
    for (bool is_quoted = false; *text; text++) {
        if (is_quoted && *text == '\\' && text[1])
            text++;
        else if (*text == '"')
            is_quoted = !is_quoted;
        else if (!is_quoted && text[0] == '/' && text[1] == '/')
            memset(text, ' ', strcspn(text, "\n"));
    }
}

/* Numbers are strings before version 2.0. */
static int64_t number_at(const json_t *object, const char *key, int64_t fallback)
{
    const json_t *value = json_object_get(object, key);
    return json_is_integer(value)          ? json_integer_value(value)
           : *fc_json_text_at(object, key) ? fc_scanned_count(fc_json_text_at(object, key))
                                           : fallback;
}

static void add_servers(GArray *servers, const json_t *list, const char *devices_key)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *devices = json_object_get(json_array_get(list, i), devices_key);
        Server server = {fc_json_text_at(json_array_get(list, i), "server_id"),
                         (int32_t)json_array_size(devices), INT64_MAX, FC_NONE};
        for (size_t j = 0; j < json_array_size(devices); j++)
            server.first_rank = MIN(server.first_rank, number_at(json_array_get(devices, j), "rank_id", 0));
        g_array_append_val(servers, server);
    }
}

/* In 2.0 a server is the ranks that share the lowest layer's instance, up to eight at a time. */
static void add_ranks(GArray *servers, const json_t *list)
{
    enum {
        MAX_IN_SERVER = 8
    };
    g_autoptr(GHashTable) open = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *rank = json_array_get(list, i);
        const char *instance =
            fc_json_text_at(json_array_get(json_object_get(rank, "level_list"), 0), "net_instance_id");
        int32_t index = GPOINTER_TO_INT(g_hash_table_lookup(open, instance)) - 1;
        if (index < 0 || FC_ITEMS(servers, Server)[index].devices == MAX_IN_SERVER) {
            const int32_t pod =
                index < 0 ? (int32_t)g_hash_table_size(open) : FC_ITEMS(servers, Server)[index].pod;
            g_array_append_vals(servers, &(Server){instance, 0, number_at(rank, "rank_id", 0), pod}, 1);
            g_hash_table_insert(open, (gpointer)instance, GUINT_TO_POINTER(servers->len));
            index = FC_LEN(servers) - 1;
        }
        FC_ITEMS(servers, Server)[index].devices++;
    }
}

static bool join_pods(GArray *servers, const json_t *pods, FcOrigin origin, GError **error)
{
    g_autoptr(GHashTable) by_id = g_hash_table_new(g_str_hash, g_str_equal);
    for (int32_t i = 0; i < FC_LEN(servers); i++)
        g_hash_table_insert(by_id, (gpointer)FC_ITEMS(servers, Server)[i].id, &FC_ITEMS(servers, Server)[i]);
    if (json_array_size(pods) > 0 && g_hash_table_size(by_id) < servers->len)
        return fc_fail_at(
            error, origin,
            "servers share a server_id, so super_pod_list cannot tell them apart; give each its own");
    for (size_t pod = 0; pod < json_array_size(pods); pod++) {
        const json_t *members = json_object_get(json_array_get(pods, pod), "server_list");
        for (size_t i = 0; i < json_array_size(members); i++) {
            const char *id = fc_json_text_at(json_array_get(members, i), "server_id");
            Server *server = g_hash_table_lookup(by_id, id);
            if (!server || server->pod != FC_NONE)
                return fc_fail_at(error, origin,
                                  "super pod %zu names the server \"%.60s\", which %s; mend the table", pod, id,
                                  server ? "is in another too" : "server_list lacks");
            server->pod = (int32_t)pod;
        }
    }
    return true;
}

static gint by_rank(gconstpointer one, gconstpointer other)
{
    return (((const Server *)one)->first_rank > ((const Server *)other)->first_rank) -
           (((const Server *)one)->first_rank < ((const Server *)other)->first_rank);
}

static bool describe(FcSource *source, const json_t *root, GArray *servers, FcWarnings *warnings,
                     GError **error)
{
    g_autoptr(GHashTable) ids = g_hash_table_new(g_str_hash, g_str_equal);
    int64_t ranks = 0;
    g_array_sort(servers, by_rank);
    for (const Server *server = FC_ITEMS(servers, Server); server < FC_ITEMS(servers, Server) + servers->len;
         server++) {
        g_hash_table_add(ids, (gpointer)server->id);
        ranks += server->devices;
        if (server->devices == 0 || server->devices > FC_MAX_NODE_GPUS)
            return fc_fail_at(error, source->origin,
                              "the server \"%.60s\" lists %d devices; give it from 1 to 64", server->id,
                              server->devices);
    }
    const int64_t stated = number_at(root, "rank_count", number_at(root, "server_count", -1));
    if (stated >= 0 && stated != (json_object_get(root, "rank_count") ? ranks : FC_LEN(servers)))
        return fc_fail_at(error, source->origin,
                          "the table counts %" PRId64 " and lists %d servers with %" PRId64
                          " ranks; copy it again, whole",
                          stated, FC_LEN(servers), ranks);
    const bool are_distinct = g_hash_table_size(ids) == servers->len;
    if (!are_distinct && !json_object_get(root, "rank_list"))
        fc_warn_of_assumption(
            warnings, source->origin,
            "servers share a server_id; assumed each entry to be a server of its own, named by its place");
    for (int32_t i = 0; i < FC_LEN(servers); i++) {
        const Server *server = &FC_ITEMS(servers, Server)[i];
        g_autofree char *name = are_distinct ? g_strdup(server->id) : g_strdup_printf("server%d", i);
        fc_source_add_host(source, name, server->pod, server->devices);
        source->likely_node = server->pod != FC_NONE ? "ascend-910c" : source->likely_node;
    }
    if (*fc_json_text_at(root, "version"))
        fc_xml_set(source->facts, "version", "%s", fc_json_text_at(root, "version"));
    fc_xml_set(source->facts, "servers", "%d", FC_LEN(servers));
    fc_xml_set(source->facts, "distinct_server_ids", "%u", g_hash_table_size(ids));
    fc_xml_set(source->facts, "ranks", "%" PRId64, ranks);
    fc_xml_set(source->facts, "super_pods", "%zu", json_array_size(json_object_get(root, "super_pod_list")));
    return true;
}

static bool read_rank_table(FcInventory *inventory, const FcText *text, GError **error)
{
    const FcOrigin origin = fc_origin(text->file, 0);
    g_autofree char *plain = g_strdup(text->whole);
    blank_comments(plain);
    json_auto_t *root = fc_json_parse(plain, text->file, "mend the JSON there, or copy the file again", error);
    if (!root)
        return false;
    if (json_object_get(root, "edge_list"))
        return fc_fail_at(error, origin,
                          "this is the companion of a rank table, with %zu peers and %zu edges, and it lacks "
                          "the ranks; give the file that has rank_list",
                          json_array_size(json_object_get(root, "peer_list")),
                          json_array_size(json_object_get(root, "edge_list")));
    if (*fc_json_text_at(root, "status") &&
        g_ascii_strcasecmp(fc_json_text_at(root, "status"), "completed") != 0)
        return fc_fail_at(error, origin,
                          "the table's status is \"%.40s\"; take it again when it is \"completed\"",
                          fc_json_text_at(root, "status"));
    g_autoptr(GArray) servers = FC_ARRAY_OF(Server);
    add_servers(servers, json_object_get(root, "server_list"), "device");
    add_ranks(servers, json_object_get(root, "rank_list"));
    for (size_t i = 0; i < json_array_size(json_object_get(root, "group_list")); i++)
        add_servers(servers,
                    json_object_get(json_array_get(json_object_get(root, "group_list"), i), "instance_list"),
                    "devices");
    if (servers->len == 0)
        return true;
    FcSource *source = fc_inventory_add(inventory, FC_SOURCE_BLOCKS, "hccl rank table", origin);
    source->likely_node = "ascend-910b";
    return join_pods(servers, json_object_get(root, "super_pod_list"), origin, error) &&
           describe(source, root, servers, inventory->warnings, error);
}

static bool is_json(const char *text)
{
    return strchr("{/", *fc_after_blanks(text)) && strchr(text, '{');
}

const FcInventoryReader fc_reader_rank_table = {.claims = is_json, .read = read_rank_table};
