#include "traces/llm/config/source.h"

#include <math.h>

#include "base/file.h"
#include "base/json.h"
#include "base/names.h"
#include "models/profile.h"

enum {
    MAX_KEYS = 1024,
    MAX_BLOCKS = 4096,
};

/* Objects, or lists of an object for each layer, whose members are keys of their own. */
static const char *const nested_keys[] = {"linear_attn_config",
                                          "sparse_attention_config",
                                          "attention_other_setting",
                                          "block_configs",
                                          "block_configs.attention",
                                          "block_configs.ffn",
                                          NULL};

/* 32.0 is the whole number 32. */
static char *text_of(const json_t *value)
{
    const double real = json_real_value(value);
    if (json_is_real(value) && real == floor(real) && fabs(real) < 0x1p53)
        return g_strdup_printf("%.0f", real);
    return json_is_string(value) ? g_strdup(json_string_value(value))
                                 : json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT | JSON_REAL_PRECISION(15));
}

/* The parser keeps no positions, so a key is looked for in the text, from `from` on. */
typedef struct {
    const char *path;
    const char *text;
    const char *from;
} Place;

static Place place_of(Place outer, const char *key)
{
    g_autofree char *quoted = g_strdup_printf("\"%s\"", key);
    const char *found = strstr(outer.from, quoted);
    return (Place){outer.path, outer.text, found ? found : outer.from};
}

static FcOrigin origin_of(Place place)
{
    int32_t line = 1;
    for (const char *letter = place.text; letter < place.from; letter++)
        line += *letter == '\n';
    return fc_origin(place.path, line);
}

/* Turns a list of objects into an object of lists. Returns NULL for any other value, or one past the limits. */
static json_t *transposed(const json_t *list)
{
    const size_t count = json_array_size(list);
    json_auto_t *lists = json_object();
    for (size_t i = 0; i < count; i++) {
        json_t *object = json_array_get(list, i), *value = NULL;
        const char *key = NULL;
        if (!json_is_object(object) || count > MAX_BLOCKS ||
            json_object_size(object) + json_object_size(lists) > 64)
            return NULL;
        json_object_foreach(object, key, value)
        {
            if (!json_object_get(lists, key))
                json_object_set_new(lists, key, json_array());
            json_t *column = json_object_get(lists, key);
            while (json_array_size(column) < count)
                json_array_append_new(column, json_null());
            json_array_set(column, i, value);
        }
    }
    return count > 0 ? json_incref(lists) : NULL;
}

/* Null values are left out, but for the one that turns off a default. */
static void take_members(FcSettings *settings, json_t *object, const char *prefix, Place outer)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(object, key, value)
    {
        const Place place = place_of(outer, key);
        g_autofree char *name = g_strconcat(prefix, *prefix ? "." : "", key, NULL);
        json_auto_t *members = !g_strv_contains(nested_keys, name) ? NULL
                               : json_is_object(value)             ? json_incref(value)
                                                                   : transposed(value);
        if (members && json_object_size(members) <= MAX_KEYS) {
            take_members(settings, members, name, place);
        } else if (!json_is_null(value)) {
            g_autofree char *text = text_of(value);
            fc_settings_set(settings, name, text, origin_of(place));
        } else if (strcmp(name, "attention_chunk_size") == 0) {
            fc_settings_set(settings, name, "0", origin_of(place));
        }
    }
}

static bool take_object(FcLlmKeys *keys, json_t *object, Place place, GError **error)
{
    g_autoptr(FcSettings) settings = fc_settings_new();
    take_members(settings, object, "", place);
    return fc_llm_keys_add(keys, settings, error);
}

/* Python writes Infinity, which is no JSON. */
static char *without_infinities(const char *text)
{
    g_autoptr(GRegex) regex = g_regex_new("(?<=[\\s,:[])-?Infinity(?=\\s*[],}])", 0, 0, NULL);
    char *plain = g_regex_replace_literal(regex, text, -1, 0, "1e308", 0, NULL);
    return plain ? plain : g_strdup(text);
}

/* The keys of `text_config` come before the file's own. */
static bool read_file(FcLlmKeys *keys, const char *path, GError **error)
{
    g_autofree char *saved = fc_file_read_text(path, error);
    if (!saved)
        return false;
    g_autofree char *text = without_infinities(saved);
    json_auto_t *root = fc_json_parse(text, path, "give the model's config.json from Hugging Face", error);
    if (!root)
        return false;
    json_auto_t *nested = json_incref(json_object_get(root, "text_config"));
    if (!json_is_object(root) || json_object_size(root) + json_object_size(nested) > MAX_KEYS)
        return fc_fail_at(
            error, fc_origin(path, 1),
            "this is not an object of at most %d keys; give the model's config.json from Hugging Face",
            MAX_KEYS);
    json_object_del(root, "text_config");
    const Place start = {path, text, text};
    return take_object(keys, nested, place_of(start, "text_config"), error) &&
           take_object(keys, root, start, error);
}

/* Settings such as "llm.llama3-8b.hidden_size". A section's name has "_" for a model's ".". */
static FcSettings *read_catalogue(void)
{
    FcSettings *all = fc_settings_new();
    fc_profile_parse(fc_embedded_text("models/data", "llms", ".ini"), "models/data/llms.ini", all, NULL);
    return all;
}

GStrv fc_llm_names(void)
{
    g_autoptr(FcSettings) all = read_catalogue();
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_autofree char *last = NULL;
    for (int32_t i = 0; i < FC_LEN(all); i++) {
        g_auto(GStrv) words = g_strsplit(fc_settings_at(all, i)->name, ".", 3);
        if (g_strcmp0(last, g_strdelimit(words[1], "_", '.')) != 0)
            g_strv_builder_add(builder, words[1]);
        g_free(last);
        last = g_strdup(words[1]);
    }
    return g_strv_builder_end(builder);
}

/* A model takes the keys that it lacks from the one that it is `like`. */
static bool take_named(FcLlmKeys *keys, const FcSettings *all, const char *name, GError **error)
{
    g_autofree char *section = g_strdelimit(g_ascii_strdown(name, -1), ".", '_');
    g_autofree char *prefix = g_strdup_printf("llm.%s.", section);
    g_autoptr(FcSettings) own = fc_settings_new();
    for (int32_t i = 0; i < FC_LEN(all); i++) {
        const FcSetting *setting = fc_settings_at(all, i);
        if (g_str_has_prefix(setting->name, prefix))
            fc_settings_set(own, setting->name + strlen(prefix), setting->value, setting->origin);
    }
    g_autofree char *like = g_strdup(fc_settings_text(own, "like", NULL));
    fc_settings_remove(own, "like");
    return fc_llm_keys_add(keys, own, error) && (!like || take_named(keys, all, like, error));
}

static bool read_named(FcLlmKeys *keys, const FcSetting *model, GError **error)
{
    g_autoptr(FcSettings) all = read_catalogue();
    if (!take_named(keys, all, model->value, error))
        return false;
    if (FC_LEN(keys->in_order) > 0)
        return true;
    g_auto(GStrv) names = fc_llm_names();
    g_autofree char *advice = fc_names_advice((const char *const *)names, model->value);
    return fc_setting_fail(model, error, "is neither a config.json nor a known model; %s", advice);
}

FcLlmKeys *fc_llm_source_read(const FcSetting *model, GError **error)
{
    g_autofree char *inside = g_build_filename(model->value, "config.json", NULL);
    const char *path = *model->value && g_file_test(inside, G_FILE_TEST_EXISTS) ? inside : model->value;
    const bool is_file = g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_DIR);
    g_autoptr(FcLlmKeys) keys = fc_llm_keys_new(fc_origin(path, 0));
    const bool ok = is_file ? read_file(keys, path, error) : read_named(keys, model, error);
    return ok ? g_steal_pointer(&keys) : NULL;
}
