/* Loads each input once in a context, however many designs, seeds and threads ask for it. A pipe can be read
 * only once, and a large trace takes seconds. */
#pragma once

#include "base/error.h"

typedef struct {
    /* Returns NULL with an error on failure. It may load other keys. */
    gpointer (*load)(const void *argument, FcWarnings *warnings, GError **error);
    GDestroyNotify release;
} FcLoader;

/* The value that `loader` gives for `key`, which the context owns; or NULL. Every caller gets the warnings and
 * the error of the one load. `warnings` may be NULL. The process's context outlives changes to files, so it
 * loads anew each time. */
gconstpointer fc_cache_load(const FcLoader *loader, const char *key, const void *argument, FcWarnings *warnings,
                            GError **error);
