/* One row of a quote: its figures, and the price and power of one part that follow from them. */
#pragma once

#include "base/numeral.h"
#include "models/quote/header.h"

typedef struct {
    double value;          /* with its multiplier applied; negative where the cell is empty or absent */
    const char *title;     /* of its column */
    FcQuoteTerms terms;    /* of the cell and the title together */
    bool has_percent_sign; /* in the cell itself */
} FcQuoteFigure;

typedef struct {
    FcOrigin origin;
    FcQuoteFigure figures[FC_QUOTE_FIGURE_COUNT];
} FcQuoteRow;

/* What holds for the whole file. */
typedef struct {
    FcQuoteHeader header;
    FcDecimalMarks marks;
    double scale; /* of money, as a note gives it; or 0 */
    FcCurrency currency;
} FcQuoteSheet;

/* Notes the decimal marks that the row's figures prove. */
void fc_quote_row_note_marks(FcQuoteSheet *sheet, const GPtrArray *cells);
/* Every cell that could change the price goes into `row`, or is an error. Narrows the sheet's currency. */
bool fc_quote_row_read(FcQuoteRow *row, FcQuoteSheet *sheet, const GPtrArray *cells, FcOrigin origin,
                       GError **error);

/* A cell's figure, which may be negative, read as in the column of that role; NAN if it has none. */
double fc_quote_signed_figure(const FcQuoteSheet *sheet, FcQuoteRole role, const char *cell);

/* Of one part, in the quote's currency; each is negative where the row gives none. */
typedef struct {
    double low;
    double high;
    double watts;
    double quantity_if_total; /* above 1 where nothing shows that the price is not that of so many; else 0 */
    double line_amount;       /* the least that the whole row costs */
} FcQuotePrice;

/* Fails where the figures contradict each other, or allow two prices. */
bool fc_quote_row_price(const FcQuoteRow *row, FcQuotePrice *price, GError **error);
