#include "models/quote/order.h"

#include <math.h>

#include "base/scan.h"

#define CHARGE_WORDS FC_TAX_WORDS "|shipping|freight|delivery|handling|duty|versand|fracht"

FcQuoteOrder fc_quote_order_new(void)
{
    FcQuoteOrder order = {0, FC_ARRAY_OF(double)};
    g_array_append_val(order.running, order.goods);
    return order;
}

void fc_quote_order_clear(FcQuoteOrder *order)
{
    g_clear_pointer(&order->running, g_array_unref);
}

static double running_sum(const FcQuoteOrder *order)
{
    return g_array_index(order->running, double, order->running->len - 1);
}

static void add_amount(FcQuoteOrder *order, double amount)
{
    const double sum = running_sum(order) + amount;
    g_array_append_val(order->running, sum);
}

void fc_quote_order_add_goods(FcQuoteOrder *order, double amount)
{
    order->goods += amount;
    add_amount(order, amount);
}

bool fc_quote_is_total(const char *line)
{
    return fc_scan_finds("^\\W*(?:(?:grand|net|list|order|quote|final|sub)[- ])?(?:" FC_TOTAL_WORDS
                         "|zwischensumme|gesamt(?:summe|betrag|preis)|end(?:summe|betrag|preis))\\b",
                         line);
}

/* Vendors round a total, and the lines in it. */
static double rounding(double sum)
{
    return 0.002 * sum;
}

/* A subtotal is the sum of the last few rows. */
static bool is_subtotal(const FcQuoteOrder *order, double amount)
{
    for (int32_t i = 0; i < FC_LEN(order->running); i++)
        if (fabs(running_sum(order) - g_array_index(order->running, double, i) - amount) <= rounding(amount))
            return true;
    return false;
}

static double figure_in(const FcQuoteSheet *sheet, const GPtrArray *cells, FcQuoteRole role)
{
    const int32_t place = sheet->header.places[role];
    return place >= 0 && place < FC_LEN(cells) ? fc_quote_signed_figure(sheet, role, cells->pdata[place]) : NAN;
}

/* NAN if the row has none. A row of two cells is a label and its amount, whatever the columns. */
static double amount_in(const FcQuoteSheet *sheet, const GPtrArray *cells, double quantity)
{
    static const FcQuoteRole roles[] = {FC_QUOTE_TOTAL, FC_QUOTE_NET, FC_QUOTE_PRICE, FC_QUOTE_LIST};
    for (int32_t i = 0; i < FC_COUNT(roles); i++) {
        const double figure = figure_in(sheet, cells, roles[i]);
        if (!isnan(figure))
            return roles[i] == FC_QUOTE_TOTAL || isnan(quantity) ? figure : figure * quantity;
    }
    return FC_LEN(cells) == 2 ? fc_quote_signed_figure(sheet, FC_QUOTE_TOTAL, cells->pdata[1]) : NAN;
}

static bool names_a_charge(const char *line)
{
    return fc_scan_finds("\\b(?:" CHARGE_WORDS ")\\b", line) &&
           !fc_scan_finds("\\b(?:in[ck]l?|including|ex[ck]?l?|excluding|before|after|pre|with|without|zzgl)\\b",
                          line);
}

bool fc_quote_order_add_other(FcQuoteOrder *order, const FcQuoteSheet *sheet, const GPtrArray *cells,
                              const char *line, FcOrigin origin, GError **error)
{
    const double quantity = figure_in(sheet, cells, FC_QUOTE_QUANTITY);
    const bool is_total =
        fc_quote_is_total(line) ||
        (isnan(quantity) &&
         fc_scan_finds(
             "^[\\W\\d]*$|\\b(?:total|payable|(?:you|to) pay)\\b|\\b(?:your|our|special|final|offer|deal|"
             "net|package|bundle|project|agreed)\\W+(?:" FC_PRICE_WORDS ")\\b",
             line));
    const double amount = amount_in(sheet, cells, is_total ? NAN : quantity);
    const bool sums_another_column = is_total &&
                                     fc_scan_finds("\\b(?:" FC_DISCOUNT_WORDS "|" FC_POWER_WORDS
                                                   "|weight|qty|quantity|items|units|pieces|pages)\\b",
                                                   line) &&
                                     !fc_scan_finds("\\b(?:after|less|with|incl)", line);
    if (isnan(amount) || fabs(amount) <= (is_total ? 0 : 1) || sums_another_column)
        return true;
    if (amount < 0 ||
        fc_scan_finds("^\\W*less\\b|\\b(?:credit(?! card| terms| limit)|trade.?in|buy.?back|allowance|coupon|"
                      "voucher|promotion(?:al)?|gutschrift)\\b",
                      line))
        return fc_fail_at(error, origin,
                          "\"%.60s\" is a discount on the whole order; work it into each part's row, and "
                          "remove the line",
                          line);
    if (names_a_charge(line))
        add_amount(order, is_total ? 0 : amount);
    else if (!is_total)
        fc_quote_order_add_goods(order, amount);
    else if (amount < order->goods - rounding(order->goods) && !is_subtotal(order, amount))
        return fc_fail_at(error, origin,
                          "\"%.60s\" is below the sum of the lines, %.10g, as after a discount on the whole "
                          "order; give each row the price that is paid for one, or remove the line",
                          line, order->goods);
    return true;
}
