#include "base/units.h"

#include <math.h>

static const char *skip_blanks(const char *text)
{
    while (g_ascii_isspace(*text))
        text++;
    return text;
}

bool fc_parse_integer(const char *text, int64_t *value)
{
    g_autofree char *trimmed = g_strstrip(g_strdup(text));
    gint64 parsed = 0;
    if (!g_ascii_string_to_signed(trimmed, 10, INT64_MIN, INT64_MAX, &parsed, NULL))
        return false;
    *value = parsed;
    return true;
}

/* Returns what follows a finite decimal number, or NULL. */
static const char *read_decimal(const char *text, double *value)
{
    char *end = NULL;
    *value = g_ascii_strtod(text, &end);
    if (end == text || !isfinite(*value) || strcspn(text, "xX") < (size_t)(end - text))
        return NULL;
    return skip_blanks(end);
}

bool fc_parse_real(const char *text, double *value)
{
    const char *rest = read_decimal(text, value);
    return rest && !*rest;
}

bool fc_parse_bytes(const char *text, int64_t *bytes)
{
    static const char prefixes[] = "kmgt";
    double number = 0;
    const char *rest = read_decimal(text, &number);
    if (!rest || number < 0)
        return false;
    const char *prefix = *rest ? strchr(prefixes, g_ascii_tolower(*rest)) : NULL;
    if (prefix) {
        number = floor(ldexp(number, 10 * (int)(prefix - prefixes + 1)));
        rest += g_ascii_tolower(rest[1]) == 'i' ? 2 : 1;
    }
    if (g_ascii_tolower(*rest) == 'b')
        rest++;
    if (*skip_blanks(rest) || number != floor(number))
        return false;
    *bytes = number < 0x1p62 ? (int64_t)number : INT64_MAX;
    return true;
}

FcShortText fc_format_bytes(int64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    int32_t unit = 0;
    for (; unit + 1 < FC_COUNT(units) && bytes > 0 && bytes % 1024 == 0; unit++)
        bytes /= 1024;
    FcShortText result;
    g_snprintf(result.text, sizeof result.text, "%" PRId64 " %s", bytes, units[unit]);
    return result;
}

FcShortText fc_format_gbs(double bytes_per_s)
{
    FcShortText result;
    g_snprintf(result.text, sizeof result.text, bytes_per_s >= 10 * FC_GBS ? "%.1f" : "%.3g",
               bytes_per_s / FC_GBS);
    return result;
}
