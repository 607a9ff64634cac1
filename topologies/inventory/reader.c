#include "topologies/inventory/reader.h"

FcXml *fc_text_parse_element(const FcText *text, const char *name, GError **error)
{
    g_autofree char *start_tag = g_strdup_printf("<%s", name);
    g_autofree char *end_tag = g_strdup_printf("</%s>", name);
    const char *start = strcasestr(text->whole, start_tag);
    const char *end = g_strrstr(start, end_tag);
    g_autofree char *copy =
        g_strndup(text->whole, end ? (gsize)(end - text->whole) + strlen(end_tag) : strlen(text->whole));
    /* Blanks in place of what comes before keep the line numbers. */
    for (char *c = copy; c < copy + (start - text->whole); c++)
        *c = *c == '\n' ? '\n' : ' ';
    return fc_xml_parse_with_text(copy, text->file, error);
}
