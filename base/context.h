/* A context owns what lasts for one library call: its interned strings, the inputs that it has read, its
 * progress meters and its request to cancel. Calls that run side by side share nothing but constant data.
 *
 * A thread works in one context at a time, and fc_parallel_for passes it on to its workers. A thread that has
 * entered none is in the process's context, which is never cleared. */
#pragma once

#include <locale.h>
#include <stdatomic.h>

#include "base/core.h"
#include "base/lock.h"

typedef struct {
    atomic_bool is_cancelled;
    GQueue meters;        /* progress.c guards these */
    pthread_mutex_t lock; /* on the rest */
    GStringChunk *strings;
    GData *states;
} FcContext;

FcContext *fc_context_new(void);
/* Frees its strings and states. It stays cancelled if it was. */
void fc_context_clear(FcContext *context);
void fc_context_free(FcContext *context);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcContext, fc_context_free)

/* What a thread goes back to when it leaves a context. */
typedef struct {
    FcContext *context;
    locale_t locale;
} FcContextScope;

/* NULL enters the process's context. Within any context, numbers are read and printed as in the C locale. */
FcContextScope fc_context_enter(FcContext *context);
void fc_context_leave(FcContextScope *scope);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FcContextScope, fc_context_leave)

FcContext *fc_context_current(void);
bool fc_context_is_process(void);

/* A copy that lasts as long as the current context. Within a context, equal texts give the same pointer. NULL
 * gives NULL. */
const char *fc_intern_string(const char *text);

/* A module's own state in the current context, zeroed on first use. `name` must be a literal. `clear` releases
 * what the state points to. */
gpointer fc_context_state(const char *name, size_t bytes, GDestroyNotify clear);
