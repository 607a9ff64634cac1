/* From a row's figures to the price of one part. Where a figure has several readings, each is tried against the
 * row's other figures, and exactly one price must remain. */
#include <math.h>

#include "base/scan.h"
#include "models/quote/row.h"

enum {
    MAX_READINGS = 4
};

typedef struct {
    FcOrigin origin;
    FcQuoteFigure gross; /* before any discount */
    FcQuoteFigure net;   /* after it, where the row says */
    FcQuoteFigure total;
    FcQuoteFigure discount;
    double quantity; /* negative if not given */
    double pack;
} Line;

static bool is_given(FcQuoteFigure figure)
{
    return figure.value >= 0;
}

/* Vendors round to cents, or to whole units of a large price. */
static bool is_about(double one, double other)
{
    return fabs(one - other) <= 0.0051 + 0.002 * MAX(one, other);
}

/* The quantity may count packs or pieces. */
static bool gives_total(const Line *line, double price)
{
    const double each = line->total.value / line->quantity;
    return is_about(price, each) || is_about(price / line->pack, each);
}

static bool has_total(const Line *line)
{
    return is_given(line->total) && line->quantity > 0;
}

static bool choose_prices(Line *line, const FcQuoteRow *row, GError **error)
{
    const FcQuoteFigure unit = row->figures[FC_QUOTE_UNIT], list = row->figures[FC_QUOTE_LIST];
    FcQuoteFigure price = row->figures[FC_QUOTE_PRICE];
    if (is_given(unit) && is_given(price) &&
        (line->quantity <= 0 || price.terms.is_each || is_given(line->total)))
        return fc_fail_at(error, row->origin,
                          "both \"%.40s\" and \"%.40s\" could hold the price of one; keep one", unit.title,
                          price.title);
    if (is_given(unit)) {
        line->total = is_given(price) ? price : line->total;
        price = unit;
    }
    line->gross = is_given(list) ? list : price;
    if (!is_given(line->net) && is_given(list) && (price.value != list.value || line->discount.value <= 0))
        line->net = price;
    else if (is_given(list) && is_given(price) && price.value != list.value && price.value != line->net.value)
        return fc_fail_at(error, row->origin,
                          "\"%.40s\" is neither the list price nor the net one; remove a column", price.title);
    return !is_given(line->gross) || line->net.value <= line->gross.value ||
           fc_fail_at(error, row->origin,
                      "\"%.40s\" is above \"%.40s\", so it is not the price of one after a discount; keep the "
                      "column that is",
                      line->net.title, line->gross.title);
}

static bool choose_pack(Line *line, const FcQuoteRow *row, GError **error)
{
    const FcQuoteFigure *price = is_given(line->net)     ? &line->net
                                 : is_given(line->gross) ? &line->gross
                                                         : &line->total;
    const FcQuoteFigure *column = &row->figures[FC_QUOTE_PACK];
    const double packs[] = {price->terms.pack, row->figures[FC_QUOTE_UNIT].terms.pack,
                            is_given(*column) ? column->value : column->terms.pack};
    bool is_named = false, is_clear = column->value != 0;
    line->pack = 0;
    for (int32_t i = 0; i < FC_COUNT(packs); i++) {
        is_named |= packs[i] != 0;
        is_clear &= packs[i] <= 0 || line->pack == 0 || packs[i] == line->pack;
        line->pack = MAX(line->pack, packs[i]);
    }
    /* Beside a pack's size, a "unit price" or a total may be that of a pack or of a piece. */
    is_clear &=
        line->pack <= 1 || (price != &line->total && (!price->terms.is_each || packs[0] != 0 || packs[1] != 0));
    is_clear &= !is_named || line->pack > 0;
    line->pack = MAX(line->pack, 1);
    return is_clear || !is_given(*price) ||
           fc_fail_at(error, row->origin,
                      "it is not clear how many parts \"%.40s\" buys%s%.40s; give the price of one, or the "
                      "columns \"price per pack\" and \"pack size\"",
                      price->title, *column->title ? " beside " : "", column->title);
}

/* The prices that the discount could leave. A bare 40 may be a percentage or an amount, and 0.4 a fraction too.
 */
static int32_t list_readings(const Line *line, double *prices)
{
    const double gross = line->gross.value, discount = line->discount.value;
    const FcQuoteTerms *terms = &line->discount.terms;
    const bool is_amount = terms->currency.name || fc_scan_finds("amount|value|betrag", line->discount.title);
    const double bare = discount / MAX(terms->is_percent ? 1 : terms->scale, 1);
    int32_t count = 0;
    if (terms->is_percent || !is_amount)
        prices[count++] = gross * (100 - bare) / 100;
    /* A spreadsheet keeps 40% as 0.4, and may save it so. */
    if ((terms->is_percent || !is_amount) && bare < 1 && !line->discount.has_percent_sign)
        prices[count++] = gross * (1 - bare);
    if (!terms->is_percent && !(terms->is_line && line->quantity > 1))
        prices[count++] = gross - discount;
    if (!terms->is_percent && !terms->is_each && line->quantity > 1)
        prices[count++] = gross - discount / line->quantity;
    return count;
}

static bool apply_discount(const Line *line, double *price, GError **error)
{
    double readings[MAX_READINGS];
    const int32_t count = list_readings(line, readings);
    const bool is_checked = has_total(line) && !gives_total(line, line->gross.value);
    int32_t fitting = 0;
    for (int32_t i = 0; i < count; i++) {
        const bool fits =
            readings[i] >= 0 && (is_given(line->net) ? is_about(readings[i], line->net.value)
                                                     : !is_checked || gives_total(line, readings[i]));
        fitting += fits && (fitting == 0 || !is_about(readings[i], *price));
        *price = fits && fitting == 1 ? readings[i] : *price;
    }
    if (fitting == 0)
        return fc_fail_at(
            error, line->origin,
            "\"%.40s\" less \"%.40s\" %s%.40s%s; correct the row, or keep only the price that is paid",
            line->gross.title, line->discount.title,
            is_given(line->net) || is_checked ? "does not give \"" : "is below zero",
            is_given(line->net) ? line->net.title
            : is_checked        ? line->total.title
                                : "",
            is_given(line->net) || is_checked ? "\"" : "");
    return fitting == 1 ||
           fc_fail_at(error, line->origin,
                      "\"%.40s\" is ambiguous: it may be a percentage, or an amount off each part or off the "
                      "line; write it like 40%%, or title it \"discount amount each\"",
                      line->discount.title);
}

static bool price_paid(const Line *line, double *price, GError **error)
{
    const bool has_discount = line->discount.value > 0;
    if (!is_given(line->gross) && !is_given(line->net)) {
        *price = has_total(line) ? line->total.value / line->quantity : -1;
        return !is_given(line->total) || (has_total(line) && !has_discount) ||
               fc_fail_at(error, line->origin,
                          "\"%.40s\" does not give the price of one, %s%.40s; add a column \"unit price\"",
                          line->total.title,
                          has_discount ? "as it may be before or after " : "for want of a quantity",
                          has_discount ? line->discount.title : "");
    }
    if (has_discount && !is_given(line->net) && has_total(line) && gives_total(line, line->gross.value) &&
        !fc_scan_finds("before|list|gross", line->total.title))
        return fc_fail_at(
            error, line->origin,
            "\"%.40s\" is the quantity times \"%.40s\", with nothing off for \"%.40s\"; title the "
            "price \"net price\" if the discount is already in it, or else the total \"total "
            "before discount\"",
            line->total.title, line->gross.title, line->discount.title);
    *price = line->gross.value;
    if (has_discount && is_given(line->gross) && !apply_discount(line, price, error))
        return false;
    *price = is_given(line->net) ? line->net.value : *price;
    return !has_total(line) || gives_total(line, *price) ||
           (is_given(line->gross) && gives_total(line, line->gross.value)) ||
           fc_fail_at(error, line->origin,
                      "\"%.40s\" is %.10g, but %.10g parts at %.10g cost %.10g; correct the row, or remove the "
                      "column that is not to count",
                      line->total.title, line->total.value, line->quantity, *price, line->quantity * *price);
}

bool fc_quote_row_price(const FcQuoteRow *row, FcQuotePrice *price, GError **error)
{
    const FcQuoteFigure *figures = row->figures, *power = &figures[FC_QUOTE_POWER],
                        *high = &figures[FC_QUOTE_HIGH];
    Line line = {row->origin, .net = figures[FC_QUOTE_NET], .total = figures[FC_QUOTE_TOTAL],
                 .discount = figures[FC_QUOTE_DISCOUNT], .quantity = figures[FC_QUOTE_QUANTITY].value};
    double paid = -1;
    if (!choose_prices(&line, row, error) || !choose_pack(&line, row, error) ||
        !price_paid(&line, &paid, error))
        return false;
    if (is_given(*high) && (paid < 0 || high->value < MAX(paid, line.gross.value)))
        return fc_fail_at(error, row->origin,
                          "the high price has no lower one beside it; give both, low first");
    if (is_given(*power) && power->terms.is_line && line.quantity <= 0)
        return fc_fail_at(error, row->origin,
                          "\"%.40s\" does not give the power of one part; add a column \"quantity\"",
                          power->title);
    const double kept = line.gross.value > 0 ? paid / line.gross.value : 1;
    const bool is_each =
        has_total(&line) || line.gross.terms.is_each || line.net.terms.is_each || line.pack > 1;
    const bool is_total_paid = is_given(line.total) && (!has_total(&line) || gives_total(&line, paid));
    const double amount =
        is_total_paid ? line.total.value : MAX(paid, 0) / line.pack * (line.quantity < 0 ? 1 : line.quantity);
    *price = (FcQuotePrice){paid / line.pack, MAX(paid, is_given(*high) ? high->value * kept : -1) / line.pack,
                            power->value / (is_given(*power) && power->terms.is_line ? line.quantity : 1),
                            is_each || line.quantity <= 1 ? 0 : line.quantity, amount};
    return true;
}
