/* What each column of a quote holds, from its title. */
#pragma once

#include "models/quote/terms.h"

typedef enum {
    /* A quote has at most one column of each of these. */
    FC_QUOTE_PRICE,
    FC_QUOTE_LIST, /* the price before a discount */
    FC_QUOTE_NET,  /* the price after it */
    FC_QUOTE_HIGH,
    FC_QUOTE_TOTAL,
    FC_QUOTE_DISCOUNT,
    FC_QUOTE_UNIT, /* a unit of sale, or a price */
    FC_QUOTE_QUANTITY,
    FC_QUOTE_PACK,
    FC_QUOTE_POWER,
    FC_QUOTE_FIGURE_COUNT,
    FC_QUOTE_PART = FC_QUOTE_FIGURE_COUNT,
    /* It may have several of these. */
    FC_QUOTE_CURRENCY,
    FC_QUOTE_CHARGE, /* tax, shipping and the like */
    FC_QUOTE_DETAIL, /* has no bearing on the price */
    FC_QUOTE_UNKNOWN,
} FcQuoteRole;

typedef struct {
    const char *title; /* interned */
    FcQuoteRole role;
    FcQuoteTerms terms;
} FcQuoteColumn;

typedef struct {
    int32_t line; /* 0 if the file has no header */
    char separator;
    GArray *columns;                   /* FcQuoteColumn */
    int32_t places[FC_QUOTE_PART + 1]; /* by role; -1 where there is no such column */
} FcQuoteHeader;

/* Without a header, the columns are the part and its price. Of several columns that could name the parts, the
 * one with the most of `parts` does. `header` starts with only its line and separator, and is to be cleared
 * even on failure. */
bool fc_quote_header_read(FcQuoteHeader *header, char *const *lines, const char *const *parts, const char *path,
                          GError **error);
void fc_quote_header_clear(FcQuoteHeader *header);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FcQuoteHeader, fc_quote_header_clear)

/* Whether the line titles a part and its price. */
bool fc_quote_is_header(const char *line, char separator);

static inline const FcQuoteColumn *fc_quote_column(const FcQuoteHeader *header, int32_t place)
{
    return &FC_ITEMS(header->columns, FcQuoteColumn)[place];
}
