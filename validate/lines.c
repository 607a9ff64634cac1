#include "validate/lines.h"

#include <errno.h>

FcLines *fc_lines_open(const char *path, GError **error)
{
    FILE *file = fopen(path, "rb");
    if (!file) {
        fc_fail_at(error, fc_origin(path, 0), "%s; check the path", g_strerror(errno));
        return NULL;
    }
    FcLines *lines = g_new(FcLines, 1);
    *lines = (FcLines){.file = file, .line = g_string_new(NULL), .origin = fc_origin(path, 0)};
    lines->start_count = (int32_t)fread(lines->start, 1, sizeof lines->start, file);
    const uint8_t first = lines->start[0];
    const uint8_t second = lines->start[1];
    if (first == 0x1f && second == 0x8b)
        fc_fail_at(&lines->failure, lines->origin, "this is not a text file; unpack it with gunzip");
    else if (lines->start_count == 2 && ((first == 0xff && second == 0xfe) || (first && !second)))
        lines->encoding = FC_TEXT_UTF16_LE;
    else if ((first == 0xfe && second == 0xff) || (!first && second))
        lines->encoding = FC_TEXT_UTF16_BE;
    return lines;
}

void fc_lines_free(FcLines *lines)
{
    if (!lines)
        return;
    (void)fclose(lines->file);
    g_string_free(lines->line, TRUE);
    g_clear_error(&lines->failure);
    g_free(lines);
}

static int32_t next_byte(FcLines *lines)
{
    return lines->start_used < lines->start_count ? lines->start[lines->start_used++]
                                                  : getc_unlocked(lines->file);
}

static int32_t next_unit(FcLines *lines)
{
    const int32_t first = next_byte(lines);
    if (lines->encoding == FC_TEXT_BYTES || first == EOF)
        return first;
    const int32_t second = next_byte(lines);
    if (second == EOF)
        return EOF;
    const int32_t unit = lines->encoding == FC_TEXT_UTF16_LE ? second << 8 | first : first << 8 | second;
    if (unit == 0xfeff)
        return ' ';
    return unit > 0xff ? '?' : unit;
}

/* Cleans in place; the text only shrinks. */
static void clean(GString *line)
{
    char *to = line->str;
    for (const char *from = line->str; *from;) {
        if (from[0] == '\x1b' && from[1] == '[') {
            from += 2 + strspn(from + 2, "0123456789;?");
            from += g_ascii_isalpha(*from) ? 1 : 0;
        } else if (from[0] == '\xef' && from[1] == '\xbb' && from[2] == '\xbf') {
            from += 3;
        } else if (from[0] == '\xa0' || (from[0] == '\xc2' && from[1] == '\xa0')) {
            from += from[0] == '\xa0' ? 1 : 2;
            *to++ = ' ';
        } else {
            *to++ = (char)(g_ascii_isprint(*from) || *from == '\t' ? *from : '?');
            from++;
        }
    }
    g_string_truncate(line, (gsize)(to - line->str));
}

const char *fc_lines_next(FcLines *lines)
{
    if (lines->failure)
        return NULL;
    g_string_truncate(lines->line, 0);
    lines->origin.line += lines->origin.line < INT32_MAX;
    int32_t unit = next_unit(lines);
    if (lines->follows_return && unit == '\n')
        unit = next_unit(lines);
    for (; unit != EOF && unit != '\n' && unit != '\r'; unit = next_unit(lines)) {
        if (lines->line->len == FC_LONGEST_LINE_BYTES) {
            fc_fail_at(&lines->failure, lines->origin,
                       "the line is past the limit of 16 MiB; check that this is the right file");
            return NULL;
        }
        /* A job that dies leaves runs of zero bytes in logs on shared file systems. */
        g_string_append_c(lines->line, (char)(unit ? unit : ' '));
    }
    lines->follows_return = unit == '\r';
    if (ferror(lines->file))
        fc_fail_at(&lines->failure, fc_origin(lines->origin.file, 0), "%s; give a readable file",
                   g_strerror(errno));
    if (lines->failure || (unit == EOF && lines->line->len == 0))
        return NULL;
    clean(lines->line);
    if (lines->watch)
        lines->watch(lines->watcher, lines->line->str, lines->origin);
    return lines->line->str;
}
