/* Finds a discount on the whole order in a quote's rows: a credit, or a total below the sum of the lines. */
#pragma once

#include "models/quote/row.h"

/* The rows so far. */
typedef struct {
    double goods;    /* their sum, without tax and shipping */
    GArray *running; /* double: their sum with those, before the first row and after each */
} FcQuoteOrder;

FcQuoteOrder fc_quote_order_new(void);
void fc_quote_order_clear(FcQuoteOrder *order);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FcQuoteOrder, fc_quote_order_clear)

void fc_quote_order_add_goods(FcQuoteOrder *order, double amount);
/* For a row below the header that names no part of the fabric. */
bool fc_quote_order_add_other(FcQuoteOrder *order, const FcQuoteSheet *sheet, const GPtrArray *cells,
                              const char *line, FcOrigin origin, GError **error);

/* Whether the line sums up others. */
bool fc_quote_is_total(const char *line);
