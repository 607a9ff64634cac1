#include "base/numeral.h"

#include "base/scan.h"
#include "base/units.h"

enum {
    MAX_NUMERAL_BYTES = 100
};

/* Digits are grouped in threes, by the other mark, a blank, a thin space or an apostrophe. */
#define THREES(mark) "[1-9]\\d{0,2}(?:" mark "\\d{3})+"
#define SPACED THREES("(?: |'|\xe2\x80\x89|\xe2\x80\xaf|\xe2\x80\x99)")
#define LAKHS "[1-9]\\d?(?:,\\d\\d)+,\\d{3}"
#define NUMERAL(point, grouped)                                                                                \
    "^\\s*(?:(?:" grouped "|" SPACED ")(?:" point "\\d*)?|(?:\\d+(?:" point "\\d*)?|" point                    \
    "\\d+)(?:e[-+]?\\d{1,3})?)\\s*$"

static bool read_with(const char *text, char decimal_mark, double *value)
{
    const char *pattern =
        decimal_mark == '.' ? NUMERAL("\\.", THREES(",") "|" LAKHS) : NUMERAL(",", THREES("\\."));
    if (strlen(text) > MAX_NUMERAL_BYTES || !fc_scan_finds(pattern, text))
        return false;
    g_autoptr(GString) plain = g_string_new(NULL);
    for (const char *c = text; *c; c++)
        if (*c == decimal_mark || g_ascii_isalnum(*c) || *c == '-')
            g_string_append_c(plain, *c == decimal_mark ? '.' : *c);
    return fc_parse_real(plain->str, value);
}

FcNumeralResult fc_numeral_parse(const char *text, char decimal_mark, double *value)
{
    double with_point = 0, with_comma = 0;
    const bool has_point = read_with(text, '.', &with_point), has_comma = read_with(text, ',', &with_comma);
    if (!has_point && !has_comma)
        return FC_NUMERAL_NONE;
    if (has_point && has_comma && with_point != with_comma && !decimal_mark)
        return FC_NUMERAL_AMBIGUOUS;
    *value = has_comma && (!has_point || decimal_mark == ',') ? with_comma : with_point;
    return FC_NUMERAL_READ;
}

void fc_decimal_marks_note(FcDecimalMarks *marks, const char *text)
{
    if (!strpbrk(text, ".,"))
        return;
    double value = 0;
    const bool has_point = read_with(text, '.', &value), has_comma = read_with(text, ',', &value);
    marks->has_point |= has_point && !has_comma;
    marks->has_comma |= has_comma && !has_point;
}

char fc_decimal_mark(FcDecimalMarks marks, char fallback)
{
    if (marks.has_point == marks.has_comma)
        return (char)(marks.has_point ? '\0' : fallback);
    return marks.has_point ? '.' : ',';
}
