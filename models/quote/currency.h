/* The marks by which people name a currency: ISO 4217 codes, signs and local words. */
#pragma once

#include "base/error.h"

/* All zeros where none is named. */
typedef struct {
    const char *name;  /* interned: its code, or the mark if several currencies use that */
    const char *codes; /* interned: of the currencies that it may be, joined by blanks */
} FcCurrency;

/* The currency that one word names, in any letter case. */
FcCurrency fc_currency_named(const char *word);

/* Whether a mark is also an ordinary word or abbreviation, as ALL, AMD and ft are. */
bool fc_currency_mark_is_doubtful(const char *word);

/* Narrows `known` by another mark, as "CAD" narrows "$". Fails if no currency has both. */
bool fc_currency_narrow(FcCurrency *known, FcCurrency mark, FcOrigin origin, GError **error);

/* True also for a bare "$", and where none is named. */
bool fc_currency_may_be_usd(FcCurrency currency);
