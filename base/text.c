#include "base/text.h"

#include "base/scan.h"

void fc_text_clean(char *text)
{
    char *to = text;
    for (const char *from = text; *from;) {
        if (from[0] == '\xef' && from[1] == '\xbb' && from[2] == '\xbf') {
            from += 3;
        } else if (from[0] == '\xc2' && from[1] == '\xa0') {
            *to++ = ' ';
            from += 2;
        } else if (from[0] == '\x1b' && from[1] == '[') {
            from += 2 + strspn(from + 2, "0123456789;?");
            from += g_ascii_isalpha(*from) ? 1 : 0;
        } else if (*from == '\r') {
            from += strspn(from, "\r") > 1 && from[strspn(from, "\r")] == '\n' ? strspn(from, "\r") : 1;
            if (*from != '\n')
                *to++ = '\n';
        } else {
            *to++ = *from++;
        }
    }
    *to = '\0';
}

/* As `ts`, Docker, Kubernetes, syslog, dmesg and CI systems write them. */
#define STAMP                                                                                                  \
    "(?:(?:\\d{4}[-/]\\d\\d[-/]\\d\\d[T ]|(?:[a-z]{3} )?[a-z]{3} [ \\d]\\d "                                   \
    ")?\\d\\d:\\d\\d:\\d\\d(?:[.,]\\d+)?(?:Z| ?[-+]\\d\\d:?\\d\\d| UTC)?|\\d{10}\\.\\d+)"

size_t fc_timestamp_length(const char *line)
{
    char start[64];
    const size_t length = MIN(strcspn(line, "\n"), sizeof start - 1);
    memcpy(start, line, length);
    start[length] = '\0';
    g_auto(GStrv) match =
        fc_scan("^(?:" STAMP "|\\[(?:" STAMP "| *\\d+\\.\\d+)(?: \\d{4})?\\])(?::| \\|)?(?:[ \\t]|$)", start);
    return match ? strlen(match[0]) : 0;
}

void fc_text_drop_timestamps(char *text)
{
    char *to = text;
    for (const char *from = text; *from;) {
        from += fc_timestamp_length(from);
        const size_t length = strcspn(from, "\n") + (from[strcspn(from, "\n")] != '\0');
        memmove(to, from, length);
        to += length;
        from += length;
    }
    *to = '\0';
}

void fc_text_add_words(GPtrArray *words, const char *text)
{
    for (size_t length = 0; *(text += strspn(text, " \t\n")); text += length) {
        length = strcspn(text, " \t\n");
        g_ptr_array_add(words, g_strndup(text, length));
    }
}

char *fc_shell_word(const char *text)
{
    const bool is_plain = *text && !text[strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_=.,:/%")];
    return is_plain ? g_strdup(text) : g_shell_quote(text);
}
