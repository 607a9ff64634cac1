#include "base/error.h"

/* A damaged file could raise one warning a line; nobody reads past this many. */
enum {
    MOST_WARNINGS = 100
};

GQuark fc_error_quark(void)
{
    return g_quark_from_static_string("fabricast-error");
}

FcOrigin fc_origin(const char *file, int32_t line)
{
    return (FcOrigin){g_intern_string(file), line};
}

/* Messages quote users' text, so they are made valid UTF-8 and stripped of terminal controls. */
G_GNUC_PRINTF(2, 0) static char *compose(FcOrigin origin, const char *format, va_list arguments)
{
    g_autoptr(GString) text = g_string_new(NULL);
    if (origin.file && origin.line > 0)
        g_string_printf(text, "%s:%d: ", origin.file, origin.line);
    else if (origin.file)
        g_string_printf(text, "%s: ", origin.file);
    g_string_append_vprintf(text, format, arguments);
    for (char *c = text->str; *c; c++)
        if (g_ascii_iscntrl(*c))
            *c = ' ';
    return g_utf8_make_valid(text->str, -1);
}

void fc_set_error(GError **error, FcErrorCode code, FcOrigin origin, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = compose(origin, format, arguments);
    va_end(arguments);
    g_set_error_literal(error, FC_ERROR, (gint)code, text);
}

FcWarnings *fc_warnings_new(void)
{
    return g_ptr_array_new_with_free_func(g_free);
}

void fc_warn_at(FcWarnings *warnings, FcOrigin origin, const char *format, ...)
{
    if (FC_LEN(warnings) > MOST_WARNINGS)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = compose(origin, format, arguments);
    va_end(arguments);
    if (g_ptr_array_find_with_equal_func(warnings, text, g_str_equal, NULL))
        return;
    g_ptr_array_add(
        warnings,
        g_strdup(FC_LEN(warnings) < MOST_WARNINGS ? text : "further warnings are left out; mend these first"));
}
