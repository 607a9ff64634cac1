/* From a row's cells to its figures. */
#include "models/quote/row.h"

#include <math.h>

#include "base/csv.h"
#include "base/scan.h"

#define MAX_FIGURE 1e12

/* The text before a cell's number, the number, and the text after; or NULL. "36.000,-" is a whole number. */
static GStrv split_figure(const char *cell)
{
    return fc_scan("^(\\D*?)((?:(?<![a-z])[.,])?\\d+(?:(?:[.,' "
                   "]|\xe2\x80[\x89\xaf\x99])\\d+)*(?:e[-+]?\\d+)?)(?:[.,]-+|\\.$)?(.*)$",
                   cell);
}

/* Accountants write a negative amount in brackets. */
static bool has_minus(char **pieces)
{
    return fc_scan_finds("[-(]|\xe2\x80[\x93\x94]|\xe2\x88\x92", pieces[1]) || *pieces[3] == '-';
}

void fc_quote_row_note_marks(FcQuoteSheet *sheet, const GPtrArray *cells)
{
    for (FcQuoteRole role = 0; role < FC_QUOTE_FIGURE_COUNT; role++) {
        g_auto(GStrv) pieces = split_figure(fc_csv_cell(cells, sheet->header.places[role]));
        if (pieces)
            fc_decimal_marks_note(&sheet->marks, pieces[2]);
    }
}

/* Semicolons come with decimal commas; commas, and a leading $ or £, with decimal points. Prices and watts have
 * no three decimals, and thousands and kilowatts no thousands, so 1,250 is read only where both signs agree. */
static bool read_number(const FcQuoteSheet *sheet, char **pieces, bool is_small, FcOrigin origin, double *value,
                        GError **error)
{
    const FcNumeralResult result = fc_numeral_parse(pieces[2], 0, value);
    if (result != FC_NUMERAL_AMBIGUOUS)
        return result == FC_NUMERAL_READ;
    const char separator = sheet->header.separator;
    const bool is_english = separator == ',' || (separator == '\t' && fc_scan_finds("^(US)?\\$|^£", pieces[1]));
    const char mark = fc_decimal_mark(sheet->marks, (char)(is_english ? '.' : separator == ';' ? ',' : 0));
    if (mark && (strchr(pieces[2], mark) != NULL) == is_small)
        return fc_numeral_parse(pieces[2], mark, value) == FC_NUMERAL_READ;
    return fc_fail_at(
        error, origin,
        "\"%.40s\" is ambiguous: its mark may group thousands or start decimals; write it with no "
        "mark, or with two or four decimals",
        pieces[2]);
}

static bool join_terms(FcQuoteTerms *terms, const FcQuoteTerms *title)
{
    const bool agree = (terms->scale == 0 || title->scale == 0 || terms->scale == title->scale) &&
                       (terms->pack <= 0 || title->pack <= 0 || terms->pack == title->pack);
    terms->scale = MAX(terms->scale, title->scale);
    terms->pack = terms->pack > 0 || title->pack == 0 ? terms->pack : title->pack;
    terms->is_percent |= title->is_percent && !terms->currency.name;
    terms->is_each |= title->is_each;
    terms->is_line |= title->is_line;
    terms->currency = terms->currency.name ? terms->currency : title->currency;
    return agree;
}

static bool read_figure(FcQuoteRow *row, FcQuoteSheet *sheet, const FcQuoteColumn *column, const char *cell,
                        GError **error)
{
    const FcQuoteRole role = column->role;
    FcQuoteFigure *figure = &row->figures[role];
    g_auto(GStrv) pieces = split_figure(cell);
    g_autofree char *words = pieces ? g_strconcat(pieces[1], " ", pieces[3], NULL) : g_strdup(cell);
    figure->terms = fc_quote_terms(words, role == FC_QUOTE_POWER);
    figure->has_percent_sign = figure->terms.is_percent;
    if (!fc_currency_narrow(&sheet->currency, figure->terms.currency, row->origin, error))
        return false;
    if (figure->terms.unknown && pieces && role <= FC_QUOTE_UNIT)
        return fc_fail_at(
            error, row->origin,
            "\"%.20s\" beside the figure in \"%.40s\" is not understood; remove it, or if it is a "
            "currency, write its ISO code and give --usd-rate",
            figure->terms.unknown, cell);
    const bool is_negative = pieces && role != FC_QUOTE_DISCOUNT && has_minus(pieces);
    const bool is_usable =
        pieces && !is_negative && !figure->terms.unknown && join_terms(&figure->terms, &column->terms) &&
        (!figure->terms.is_percent || role == FC_QUOTE_DISCOUNT) && !fc_scan_finds("^\\s*[km]\\s*$", pieces[1]);
    if (figure->terms.scale == 0 && role <= FC_QUOTE_UNIT)
        figure->terms.scale = sheet->scale;
    const double scale = figure->terms.is_percent || figure->terms.scale == 0 ? 1 : figure->terms.scale;
    if (is_usable &&
        read_number(sheet, pieces, scale > 1 || figure->terms.is_percent, row->origin, &figure->value, error) &&
        (figure->value *= scale) <= MAX_FIGURE)
        return true;
    return !(error && *error) &&
           fc_fail_at(error, row->origin,
                      "\"%.40s\" under \"%.40s\" is not a figure; write it like %s, or leave the cell empty",
                      cell, column->title,
                      role == FC_QUOTE_POWER      ? "1720 or 1.72 kW"
                      : role == FC_QUOTE_DISCOUNT ? "40% or $18000"
                      : role > FC_QUOTE_UNIT      ? "12"
                                                  : "36000, 36.000,00 or $36,000");
}

double fc_quote_signed_figure(const FcQuoteSheet *sheet, FcQuoteRole role, const char *cell)
{
    g_auto(GStrv) pieces = split_figure(cell);
    /* A date or a telephone number is several. */
    if (!pieces || strpbrk(pieces[3], "0123456789"))
        return NAN;
    const bool is_negative = has_minus(pieces) && !fc_scan_finds("[a-z]{4}", cell);
    const int32_t place = sheet->header.places[role];
    const FcQuoteColumn column = {
        "", role, place < 0 ? (FcQuoteTerms){0} : fc_quote_column(&sheet->header, place)->terms};
    FcQuoteSheet scratch = *sheet;
    FcQuoteRow row = {0};
    if (!read_figure(&row, &scratch, &column, is_negative ? pieces[2] : cell, NULL))
        return NAN;
    return is_negative ? -row.figures[role].value : row.figures[role].value;
}

/* "each", or "box of 10". A bare number is left to be read as a figure. */
static bool read_unit_of_sale(FcQuoteRow *row, const FcQuoteColumn *column, const char *cell)
{
    const FcQuoteTerms terms = fc_quote_terms(strcmp(cell, "1") == 0 ? "each" : cell, false);
    if (terms.unknown || terms.currency.name || (terms.pack == 0 && !terms.is_each))
        return false;
    row->figures[column->role].terms.pack = terms.pack;
    return true;
}

/* Text that speaks of a rent, or of a discount or a pack where no column gives one. */
static bool hides_a_term(const FcQuoteSheet *sheet, const char *cell)
{
    return fc_scan_finds("^(?:(?:per |/ ?)(?:month|year|hour|annum)|monthly|annual(?:ly)?|yearly)$", cell) ||
           (sheet->header.places[FC_QUOTE_DISCOUNT] < 0 &&
            fc_scan_finds("\\d ?% ?(?:off|" FC_DISCOUNT_WORDS ")|\\b(?:" FC_DISCOUNT_WORDS
                          "|less)\\b.*[1-9].*%",
                          cell)) ||
           (sheet->header.places[FC_QUOTE_PACK] < 0 &&
            fc_scan_finds("\\b(?:" FC_PACK_WORDS ") of \\d|\\d[- ]?(?:pack|pk)\\b|\\bper (?:" FC_PACK_WORDS
                          "|pair|\\d+)\\b(?! ?[a-z])",
                          cell));
}

static bool read_text_cell(FcQuoteSheet *sheet, const FcQuoteColumn *column, const char *cell, FcOrigin origin,
                           GError **error)
{
    g_auto(GStrv) pieces = split_figure(cell);
    g_autofree char *words = pieces ? g_strconcat(pieces[1], " ", pieces[3], NULL) : g_strdup(cell);
    const FcQuoteTerms terms = fc_quote_terms(words, false);
    const bool is_nonzero = strpbrk(cell, "123456789") != NULL;
    if (column->role == FC_QUOTE_CURRENCY) {
        const FcCurrency unknown = {terms.unknown, terms.unknown};
        if (terms.scale > 0 || pieces)
            return fc_fail_at(
                error, origin,
                "\"%.40s\" under \"%.40s\" is no plain currency; put its multiplier in the price's title", cell,
                column->title);
        return fc_currency_narrow(&sheet->currency, terms.currency.name ? terms.currency : unknown, origin,
                                  error);
    }
    const bool is_figure = pieces && (!terms.unknown || strchr(cell, '%'));
    if ((is_nonzero && (column->role == FC_QUOTE_CHARGE || (column->role == FC_QUOTE_UNKNOWN && is_figure))) ||
        hides_a_term(sheet, cell))
        return fc_fail_at(
            error, origin,
            "the column \"%.40s\" holds \"%.40s\", which could change the price or power and is not "
            "used; work it into the figures if it should count, and remove it",
            column->title, cell);
    /* A mark that fills its cell is a currency, unless it is a maker, a kind of link or a length. */
    if (!terms.unknown && !pieces &&
        (!*column->title || !fc_scan_finds("^(?:amd|all|top|xdr|sr|(?-i)ft|[a-z])$", cell)))
        return fc_currency_narrow(&sheet->currency, terms.currency, origin, error);
    return fc_quote_scan_text(cell, origin, &sheet->currency, NULL, error);
}

bool fc_quote_row_read(FcQuoteRow *row, FcQuoteSheet *sheet, const GPtrArray *cells, FcOrigin origin,
                       GError **error)
{
    const FcQuoteHeader *header = &sheet->header;
    row->origin = origin;
    for (FcQuoteRole role = 0; role < FC_QUOTE_FIGURE_COUNT; role++)
        row->figures[role] = (FcQuoteFigure){
            .value = -1,
            .title = header->places[role] < 0 ? "" : fc_quote_column(header, header->places[role])->title};
    for (int32_t i = 0; i < FC_LEN(cells); i++) {
        const char *cell = cells->pdata[i];
        if (!*cell)
            continue;
        if (i >= FC_LEN(header->columns))
            return fc_fail_at(error, origin,
                              "the row has more than %d cells; quote a figure that holds a comma, and title "
                              "the columns \"part\" and \"price\"",
                              FC_LEN(header->columns));
        const FcQuoteColumn *column = fc_quote_column(header, i);
        const bool is_blank = column->role > FC_QUOTE_TOTAL && fc_scan_finds("^(-+|n/?a|none)$", cell);
        const bool may_be_unit = column->role == FC_QUOTE_UNIT || column->role == FC_QUOTE_PACK;
        if (is_blank || column->role == FC_QUOTE_PART || (may_be_unit && read_unit_of_sale(row, column, cell)))
            continue;
        if (column->role < FC_QUOTE_FIGURE_COUNT ? !read_figure(row, sheet, column, cell, error)
                                                 : !read_text_cell(sheet, column, cell, origin, error))
            return false;
    }
    return true;
}
