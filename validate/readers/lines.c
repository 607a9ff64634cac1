#include "validate/readers/lines.h"

#include "base/text.h"

FcLines *fc_lines_open(const char *path, GError **error)
{
    const FcLines lines = {fc_input_open(path, error), .origin = fc_origin(path, 0)};
    return lines.input ? FC_COPY(FcLines, &lines, 1) : NULL;
}

void fc_lines_free(FcLines *lines)
{
    if (!lines)
        return;
    fc_input_close(lines->input);
    g_clear_error(&lines->failure);
    g_free(lines);
}

const char *fc_lines_next(FcLines *lines)
{
    lines->line = NULL;
    if (!lines->rest) {
        if (lines->failure || !fc_input_line(lines->input, &lines->rest, &lines->failure) || !lines->rest)
            return NULL;
        fc_text_clean(lines->rest);
        lines->origin = fc_input_origin(lines->input);
    }
    char *end = lines->rest;
    for (; *end && *end != '\n'; end++)
        if (!g_ascii_isprint(*end) && *end != '\t')
            *end = *end == '\xa0' ? ' ' : '?';
    lines->line = lines->rest;
    lines->rest = *end ? end + 1 : NULL;
    *end = '\0';
    if (lines->watch)
        lines->watch(lines->watcher, lines->line, lines->origin);
    return lines->line;
}
