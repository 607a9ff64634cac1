#include "base/cache.h"

#include "base/lock.h"

typedef struct {
    const FcLoader *loader;
    pthread_mutex_t lock; /* held while it loads */
    bool is_loaded;
    gpointer value;
    FcWarnings *warnings;
    GError *failure;
} Entry;

typedef struct {
    pthread_mutex_t lock;
    GHashTable *by_key;
    GPtrArray *entries;
} Cache;

static void entry_free(gpointer data)
{
    Entry *entry = data;
    if (entry->value)
        entry->loader->release(entry->value);
    g_ptr_array_unref(entry->warnings);
    g_clear_error(&entry->failure);
    g_free(entry);
}

static void cache_clear(gpointer data)
{
    const Cache *cache = data;
    g_hash_table_unref(cache->by_key);
    /* A value may point into those that were loaded before it. */
    while (cache->entries->len > 0)
        entry_free(g_ptr_array_steal_index(cache->entries, cache->entries->len - 1));
    g_ptr_array_unref(cache->entries);
}

static Entry *entry_for(const FcLoader *loader, const char *key)
{
    Cache *cache = fc_context_state("fabricast-cache", sizeof(Cache), cache_clear);
    g_autofree char *full_key = g_strdup_printf("%p %s", (const void *)loader, key);
    FC_LOCK_BLOCK(&cache->lock);
    if (!cache->entries) {
        cache->by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        cache->entries = g_ptr_array_new();
    }
    Entry *entry = g_hash_table_lookup(cache->by_key, full_key);
    if (!entry || fc_context_is_process()) {
        entry = FC_COPY(Entry, &((Entry){loader, .warnings = fc_warnings_new()}), 1);
        g_ptr_array_add(cache->entries, entry);
        g_hash_table_insert(cache->by_key, g_steal_pointer(&full_key), entry);
    }
    return entry;
}

gconstpointer fc_cache_load(const FcLoader *loader, const char *key, const void *argument, FcWarnings *warnings,
                            GError **error)
{
    Entry *entry = entry_for(loader, key);
    pthread_mutex_lock(&entry->lock);
    if (!entry->is_loaded)
        entry->value = loader->load(argument, entry->warnings, &entry->failure);
    entry->is_loaded = true;
    pthread_mutex_unlock(&entry->lock);
    if (warnings)
        fc_warnings_append(warnings, entry->warnings);
    if (!entry->value)
        g_propagate_error(error, g_error_copy(entry->failure));
    return entry->value;
}
