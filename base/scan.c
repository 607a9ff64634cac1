#include "base/scan.h"

#include "base/lock.h"

enum {
    MAX_SEARCHED_BYTES = 4096
};

static const GRegex *compiled(const char *pattern)
{
    static pthread_mutex_t lock;
    static GHashTable *known;
    FC_LOCK_BLOCK(&lock);
    known = known ? known : g_hash_table_new(NULL, NULL);
    GRegex *regex = g_hash_table_lookup(known, pattern);
    if (!regex) {
        /* By default the byte 0x85 would end a line, though it is part of many UTF-8 letters. */
        regex = g_regex_new(pattern, G_REGEX_CASELESS | G_REGEX_RAW | G_REGEX_NEWLINE_ANYCRLF, 0, NULL);
        g_assert(regex);
        g_hash_table_insert(known, (gpointer)pattern, regex);
    }
    return regex;
}

GStrv fc_scan(const char *pattern, const char *line)
{
    const GRegex *regex = compiled(pattern);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match_full(regex, line, (gssize)strnlen(line, MAX_SEARCHED_BYTES), 0, 0, &match, NULL))
        return NULL;
    const int32_t count = g_regex_get_capture_count(regex) + 1;
    GStrv groups = FC_NEW(char *, count);
    for (int32_t i = 0; i < count; i++)
        groups[i] = i < g_match_info_get_match_count(match) ? g_match_info_fetch(match, i) : g_strdup("");
    return groups;
}

bool fc_scan_finds(const char *pattern, const char *line)
{
    return g_regex_match_full(compiled(pattern), line, (gssize)strnlen(line, MAX_SEARCHED_BYTES), 0, 0, NULL,
                              NULL);
}
