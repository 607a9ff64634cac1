#include "base/context.h"

static FcContext process_context;
static _Thread_local FcContext *current;

typedef struct {
    gpointer data;
    GDestroyNotify clear;
} State;

FcContext *fc_context_new(void)
{
    FcContext *context = g_new0(FcContext, 1);
    return context;
}

void fc_context_clear(FcContext *context)
{
    g_datalist_clear(&context->states);
    g_clear_pointer(&context->strings, g_string_chunk_free);
}

void fc_context_free(FcContext *context)
{
    if (!context)
        return;
    fc_context_clear(context);
    g_free(context);
}

static gpointer make_c_locale(G_GNUC_UNUSED gpointer data)
{
    /* GLib sets up its number parsing on first use. A thread that waited for that would find errno set, and its
     * number refused. */
    (void)g_ascii_strtoll("0", NULL, 10);
    return newlocale(LC_ALL_MASK, "C", NULL);
}

FcContextScope fc_context_enter(FcContext *context)
{
    static GOnce c_locale = G_ONCE_INIT;
    const FcContextScope scope = {current, uselocale(g_once(&c_locale, make_c_locale, NULL))};
    current = context;
    return scope;
}

void fc_context_leave(FcContextScope *scope)
{
    current = scope->context;
    uselocale(scope->locale);
}

FcContext *fc_context_current(void)
{
    return current ? current : &process_context;
}

bool fc_context_is_process(void)
{
    return fc_context_current() == &process_context;
}

const char *fc_intern_string(const char *text)
{
    if (!text)
        return NULL;
    FcContext *context = fc_context_current();
    FC_LOCK_BLOCK(&context->lock);
    context->strings = context->strings ? context->strings : g_string_chunk_new(4096);
    return g_string_chunk_insert_const(context->strings, text);
}

static void state_free(gpointer data)
{
    State *state = data;
    state->clear(state->data);
    g_free(state->data);
    g_free(state);
}

gpointer fc_context_state(const char *name, size_t bytes, GDestroyNotify clear)
{
    FcContext *context = fc_context_current();
    const GQuark key = g_quark_from_static_string(name);
    FC_LOCK_BLOCK(&context->lock);
    State *state = g_datalist_id_get_data(&context->states, key);
    if (!state) {
        state = FC_COPY(State, &((State){g_malloc0(bytes), clear}), 1);
        g_datalist_id_set_data_full(&context->states, key, state, state_free);
    }
    return state->data;
}
