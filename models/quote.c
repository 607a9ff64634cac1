#include "models/quote.h"

#include "base/csv.h"
#include "base/file.h"
#include "base/names.h"
#include "base/units.h"

enum {
    MOST_LINES = 2000
};

typedef enum {
    PART,
    LOW,
    HIGH,
    WATTS,
    COLUMN_COUNT
} Column;

typedef struct {
    FcOrigin origin;
    char separator;
    int32_t columns[COLUMN_COUNT]; /* -1 where the file has none */
    int32_t width;
    const char *currency; /* interned; NULL until the file names one */
} Sheet;

typedef struct {
    int32_t line; /* 0: the part is not in the quote */
    double figures[COLUMN_COUNT];
} Row;

#define CURRENCY                                                                                               \
    "(?:\\b[A-Z]{1,2}\\$|\\p{Sc}|(?<![A-Z])(?:USD|EUR|EUROS?|GBP|POUNDS|CHF|FRANCS|JPY|YEN|CNY|RMB|YUAN|INR|"  \
    "RUPEES|"                                                                                                  \
    "KRW|CAD|AUD|NZD|SGD|HKD|TWD|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|AED|SAR|ILS|ZAR)(?![A-Z_]))"
#define PART_TITLE "(part name|item|name|model|product|artikel|article)"

/* The first group of the first match, or NULL. */
static char *capture(const char *pattern, const char *text)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_CASELESS, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(regex, text, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

static bool matches(const char *pattern, const char *text)
{
    return g_regex_match_simple(pattern, text, G_REGEX_CASELESS, 0);
}

static bool note_currency(Sheet *sheet, const char *text, GError **error)
{
    static const char *const signs[] = {"$", "US$", "€", "EURO", "EUROS", "£", NULL};
    static const char *const codes[] = {"USD", "USD", "EUR", "EUR", "EUR", "GBP"};
    g_autofree char *mark = capture("(" CURRENCY ")", text);
    if (!mark)
        return true;
    const int32_t sign = fc_names_find(signs, mark);
    g_autofree char *code = g_ascii_strup(sign >= 0 ? codes[sign] : mark, -1);
    if (sheet->currency && strcmp(sheet->currency, code) != 0)
        return fc_fail_at(error, sheet->origin, "the quote has both %s and %s; write it in one currency",
                          sheet->currency, code);
    sheet->currency = g_intern_string(code);
    return true;
}

/* A mark before exactly three digits groups thousands, since no price has three decimals. */
static bool parse_figure(const char *cell, double *value)
{
    g_autofree char *figure =
        capture("^" CURRENCY "?\\s*(\\d[\\d.,'’\\p{Zs}]*?)(?:[.,]-+)?\\s*(?:" CURRENCY "|W)?$", cell);
    g_autofree char *whole =
        figure ? capture("^([1-9]\\d{0,2}([.,'’\\p{Zs}])\\d{3}(?:\\2\\d{3})*)(?:$|(?!\\2)[.,]\\d+$)", figure)
               : NULL;
    if (!whole && !(figure && (whole = capture("^(\\d+)(?:[.,]\\d+)?$", figure))))
        return false;
    g_autoptr(GString) plain = g_string_new(NULL);
    for (const char *c = figure; *c; c++)
        if (g_ascii_isdigit(*c) || c == figure + strlen(whole))
            g_string_append_c(plain, g_ascii_isdigit(*c) ? *c : '.');
    return fc_parse_real(plain->str, value) && *value <= 1e9;
}

/* The column whose title fits, or -1; and -2 if several do. */
static int32_t find_column(const GPtrArray *titles, const char *pattern)
{
    int32_t found = -1;
    for (int32_t i = 0; i < FC_LEN(titles); i++)
        if (matches(pattern, titles->pdata[i]))
            found = found == -1 ? i : -2;
    return found;
}

static bool take_as_header(Sheet *sheet, const char *line, char separator)
{
    g_autoptr(GPtrArray) titles = fc_csv_cells(line, separator);
    int32_t part = find_column(titles, "^part$");
    int32_t low = find_column(titles, "^(usd_)?low\\b");
    if (part == -1)
        part = find_column(titles, "^" PART_TITLE "$");
    if (low == -1)
        low = find_column(titles,
                          "^(?!.*(total|ext|sum|gesamt|line|amount)).*(price|cost|preis|prix|^" CURRENCY "$)");
    if (part == -1 || low == -1)
        return false;
    *sheet = (Sheet){
        sheet->origin,
        separator,
        {part, low, find_column(titles, "^(usd_)?high\\b"), find_column(titles, "^(watts?|power)( \\(W\\))?$")},
        FC_LEN(titles),
        NULL};
    return true;
}

/* Leaves the origin at the header. Without one the columns are the part and its price. */
static bool read_header(Sheet *sheet, char **lines, GError **error)
{
    for (int32_t i = 0; lines[i]; i++) {
        if (!take_as_header(sheet, lines[i], ';') && !take_as_header(sheet, lines[i], '\t') &&
            !take_as_header(sheet, lines[i], ','))
            continue;
        for (sheet->origin.line = 1; sheet->origin.line <= i; sheet->origin.line++)
            if (!note_currency(sheet, lines[sheet->origin.line - 1], error))
                return false;
        for (int32_t column = 0; column < COLUMN_COUNT; column++)
            if (sheet->columns[column] == -2)
                return fc_fail_at(error, sheet->origin,
                                  "two columns could hold the %s; keep one, titled \"%s\"",
                                  column == PART ? "part" : "figure",
                                  (const char *[]){"part", "price", "high", "watts"}[column]);
        return note_currency(sheet, lines[i], error);
    }
    for (int32_t i = 0; lines[i]; i++)
        if (matches("(^|[,;\\t])[ \"]*(part|" PART_TITLE ")[ \"]*([,;\\t]|$)", lines[i]))
            return fc_fail_at(error, fc_origin(sheet->origin.file, i + 1),
                              "the header has no column for the price of one; title it \"price\"");
    return true;
}

static bool read_row(Sheet *sheet, const GPtrArray *cells, Row *row, FcWarnings *warnings, GError **error)
{
    for (int32_t i = sheet->width; i < FC_LEN(cells); i++)
        if (*(const char *)cells->pdata[i])
            return fc_fail_at(error, sheet->origin,
                              "the row has more than %d cells; quote a figure that holds a comma, and title "
                              "the columns \"part\" and \"price\"",
                              sheet->width);
    for (int32_t i = 0; i < FC_LEN(cells); i++)
        if (!note_currency(sheet, cells->pdata[i], error))
            return false;
    Row read = {sheet->origin.line, {0, -1, -1, -1}};
    for (int32_t column = LOW; column < COLUMN_COUNT; column++) {
        const int32_t index = sheet->columns[column];
        const char *cell = index >= 0 && index < FC_LEN(cells) ? cells->pdata[index] : "";
        if (*cell && !parse_figure(cell, &read.figures[column]))
            return fc_fail_at(error, sheet->origin,
                              "\"%.40s\" is not a figure for one part; write it like 36000, 36.000,00 or "
                              "$36,000, or leave the cell empty",
                              cell);

        /* Semicolons come with decimal commas, and commas with decimal points. */
        const char *doubtful = sheet->separator == ';' ? "," : sheet->separator == ',' ? "." : ".,";
        if (matches("^\\D*[1-9]\\d{0,2}[.,]\\d{3}\\D*$", cell) && strchr(doubtful, cell[strcspn(cell, ".,")]))
            fc_warn_at(warnings, sheet->origin,
                       "\"%.40s\" is read as %g; if its mark is the decimal one, write two decimals", cell,
                       read.figures[column]);
        if (row->line && row->figures[column] != read.figures[column])
            return fc_fail_at(error, sheet->origin, "line %d gives this part another figure; keep one",
                              row->line);
    }
    if (read.figures[LOW] < 0)
        fc_warn_at(warnings, sheet->origin,
                   "the row has no price, so the part keeps the catalogue's, if there is one");
    *row = read;
    return read.figures[HIGH] < 0 || (read.figures[LOW] >= 0 && read.figures[HIGH] >= read.figures[LOW]) ||
           fc_fail_at(error, sheet->origin, "the high price has no lower one beside it; give both, low first");
}

static bool read_rows(Sheet *sheet, char **lines, const char *const *parts, Row *rows, FcWarnings *warnings,
                      GError **error)
{
    bool has_any = false;
    while (lines[sheet->origin.line]) {
        const char *line = lines[sheet->origin.line++];
        g_autoptr(GPtrArray) cells = fc_csv_cells(line, sheet->separator);
        const char *name = sheet->columns[PART] < FC_LEN(cells) ? cells->pdata[sheet->columns[PART]] : "";
        const int32_t part = fc_names_find(parts, name);
        has_any |= part >= 0;
        if (part >= 0 && !read_row(sheet, cells, &rows[part], warnings, error))
            return false;
        if (part >= 0 || !line[strspn(line, " \t,;\"")])
            continue;
        /* It may be a title or a footnote that names the currency. */
        if (!note_currency(sheet, line, error))
            return false;
        const char *nearest = fc_names_nearest(parts, name);
        fc_warn_at(warnings, sheet->origin, "\"%.60s\" is no part of this fabric, so the row is not used%s%s",
                   name, nearest ? "; the nearest name is " : "", nearest ? nearest : "");
    }
    return has_any || fc_fail_at(error, fc_origin(sheet->origin.file, 0),
                                 "no row names a part of this fabric; `parts --csv` writes a sheet to fill in");
}

/* A quoted cell may hold line breaks. Its row takes in the next lines and leaves them empty, so all keep their
 * numbers. */
static void join_broken_rows(char **lines)
{
    for (char **row = lines; *row; row++) {
        for (char **next = row + 1;
             *next && matches("^(([^\",;\\t]*+|\"([^\"]|\"\")*+\")[,;\\t])*\"([^\"]|\"\")*+$", *row); next++) {
            g_autofree char *start = *row;
            *row = g_strconcat(start, " ", *next, NULL);
            **next = '\0';
        }
    }
}

/* A total, a count or a price in thousands is far from the price of one. */
static void warn_if_far(FcOrigin origin, const char *part, double usd, FcCost usual, FcWarnings *warnings)
{
    if (usual.low_usd > 0 && (usd < usual.low_usd / 10 || usd > usual.high_usd * 10))
        fc_warn_at(warnings, origin,
                   "%.10g USD for one %s is far from the catalogue's %.10g; check the column and its unit", usd,
                   part, usual.low_usd);
}

bool fc_quote_apply(const char *path, double usd_rate, const char *const *parts, FcCost *const *costs,
                    FcWarnings *warnings, GError **error)
{
    g_autofree char *text = fc_file_read_text(path, error);
    if (!text)
        return false;
    g_auto(GStrv) lines = g_strsplit(g_strchomp(text), "\n", MOST_LINES + 1);
    if (g_strv_length(lines) > MOST_LINES)
        return fc_fail_at(error, fc_origin(path, 0),
                          "the quote is past the limit of %d lines; check that it is the right file",
                          MOST_LINES);
    join_broken_rows(lines);
    const char *separator = strpbrk(text, ";\t");
    Sheet sheet = {fc_origin(path, 0), (char)(separator ? *separator : ','), {0, 1, -1, -1}, 2, NULL};
    g_autofree Row *rows = FC_NEW(Row, g_strv_length((char **)parts));
    if (!read_header(&sheet, lines, error) || !read_rows(&sheet, lines, parts, rows, warnings, error))
        return false;
    const bool is_usd = g_strcmp0(sheet.currency, "USD") == 0;
    if (sheet.currency && !is_usd && usd_rate == 0)
        return fc_fail_at(
            error, fc_origin(path, 0),
            "the quote is in %s, and totals are in USD; give --usd-rate, the dollars that 1 %s buys",
            sheet.currency, sheet.currency);
    if (is_usd && usd_rate > 0)
        fc_warn_at(warnings, fc_origin(path, 0),
                   "its prices are marked as dollars, and --usd-rate converts them");
    for (int32_t i = 0; parts[i]; i++) {
        const Row *row = &rows[fc_names_find(parts, parts[i])];
        const double rate = usd_rate > 0 ? usd_rate : 1;
        if (row->line && row->figures[LOW] >= 0) {
            warn_if_far(fc_origin(path, row->line), parts[i], rate * row->figures[LOW], *costs[i], warnings);
            *costs[i] = (FcCost){rate * row->figures[LOW], rate * MAX(row->figures[LOW], row->figures[HIGH]),
                                 "quoted", costs[i]->watts};
        }
        if (row->line && row->figures[WATTS] >= 0)
            costs[i]->watts = row->figures[WATTS];
    }
    return true;
}
