#include "traces/llm/config/keys.h"

#include "base/units.h"
#include "traces/llm/config/vocabulary.h"

enum {
    MAX_NAMED_KEYS = 12
};

typedef struct {
    FcSetting given;
    GStrv entries;
    int32_t entry_count;
    bool is_uniform;
    bool was_read;
} Key;

static void free_key(gpointer data)
{
    Key *key = data;
    g_free(key->given.name);
    g_free(key->given.value);
    g_strfreev(key->entries);
    g_free(key);
}

FcLlmKeys *fc_llm_keys_new(FcOrigin origin)
{
    FcLlmKeys *keys = FC_NEW(FcLlmKeys, 1);
    *keys = (FcLlmKeys){g_ptr_array_new_with_free_func(free_key),
                        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL), origin, .layer = -1};
    return keys;
}

void fc_llm_keys_free(FcLlmKeys *keys)
{
    g_hash_table_unref(keys->by_name);
    g_ptr_array_unref(keys->in_order);
    g_clear_error(&keys->error);
    g_free(keys);
}

bool fc_llm_keys_add(FcLlmKeys *keys, const FcSettings *settings, GError **error)
{
    g_autoptr(GHashTable) added = g_hash_table_new(g_str_hash, g_str_equal);
    for (int32_t i = 0; i < FC_LEN(settings); i++) {
        const FcSetting *setting = fc_settings_at(settings, i);
        const char *name = fc_llm_usual_name(setting->name);
        const FcSetting *twin = g_hash_table_lookup(added, name);
        if (twin && strcmp(twin->value, setting->value) != 0)
            return fc_fail_at(error, setting->origin,
                              "%.60s is %.20s, and line %d gives %.20s under another name; keep one",
                              setting->name, setting->value, twin->origin.line, twin->value);
        g_hash_table_insert(added, (gpointer)name, (gpointer)setting);
        if (g_hash_table_contains(keys->by_name, name))
            continue;
        Key *key = FC_NEW(Key, 1);
        key->given = (FcSetting){g_strdup(setting->name), g_strdup(setting->value), setting->origin};
        g_ptr_array_add(keys->in_order, key);
        g_hash_table_insert(keys->by_name, g_strdup(name), key);
    }
    return true;
}

const FcSetting *fc_llm_keys_find(const FcLlmKeys *keys, const char *name)
{
    const Key *key = g_hash_table_lookup(keys->by_name, name);
    return key ? &key->given : NULL;
}

static Key *read_key(FcLlmKeys *keys, const char *name)
{
    Key *key = g_hash_table_lookup(keys->by_name, name);
    if (key)
        key->was_read = true;
    return key;
}

void fc_llm_keys_pass(FcLlmKeys *keys, const char *const *names)
{
    for (; *names; names++)
        read_key(keys, *names);
}

static GError **first_error(FcLlmKeys *keys)
{
    return keys->error ? NULL : &keys->error;
}

void fc_llm_keys_refuse(FcLlmKeys *keys, const char *name, const char *complaint)
{
    const FcSetting *given = fc_llm_keys_find(keys, name);
    if (given)
        fc_setting_fail(given, first_error(keys), "%s", complaint);
    else
        fc_set_error(first_error(keys), FC_ERROR_INPUT, keys->origin, "the model has no \"%s\"; add it", name);
}

/* 32.0 is the whole number 32. */
static void split_entries(Key *key)
{
    if (key->entries)
        return;
    g_autofree char *bare = g_strdelimit(g_strdup(key->given.value), "[]\"", ' ');
    key->entries = g_strsplit(g_strstrip(bare), ",", -1);
    key->is_uniform = true;
    for (char **entry = key->entries; *entry; entry++, key->entry_count++) {
        if (g_str_has_suffix(g_strstrip(*entry), ".0"))
            (*entry)[strlen(*entry) - 2] = '\0';
        key->is_uniform &= strcmp(*entry, key->entries[0]) == 0;
    }
}

const char *const *fc_llm_entries(FcLlmKeys *keys, const char *name)
{
    Key *key = read_key(keys, name);
    if (key)
        split_entries(key);
    return key ? (const char *const *)key->entries : NULL;
}

/* A list of one value holds for any number of layers. A prediction layer past a list's end is like the last. */
static const char *entry_of_layer(FcLlmKeys *keys, Key *key)
{
    split_entries(key);
    const int32_t count = key->entry_count;
    if (key->is_uniform)
        return key->entries[0];
    if (keys->layer < 0)
        fc_setting_fail(&key->given, first_error(keys), "cannot differ between layers; give one value");
    else if (count < keys->layers || count > keys->layers + keys->prediction_layers)
        fc_set_error(first_error(keys), FC_ERROR_INPUT, key->given.origin,
                     "%s lists %d layers, and the model has %d; give an entry for each", key->given.name, count,
                     keys->layers);
    return key->entries[CLAMP(keys->layer, 0, count - 1)];
}

const char *fc_llm_text(FcLlmKeys *keys, const char *name)
{
    Key *key = read_key(keys, name);
    if (!key || *key->given.value != '[')
        return key ? key->given.value : NULL;
    const char *entry = entry_of_layer(keys, key);
    return g_strcmp0(entry, "null") == 0 ? NULL : entry;
}

/* The current layer's value as the only setting, under the name `written`; or no setting. */
static FcSettings *setting_of_layer(FcLlmKeys *keys, const char *name, const char **written)
{
    FcSettings *one = fc_settings_new();
    const char *text = fc_llm_text(keys, name);
    const FcSetting *given = fc_llm_keys_find(keys, name);
    *written = given ? given->name : name;
    if (given && text)
        fc_settings_set(one, given->name, text, given->origin);
    return one;
}

static int32_t integer_within(FcLlmKeys *keys, const char *name, int32_t value, int32_t min, int32_t max)
{
    g_autoptr(FcSettings) one = setting_of_layer(keys, name, &name);
    fc_settings_integer(one, name, min, max, &value, first_error(keys));
    return value;
}

int32_t fc_llm_integer(FcLlmKeys *keys, const char *name, int32_t fallback, int32_t max)
{
    const bool is_off = g_strcmp0(fc_llm_text(keys, name), "false") == 0;
    return is_off ? 0 : integer_within(keys, name, fallback, 0, max);
}

int32_t fc_llm_need(FcLlmKeys *keys, const char *name, int32_t fallback, int32_t max)
{
    const int32_t value = integer_within(keys, name, fallback, 1, max);
    if (value == 0)
        fc_llm_keys_refuse(keys, name, "has no value for a layer that needs one; give a whole number");
    return MAX(value, 1);
}

double fc_llm_real(FcLlmKeys *keys, const char *name, double max)
{
    double value = 0;
    g_autoptr(FcSettings) one = setting_of_layer(keys, name, &name);
    fc_settings_real(one, name, 0, max, &value, first_error(keys));
    return value;
}

bool fc_llm_flag(FcLlmKeys *keys, const char *name, bool fallback)
{
    g_autoptr(FcSettings) one = setting_of_layer(keys, name, &name);
    fc_settings_flag(one, name, &fallback, first_error(keys));
    return fallback;
}

bool fc_llm_lists(FcLlmKeys *keys, const char *name, int32_t number, bool fallback)
{
    const char *const *entry = fc_llm_entries(keys, name);
    if (!entry)
        return fallback;
    for (int32_t count = 0; *entry; entry++, count++) {
        int64_t listed = 0;
        if (!fc_parse_integer(*entry, &listed) || listed < 0 || count > FC_LLM_MAX_PARTS / 8) {
            fc_llm_keys_refuse(keys, name, "cannot be used; list the numbers of layers, each once");
            break;
        }
        if (listed == number)
            return true;
    }
    return false;
}

bool fc_llm_keys_finish(FcLlmKeys *keys, FcWarnings *warnings, GError **error)
{
    if (keys->error) {
        g_propagate_error(error, g_steal_pointer(&keys->error));
        return false;
    }
    g_autoptr(GString) names = g_string_new(NULL);
    FcOrigin first = {0};
    int32_t count = 0;
    for (int32_t i = 0; i < FC_LEN(keys->in_order); i++) {
        const Key *key = keys->in_order->pdata[i];
        const char *part = fc_llm_part_left_out(&key->given);
        if (part)
            fc_warn_at(warnings, key->given.origin, "%s: the %s model is left out of the step", key->given.name,
                       part);
        if (key->was_read || fc_llm_shapes_nothing(&key->given) || ++count > MAX_NAMED_KEYS)
            continue;
        first = count == 1 ? key->given.origin : first;
        g_string_append_printf(names, "%s%.60s", count > 1 ? ", " : "", key->given.name);
    }
    if (count > MAX_NAMED_KEYS)
        g_string_append_printf(names, " and %d more", count - MAX_NAMED_KEYS);
    return count == 0 || fc_fail_at(error, first,
                                    "the model has structure that is not modelled: %s; replay a trace of it, "
                                    "or remove the keys that shape none of its layers",
                                    names->str);
}
