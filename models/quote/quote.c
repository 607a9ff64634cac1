#include "models/quote/quote.h"

#include <math.h>

#include "base/csv.h"
#include "base/names.h"
#include "base/scan.h"
#include "models/quote/file.h"
#include "models/quote/order.h"

typedef struct {
    int32_t line; /* 0: the part is not in the quote */
    FcQuotePrice price;
} Entry;

typedef struct {
    const char *path;
    char *const *lines;
    const char *const *parts;
    FcQuoteSheet sheet;
    Entry *entries; /* by part */
    FcWarnings *warnings;
} Quote;

static const char *name_in(const Quote *quote, const GPtrArray *cells)
{
    return fc_csv_cell(cells, quote->sheet.header.places[FC_QUOTE_PART]);
}

/* The part that a line prices, or -1. */
static int32_t part_in(const Quote *quote, int32_t line, const GPtrArray *cells)
{
    return line > quote->sheet.header.line ? fc_names_find(quote->parts, name_in(quote, cells)) : -1;
}

/* Narrows the currency by the row's cells of money, and sets `is_priced` if one holds a figure. */
static bool read_money_cells(FcQuoteSheet *sheet, const GPtrArray *cells, FcOrigin origin, bool *is_priced,
                             GError **error)
{
    for (FcQuoteRole role = 0; role <= FC_QUOTE_TOTAL; role++) {
        const char *cell = fc_csv_cell(cells, sheet->header.places[role]);
        if (!fc_scan_finds("^[^\\d\\s]{0,4} ?\\d[\\d\\W]*\\S{0,4}$", cell))
            continue;
        *is_priced = true;
        if (!fc_currency_narrow(&sheet->currency, fc_quote_terms(cell, false).currency, origin, error))
            return false;
    }
    return true;
}

static bool check_untaxed(const GPtrArray *cells, FcOrigin origin, GError **error)
{
    for (int32_t i = 0; i < FC_LEN(cells); i++)
        if (fc_quote_includes_tax(cells->pdata[i]))
            return fc_fail_at(error, origin,
                              "\"%.60s\" says that tax is included, and the built-in prices leave it out; give "
                              "the prices without tax, or remove these words if it is to count",
                              (const char *)cells->pdata[i]);
    return true;
}

/* A title, a footnote, a total, or something else that is for sale. */
static bool read_other_line(Quote *quote, const GPtrArray *cells, FcOrigin origin, GError **error)
{
    FcQuoteSheet *sheet = &quote->sheet;
    const char *line = quote->lines[origin.line - 1];
    const bool is_below = origin.line > sheet->header.line;
    if (sheet->header.line > 0 && strcmp(line, quote->lines[sheet->header.line - 1]) == 0)
        return check_untaxed(cells, origin, error);
    if (is_below && fc_quote_is_header(line, sheet->header.separator))
        return fc_fail_at(error, origin, "this header differs from that of line %d; put all rows under one",
                          sheet->header.line);
    const bool is_total = fc_quote_is_total(line);
    const bool sums_discounts = is_total && sheet->header.places[FC_QUOTE_DISCOUNT] >= 0;
    if (!sums_discounts && strpbrk(line, "123456789") &&
        fc_scan_finds(
            "\\b(?:" FC_DISCOUNT_WORDS ")\\b|% off\\b|\\bprices?\\b.* per (?:" FC_PACK_WORDS "|\\d+)\\b", line))
        return fc_fail_at(error, origin,
                          "\"%.60s\" could change the prices, and belongs to no part; work it into each part's "
                          "row, and remove the line",
                          line);
    bool is_priced = false;
    if ((is_below && !read_money_cells(sheet, cells, origin, &is_priced, error)) ||
        !fc_quote_scan_text(line, origin, &sheet->currency, is_priced ? NULL : &sheet->scale, error))
        return false;
    if (!is_priced && !is_total && !check_untaxed(cells, origin, error))
        return false;
    const char *name = name_in(quote, cells);
    const char *nearest = is_below ? fc_names_nearest(quote->parts, name) : NULL;
    if (nearest || (is_priced && !is_total))
        fc_warn_at(quote->warnings, origin, "\"%.60s\" is no part of this fabric, so the row is not used%s%s",
                   *name ? name : line, nearest ? "; the nearest name is " : "", nearest ? nearest : "");
    return true;
}

/* Finds what holds for all rows: the currency, the scale and the decimal mark. */
static bool survey(Quote *quote, GError **error)
{
    FcQuoteSheet *sheet = &quote->sheet;
    for (int32_t i = 0; i < FC_LEN(sheet->header.columns); i++) {
        const FcQuoteColumn *column = fc_quote_column(&sheet->header, i);
        const FcOrigin origin = fc_origin(quote->path, sheet->header.line);
        if (!fc_currency_narrow(&sheet->currency, column->terms.currency, origin, error) ||
            (column->role != FC_QUOTE_DETAIL &&
             !fc_quote_scan_text(column->title, origin, &sheet->currency, NULL, error)))
            return false;
    }
    for (int32_t line = 1; quote->lines[line - 1]; line++) {
        if (!fc_check_not_cancelled(error))
            return false;
        g_autoptr(GPtrArray) cells = fc_csv_cells(quote->lines[line - 1], sheet->header.separator);
        if (part_in(quote, line, cells) >= 0)
            fc_quote_row_note_marks(sheet, cells);
        else if (!read_other_line(quote, cells, fc_origin(quote->path, line), error))
            return false;
    }
    return true;
}

static bool is_same(double one, double other)
{
    return fabs(one - other) <= 1e-9 * fabs(one);
}

static bool read_entries(Quote *quote, GError **error)
{
    bool has_any = false;
    g_auto(FcQuoteOrder) order = fc_quote_order_new();
    for (int32_t line = 1; quote->lines[line - 1]; line++) {
        if (!fc_check_not_cancelled(error))
            return false;
        g_autoptr(GPtrArray) cells = fc_csv_cells(quote->lines[line - 1], quote->sheet.header.separator);
        const int32_t part = part_in(quote, line, cells);
        const FcOrigin origin = fc_origin(quote->path, line);
        if (part < 0) {
            if (line > quote->sheet.header.line &&
                !fc_quote_order_add_other(&order, &quote->sheet, cells, quote->lines[line - 1], origin, error))
                return false;
            continue;
        }
        FcQuoteRow row;
        FcQuotePrice price;
        if (!check_untaxed(cells, origin, error) ||
            !fc_quote_row_read(&row, &quote->sheet, cells, origin, error) ||
            !fc_quote_row_price(&row, &price, error))
            return false;
        fc_quote_order_add_goods(&order, price.line_amount);
        const Entry *earlier = &quote->entries[part];
        if (earlier->line &&
            !(is_same(earlier->price.low, price.low) && is_same(earlier->price.high, price.high) &&
              is_same(earlier->price.watts, price.watts)))
            return fc_fail_at(error, origin, "line %d gives this part another figure; keep one", earlier->line);
        if (price.low < 0 && price.watts < 0)
            fc_warn_at(quote->warnings, origin,
                       "the row has no price, so the part keeps the catalogue's, if there is one");
        quote->entries[part] = (Entry){line, price};
        has_any = true;
    }
    return has_any || fc_fail_at(error, fc_origin(quote->path, 0),
                                 "no row names a part of this fabric; `parts --csv` writes a sheet to fill in");
}

static bool check_rate(const Quote *quote, double usd_rate, GError **error)
{
    const FcCurrency currency = quote->sheet.currency;
    if (!fc_currency_may_be_usd(currency) && usd_rate == 0)
        return fc_fail_at(
            error, fc_origin(quote->path, 0),
            "the quote is in %s, and totals are in USD; give --usd-rate, the dollars that 1 %s buys",
            currency.name, currency.name);
    return usd_rate == 0 || usd_rate == 1 || g_strcmp0(currency.codes, "USD") != 0 ||
           fc_fail_at(error, fc_origin(quote->path, 0), "the quote is in USD already; leave out --usd-rate");
}

/* Whether a row's price is usual for one part, and ten times too low for its whole quantity. */
static bool shows_unit_prices(const Quote *quote, double rate, FcCost *const *costs)
{
    for (int32_t i = 0; quote->parts[i]; i++) {
        const FcQuotePrice *price = &quote->entries[i].price;
        const double usd = rate * price->low;
        if (price->quantity_if_total > 0 && usd >= costs[i]->low_usd / 2 &&
            usd < price->quantity_if_total * costs[i]->low_usd / 10)
            return true;
    }
    return false;
}

/* A bare "price" beside a quantity is that of one part, unless it looks more like the line's total. */
static bool check_against_catalogue(const Quote *quote, int32_t part, const Entry *entry, double usd,
                                    FcCost usual, bool has_unit_prices, GError **error)
{
    const FcOrigin origin = fc_origin(quote->path, entry->line);
    const double quantity = has_unit_prices && usd <= usual.high_usd * 10 ? 0 : entry->price.quantity_if_total;
    if (usual.low_usd <= 0)
        return true;
    if (quantity > 0 && usd > usual.high_usd && usd * usd > quantity * usual.low_usd * usual.high_usd)
        return fc_fail_at(error, origin,
                          "the price may be that of one %s or of the quantity, %.10g; title its column \"unit "
                          "price\" or \"total\"",
                          quote->parts[part], quantity);
    if (usd < usual.low_usd / 10 || usd > usual.high_usd * 10)
        fc_warn_at(quote->warnings, origin,
                   "%.10g USD for one %s is far from the usual %.10g; check the column and its unit", usd,
                   quote->parts[part], usual.low_usd);
    return true;
}

static bool lay_over(const Quote *quote, double rate, FcCost *const *costs, GError **error)
{
    const bool has_unit_prices = shows_unit_prices(quote, rate, costs);
    for (int32_t i = 0; quote->parts[i]; i++) {
        const Entry *entry = &quote->entries[fc_names_find(quote->parts, quote->parts[i])];
        const FcQuotePrice *price = &entry->price;
        if (entry->line && price->low >= 0) {
            if (!check_against_catalogue(quote, i, entry, rate * price->low, *costs[i], has_unit_prices, error))
                return false;
            *costs[i] = (FcCost){rate * price->low, rate * price->high, "quoted", costs[i]->watts};
        }
        if (!entry->line || price->watts < 0)
            continue;
        if (costs[i]->watts > 0 &&
            (price->watts < costs[i]->watts / 100 || price->watts > costs[i]->watts * 100) && price->watts > 0)
            return fc_fail_at(error, fc_origin(quote->path, entry->line),
                              "%.10g W for one %s is a hundred times off the usual %.10g; give the right unit, "
                              "W or kW, in the column's title",
                              price->watts, quote->parts[i], costs[i]->watts);
        costs[i]->watts = price->watts;
    }
    return true;
}

bool fc_quote_apply(const char *path, double usd_rate, const char *const *parts, FcCost *const *costs,
                    FcWarnings *warnings, GError **error)
{
    const FcQuoteFile *file = fc_quote_file_read(path, error);
    if (!file)
        return false;
    g_auto(FcQuoteHeader) header = {.line = file->header_line, .separator = file->separator};
    if (!fc_quote_header_read(&header, file->lines, parts, path, error))
        return false;
    g_autofree Entry *entries = FC_NEW(Entry, g_strv_length((char **)parts));
    Quote quote = {path, file->lines, parts, {.header = header}, entries, warnings};
    return survey(&quote, error) && read_entries(&quote, error) && check_rate(&quote, usd_rate, error) &&
           lay_over(&quote, usd_rate > 0 ? usd_rate : 1, costs, error);
}
