/* The words that stand beside a quote's figures, in a cell, a column's title or a note. */
#pragma once

#include "models/quote/currency.h"

/* Patterns for fc_scan. */
#define FC_PRICE_WORDS "prices?|costs?|preis|prix|precio|prezzo|preço|pris|prijs|cena|单价|単価|价格|価格"
#define FC_EACH_WORDS "units?|unitaire|unitario|each|ea|pieces?|pcs?|items?|part|einzel|stück|stk|st|单价|単価"
#define FC_PACK_WORDS "packs?|pk|package|box|bundle|carton|case|set|kit|lot"
#define FC_TOTAL_WORDS "(?:sub)?total|extended|ext|summe|sum|gesamt|amount|betrag|montant"
#define FC_DISCOUNT_WORDS "discounts?|disc|rebates?|rabatt?|nachlass|remise|sconto|descuento|korting|savings?"
#define FC_TAX_WORDS "tax|taxes|vat|gst|hst|mwst|ust|tva|iva|btw|moms"
#define FC_POWER_WORDS "power|watts?|wattage|tdp|leistung|consumption"

typedef struct {
    double scale; /* 1000 for "k USD" or "kW"; 0 if none is named */
    double pack;  /* 10 for "per 10" or "box of 10"; -1 for "per box"; 0 if none is named */
    bool is_percent;
    bool is_each; /* "unit", "each" */
    bool is_line; /* "total", "line" */
    FcCurrency currency;
    const char *unknown; /* interned: the first word that is not understood, or NULL */
} FcQuoteTerms;

/* Reads text in which every word bears on a figure: of money, or else of power. */
FcQuoteTerms fc_quote_terms(const char *text, bool is_power);

/* Whether the text says that prices include a tax. */
bool fc_quote_includes_tax(const char *text);

/* Looks in free text for a currency, and narrows `currency` by it. A note, which speaks of the whole quote, may
 * also name its scale; for a part's description, `scale` is NULL. */
bool fc_quote_scan_text(const char *text, FcOrigin origin, FcCurrency *currency, double *scale, GError **error);
