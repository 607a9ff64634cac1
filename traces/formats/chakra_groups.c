/* Where Chakra traces list the members of their process groups. */
#include <jansson.h>

#include "base/file.h"
#include "topologies/node.h"
#include "traces/formats/chakra_graph.h"

GHashTable *fc_chakra_groups_new(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
}

/* An empty list means the first `size` ranks, or all of them if that is not known. */
static bool add_group(GHashTable *groups, const char *name, const json_t *list, int64_t size, const char *file,
                      GError **error)
{
    g_autoptr(GArray) ranks = FC_ARRAY_OF(int32_t);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    const bool is_listed = json_array_size(list) > 0;
    for (int64_t i = 0; i < (is_listed ? (int64_t)json_array_size(list) : size); i++) {
        const json_t *item = json_array_get(list, (size_t)i);
        const int64_t rank = !is_listed ? i : json_is_integer(item) ? json_integer_value(item) : -1;
        if (rank < 0 || rank >= FC_MAX_GPUS || !g_hash_table_add(seen, GINT_TO_POINTER(rank)))
            return fc_fail_at(error, fc_origin(file, 0),
                              "member %" PRId64
                              " of group \"%.60s\" cannot be used; list distinct ranks from 0 to %d",
                              i + 1, name, FC_MAX_GPUS - 1);
        g_array_append_val(ranks, (int32_t){(int32_t)rank});
    }
    g_hash_table_insert(groups, (gpointer)fc_intern_string(name), g_steal_pointer(&ranks));
    return true;
}

bool fc_chakra_groups_from_inputs(FcBytes inputs, const char *file, GHashTable *groups, GError **error)
{
    const char *start = inputs.length ? memmem(inputs.bytes, inputs.length, "[{", 2) : NULL;
    json_auto_t *list =
        start ? json_loadb(start, inputs.length - (size_t)(start - inputs.bytes), JSON_DISABLE_EOF_CHECK, NULL)
              : NULL;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *group = json_array_get(list, i);
        const char *name = json_string_value(json_object_get(group, "pg_name"));
        const json_t *ranks = json_object_get(group, "ranks");
        if (name && json_is_array(ranks) && !g_hash_table_contains(groups, fc_intern_string(name)) &&
            !add_group(groups, name, ranks, json_integer_value(json_object_get(group, "group_size")), file,
                       error))
            return false;
    }
    return true;
}

static bool read_side_file(const char *path, GHashTable *groups, FcWarnings *warnings, GError **error)
{
    g_autoptr(FcInput) input = fc_input_open(path, NULL);
    FcBytes text;
    if (!input || !fc_input_take(input, FC_LONGEST_VALUE_BYTES, &text, NULL))
        return true;
    json_auto_t *root = json_loadb(text.bytes, text.length, 0, NULL);
    const char *name = NULL;
    json_t *list = NULL;
    json_object_foreach(root, name, list) if (!json_is_integer(json_array_get(list, 0))) return true;
    if (json_object_size(root) > 0)
        fc_warn_at(warnings, fc_origin(path, 0),
                   "this is taken to list the members of the traces' process groups");
    json_object_foreach(root, name, list)
    {
        if (g_hash_table_contains(groups, fc_intern_string(name)))
            return fc_fail_at(error, fc_origin(path, 0),
                              "another file here also lists group \"%.60s\"; keep one beside the traces", name);
        if (!add_group(groups, name, list, 0, path, error))
            return false;
    }
    return true;
}

bool fc_chakra_groups_read(const char *folder, GHashTable *groups, FcWarnings *warnings, GError **error)
{
    g_autoptr(GPtrArray) paths = fc_folder_entries(folder, NULL);
    for (int32_t i = 0; paths && i < FC_LEN(paths); i++)
        if (g_str_has_suffix(paths->pdata[i], ".json") &&
            g_file_test(paths->pdata[i], G_FILE_TEST_IS_REGULAR) &&
            !read_side_file(paths->pdata[i], groups, warnings, error))
            return false;
    return true;
}
