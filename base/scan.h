/* Picks fields out of a line of some program's output. */
#pragma once

#include "base/core.h"

/* Searches `line` for a regular expression, in any letter case. Returns its groups from 1 on, with "" for one
 * that took no part; or NULL. `pattern` must be constant and last as long as the process: it is compiled once,
 * and known by its address. Only a line's first few thousand bytes are searched. */
GStrv fc_scan(const char *pattern, const char *line);
bool fc_scan_finds(const char *pattern, const char *line);

/* A group of digits; INT32_MAX if they are more than that. */
static inline int32_t fc_scanned_count(const char *digits)
{
    return (int32_t)MIN(g_ascii_strtoull(digits, NULL, 10), (guint64)INT32_MAX);
}
