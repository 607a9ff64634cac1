#include "models/quote/header.h"

#include "base/csv.h"
#include "base/names.h"
#include "base/scan.h"

#define WORD(words) "(?<![a-z])(?:" words ")(?![a-z])"
#define PART_TITLES                                                                                            \
    "(?:(?:mfr|mfg|manufacturer|vendor)\\.? )?(?:(?:part|item|model|product|artikel|article)"                  \
    "(?:[-_ ]?(?:name|number|nummer|num|no|nr|id|code|#)\\.?)?|sku|mpn|p/?n)|name"

enum {
    MAX_COLUMNS = 256
};

/* The first pattern that a title has gives its role. */
static const struct {
    FcQuoteRole role;
    const char *pattern;
} roles[] = {
    {FC_QUOTE_PART, "^(?:" PART_TITLES ")$"},
    {FC_QUOTE_PRICE, "^(usd_)?low\\b"},
    {FC_QUOTE_HIGH, "^(usd_)?high\\b"},
    {FC_QUOTE_CURRENCY,
     "^(?:price )?(?:currency|curr?|ccy|währung|devise|valuta|moneda|waluta)(?:\\W?code)?\\W*$"},
    {FC_QUOTE_DETAIL, WORD("date|valid|validity|until|source|cent(?:er|re)|(?:vat|tax) (?:id|no|number)")},
    {FC_QUOTE_CHARGE,
     WORD("mark.?up|margin|uplift|surcharge|fees?|shipping|freight|duty|tariff|exchange|fx|monthly|annual|"
          "yearly|lease|rental|(?:support|warranty|maintenance|installation|service).(?:price|cost)")},
    {FC_QUOTE_TOTAL, "^(?=.*(?:discounted|(?:after|before).disc)).*" WORD(FC_TOTAL_WORDS)},
    {FC_QUOTE_NET, "discounted|after.disc|disc\\w*\\W+price"},
    {FC_QUOTE_LIST, "before.disc"},
    {FC_QUOTE_DISCOUNT, WORD(FC_DISCOUNT_WORDS "|off")},
    {FC_QUOTE_CHARGE,
     "^(?!.*(?:" FC_PRICE_WORDS "|" WORD("net|gross|excl?|ex|incl|total") ")).*" WORD(FC_TAX_WORDS)},
    {FC_QUOTE_POWER, WORD(FC_POWER_WORDS) "|^k?w$"},
    {FC_QUOTE_PACK, "^(?:(?:pack|package|box)(?:\\W?(?:size|qty|quantity|of))?|(?:units|qty|quantity|pieces|"
                    "pcs|items)\\W*(?:per|/)\\W*(?:" FC_PACK_WORDS ")|price unit|per|preiseinheit|v?pe)$"},
    {FC_QUOTE_QUANTITY,
     WORD("qty|quantity|count|menge|anzahl|antal|aantal|quantité|qté|cantidad|ilość") "|^(?:units|pcs|pieces|"
                                                                                      "数量)$"},
    {FC_QUOTE_TOTAL, WORD(FC_TOTAL_WORDS) "|total|gesamt|^ext(?:ended)?(?:" FC_PRICE_WORDS
                                          ")|\\bline\\W?(?:" FC_PRICE_WORDS "|value|net)"},
    {FC_QUOTE_DETAIL, WORD("weight")},
    {FC_QUOTE_LIST,
     WORD("list|msrp|rrp|gross|brutto") "|(?:list|listen|brutto|catalog(?:ue)?\\W?)(?:" FC_PRICE_WORDS ")"},
    {FC_QUOTE_NET, WORD("net") "|netprice"},
    {FC_QUOTE_PRICE, FC_PRICE_WORDS "|^(?:unit )?rate$"},
    {FC_QUOTE_UNIT, "^(?:unit|each|uom|u/m|unit of measure|einheit)(?:$|\\s*[([])"},
    {FC_QUOTE_DETAIL,
     "^(?:#|line|row|pos|position)\\W*$|" WORD(
         "no|nr|number|id|sku|mpn|pn|p/"
         "n|code|ref|ean|upc|description|notes?|comments?|remarks?|kind|type|use|category|vendor|"
         "supplier|manufacturer|ports|speed|gbps|length|height|rack "
         "units|ru|lead.?time|delivery|eta|weeks|days|warranty|"
         "year|stock|availability")},
};

/* A word that is not understood may be a vendor's name, if it stands before the word for a price. */
static FcQuoteTerms terms_of(const char *title, FcQuoteRole role)
{
    FcQuoteTerms terms = fc_quote_terms(title, role == FC_QUOTE_POWER);
    g_auto(GStrv) rest = fc_scan("^[^([]*?((?:" FC_PRICE_WORDS "|" FC_DISCOUNT_WORDS "|total).*)", title);
    if (terms.unknown && rest && role != FC_QUOTE_POWER)
        terms.unknown = fc_quote_terms(rest[1], false).unknown;
    terms.is_each |= fc_scan_finds("^(usd_)?low\\b", title);
    return terms;
}

static FcQuoteColumn column_titled(const char *title)
{
    FcQuoteRole role = FC_QUOTE_UNKNOWN;
    for (int32_t i = 0; i < FC_COUNT(roles) && role == FC_QUOTE_UNKNOWN; i++)
        role = fc_scan_finds(roles[i].pattern, title) ? roles[i].role : role;
    FcQuoteTerms terms = terms_of(title, role);
    if (role == FC_QUOTE_UNKNOWN && terms.currency.name && !terms.unknown &&
        !fc_currency_mark_is_doubtful(title))
        role = FC_QUOTE_PRICE;
    if (role == FC_QUOTE_POWER && terms.unknown)
        role = FC_QUOTE_UNKNOWN;
    if (role > FC_QUOTE_UNIT && role != FC_QUOTE_POWER)
        terms = (FcQuoteTerms){0};
    return (FcQuoteColumn){fc_intern_string(title), role, terms};
}

/* Beside "part", titles such as "item" and "model" are details. */
static GArray *columns_of(const char *line, char separator)
{
    g_autoptr(GPtrArray) titles = fc_csv_cells(line, separator);
    g_ptr_array_set_size(titles, MIN(FC_LEN(titles), MAX_COLUMNS));
    GArray *columns = FC_ARRAY_OF(FcQuoteColumn);
    bool has_part = false, has_name = false;
    for (int32_t i = 0; i < FC_LEN(titles); i++) {
        has_part |= g_ascii_strcasecmp(titles->pdata[i], "part") == 0;
        has_name |= fc_scan_finds(roles[0].pattern, titles->pdata[i]);
    }
    for (int32_t i = 0; has_name && i < FC_LEN(titles); i++) {
        FcQuoteColumn column = column_titled(titles->pdata[i]);
        if (column.role == FC_QUOTE_PART && has_part && g_ascii_strcasecmp(column.title, "part") != 0)
            column.role = FC_QUOTE_DETAIL;
        g_array_append_val(columns, column);
    }
    return columns;
}

bool fc_quote_is_header(const char *line, char separator)
{
    g_autoptr(GArray) columns = columns_of(line, separator);
    uint32_t found = 0;
    for (int32_t i = 0; i < FC_LEN(columns); i++)
        found |= FC_BIT(FC_ITEMS(columns, FcQuoteColumn)[i].role);
    const uint32_t prices = FC_BIT(FC_QUOTE_PRICE) | FC_BIT(FC_QUOTE_LIST) | FC_BIT(FC_QUOTE_NET);
    return (found & prices) || ((found & FC_BIT(FC_QUOTE_TOTAL)) && (found & FC_BIT(FC_QUOTE_QUANTITY)));
}

static int32_t count_parts(const FcQuoteHeader *header, int32_t place, char *const *lines,
                           const char *const *parts)
{
    int32_t count = 0;
    for (int32_t i = header->line; lines[i]; i++) {
        g_autoptr(GPtrArray) cells = fc_csv_cells(lines[i], header->separator);
        count += place < FC_LEN(cells) && fc_names_find(parts, cells->pdata[place]) >= 0;
    }
    return count;
}

/* Of columns such as "item", "model" and "SKU", the first that names the most parts. The others are details. */
static void choose_part_column(const FcQuoteHeader *header, char *const *lines, const char *const *parts)
{
    enum {
        MAX_CANDIDATES = 8
    };
    FcQuoteColumn *best = NULL;
    for (int32_t i = 0, best_count = 0, tried = 0; i < FC_LEN(header->columns) && tried < MAX_CANDIDATES; i++) {
        FcQuoteColumn *column = &FC_ITEMS(header->columns, FcQuoteColumn)[i];
        if (column->role != FC_QUOTE_PART)
            continue;
        tried++;
        const int32_t count = count_parts(header, i, lines, parts);
        if (best && count <= best_count) {
            column->role = FC_QUOTE_DETAIL;
            continue;
        }
        if (best)
            best->role = FC_QUOTE_DETAIL;
        best = column;
        best_count = count;
    }
}

static bool place_columns(FcQuoteHeader *header, FcOrigin origin, GError **error)
{
    for (FcQuoteRole role = 0; role <= FC_QUOTE_PART; role++)
        header->places[role] = -1;
    for (int32_t i = 0; i < FC_LEN(header->columns); i++) {
        FcQuoteColumn *column = &FC_ITEMS(header->columns, FcQuoteColumn)[i];
        if (column->role > FC_QUOTE_PART)
            continue;
        const int32_t earlier = header->places[column->role];
        if (earlier >= 0)
            return fc_fail_at(error, origin,
                              "two columns could hold the same thing, \"%.40s\" and \"%.40s\"; keep one",
                              fc_quote_column(header, earlier)->title, column->title);
        if (column->terms.unknown && (column->role != FC_QUOTE_UNIT || strpbrk(column->title, "([")))
            return fc_fail_at(
                error, origin,
                "\"%.20s\" in the title \"%.40s\" is not understood; remove it, or if it is a currency, "
                "write its ISO code and give --usd-rate",
                column->terms.unknown, column->title);
        header->places[column->role] = i;
    }
    return true;
}

/* "Unit price" beside a bare "Price": the second can only be the line's total, which the rows must bear out. */
static void find_untitled_total(GArray *columns)
{
    FcQuoteColumn *bare = NULL;
    bool has_each = false, has_quantity = false;
    for (FcQuoteColumn *column = FC_ITEMS(columns, FcQuoteColumn);
         column < FC_ITEMS(columns, FcQuoteColumn) + columns->len; column++) {
        has_quantity |= column->role == FC_QUOTE_QUANTITY;
        has_each |= column->role == FC_QUOTE_PRICE && column->terms.is_each;
        bare = column->role == FC_QUOTE_PRICE && !column->terms.is_each ? column : bare;
    }
    if (bare && has_each && has_quantity)
        bare->role = FC_QUOTE_TOTAL;
}

bool fc_quote_header_read(FcQuoteHeader *header, char *const *lines, const char *const *parts, const char *path,
                          GError **error)
{
    if (header->line > 0) {
        header->columns = columns_of(lines[header->line - 1], header->separator);
        find_untitled_total(header->columns);
        choose_part_column(header, lines, parts);
        return place_columns(header, fc_origin(path, header->line), error);
    }
    for (int32_t i = 0; lines[i]; i++)
        if (fc_scan_finds("(^|[,;\\t])[ \"]*(" PART_TITLES ")[ \"]*([,;\\t]|$)", lines[i]))
            return fc_fail_at(error, fc_origin(path, i + 1),
                              "the header \"%.60s\" has no column for the price of one; title it \"price\"",
                              lines[i]);
    header->columns = columns_of("part,price", ',');
    return place_columns(header, fc_origin(path, 0), error);
}

void fc_quote_header_clear(FcQuoteHeader *header)
{
    g_clear_pointer(&header->columns, g_array_unref);
}
