#include "models/quote/terms.h"

#include "base/numeral.h"
#include "base/scan.h"

enum {
    MAX_WORDS = 200
};

/* Words, whole numbers and signs. A mark of several letters, such as US$ or "Canadian dollars", is one word. */
static GStrv words_of(const char *text)
{
    static const char pattern[] =
        ":-|(?:\\p{L}{3,}(?:an|ese)|fiji|brunei|barbados|new zealand|singapore|hong kong|taiwan) "
        "(?:dollars?|\\$(?! ?\\d))|\\b(?:australian|canadian|aus?|(?-i:CAN?)|cdn|nz|sg|hk|nt|mx) "
        "\\$|u\\.s\\b|\\bs/|(?![km]\\$)[a-z]{1,3}\\$|"
        "人民[币幣]|美[元金]|[日欧港]元|[港台][币幣]|[单単][价価]|[价価]格|百万|[\\p{Han}\\p{Hangul}\\p{Sc}%/"
        "()[\\]]|"
        "\\d+(?:[.,']\\d{3})*(?:s\\b)?|(?:(?![\\p{Han}\\p{Hangul}])[\\p{L}\\p{M}])+|[^\\s\\p{P}\\p{Z}]";
    static GRegex *regex;
    if (g_once_init_enter(&regex))
        g_once_init_leave(&regex, g_regex_new(pattern, G_REGEX_CASELESS, 0, NULL));
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_autoptr(GMatchInfo) match = NULL;
    g_regex_match(regex, valid, 0, &match);
    for (int32_t i = 0; i < MAX_WORDS && g_match_info_matches(match); i++, g_match_info_next(match, NULL)) {
        g_autofree char *found = g_match_info_fetch(match, 0);
        g_strv_builder_add(words, found);
    }
    return g_strv_builder_end(words);
}

/* 0 if the word is no multiplier. */
static double scale_of(const char *word)
{
    return fc_scan_finds("^(k|thousands?|tsd|tausend|tys|тыс|000s?|1[.,']?000s?|千|천)$", word) ? 1e3
           : fc_scan_finds("^(万|萬|만)$", word)                                                ? 1e4
           : fc_scan_finds("^lakhs?$", word)                                                    ? 1e5
           : fc_scan_finds("^(m|mm|mn|mio|millions?|百万)$", word)                              ? 1e6
                                                                                                : 0;
}

/* A currency, or one with a prefix as in kUSD, TEUR and Mkr, which sets `scale`. */
static FcCurrency currency_in(const char *word, double *scale)
{
    const FcCurrency whole = fc_currency_named(word);
    if (whole.name || fc_scan_finds("^(?:" FC_TAX_WORDS ")$", word) || !fc_scan_finds("^[ktm]..", word) ||
        fc_currency_mark_is_doubtful(word + 1))
        return whole;
    const FcCurrency rest = fc_currency_named(word + 1);
    if (rest.name)
        *scale = g_ascii_tolower(*word) == 'm' ? 1e6 : 1e3;
    return rest;
}

static bool is_per(const char *word)
{
    return fc_scan_finds("^(per|pro|je|par|for|/)$", word);
}

static bool is_harmless(const char *word)
{
    return fc_scan_finds("^(?:" FC_PRICE_WORDS "|" FC_EACH_WORDS "|" FC_TOTAL_WORDS "|" FC_DISCOUNT_WORDS
                         "|listen|list|netto|net|brutto|gross|line)+$",
                         word) ||
           fc_scan_finds(
               "^(?:" FC_TAX_WORDS
               "|one|msrp|rrp|catalog(ue)?|discounted|before|after|off|percent(age)?|pct|value|rate|"
               "low|high|in|of|x|us|u\\.s|ex|excl|excluding|without|incl|inkl|including|ht|ttc|quoted?|"
               "final|20\\d\\d|[()[\\]])$",
               word);
}

/* Each of these returns whether it understood the word. */
static bool read_power_word(FcQuoteTerms *terms, const char *word)
{
    const bool is_kilo = fc_scan_finds("^(kw|kilowatts?)$", word);
    if (is_kilo || fc_scan_finds("^(w|watts?)$", word))
        terms->scale = is_kilo ? 1e3 : 1;
    return fc_scan_finds("^(?:" FC_POWER_WORDS "|" FC_EACH_WORDS "|" FC_TOTAL_WORDS
                         "|k?w|kilowatts?|typ|typical|max|maximum|rated|draw|usage|in|per|[/()[\\]])$",
                         word);
}

static bool read_pack_word(FcQuoteTerms *terms, const char *previous, const char *word, const char *next)
{
    double count = 0;
    if (fc_scan_finds("^(?:" FC_PACK_WORDS ")$", word)) {
        terms->pack = terms->pack > 0 ? terms->pack : -1;
        return true;
    }
    const bool is_count = is_per(previous) || terms->pack < 0 ||
                          fc_scan_finds("^(?:" FC_PACK_WORDS "|pcs|pieces|units|stück|stk)$", next);
    if (!is_count || fc_numeral_parse(word, strchr(word, '.') ? ',' : '.', &count) != FC_NUMERAL_READ ||
        count < 1)
        return false;
    terms->pack = count;
    return true;
}

static bool read_money_word(FcQuoteTerms *terms, const char *previous, const char *word)
{
    double scale = is_per(previous) ? 0 : scale_of(word);
    const FcCurrency currency = currency_in(word, &scale);
    if (!fc_currency_narrow(&terms->currency, currency, FC_COMMAND_LINE, NULL) ||
        (scale > 0 && terms->scale > 0))
        return false;
    terms->scale = MAX(terms->scale, scale);
    terms->is_percent |= fc_scan_finds("^(%|percent|pct)", word);
    return scale > 0 || currency.name || *word == '%' || is_per(word) || is_harmless(word);
}

FcQuoteTerms fc_quote_terms(const char *text, bool is_power)
{
    FcQuoteTerms terms = {0};
    g_auto(GStrv) words = words_of(text);
    for (int32_t i = 0; words[i]; i++) {
        const char *previous = i > 0 ? words[i - 1] : "";
        terms.is_each |= fc_scan_finds("^(?:" FC_EACH_WORDS ")(?:" FC_PRICE_WORDS ")?$", words[i]);
        terms.is_line |= fc_scan_finds("^(?:(?:sub)?total|line|ext|extended|gesamt.*)$", words[i]);
        const bool is_known =
            is_power ? read_power_word(&terms, words[i])
                     : read_pack_word(&terms, previous, words[i], words[i + 1] ? words[i + 1] : "") ||
                           read_money_word(&terms, previous, words[i]);
        if (!is_known && !terms.unknown)
            terms.unknown = fc_intern_string(words[i]);
    }
    return terms;
}

/* Whether the words round one show it to be a currency: "in Turkish lira", "(Ft)", "Currency: Ft", "500 RON".
 */
static bool is_set_off(char **words, int32_t i)
{
    bool speaks_of_money = false;
    for (int32_t j = 0; j < i; j++) {
        if (speaks_of_money && i - j <= 3 && g_ascii_strcasecmp(words[j], "in") == 0 &&
            (j + 1 == i || !fc_scan_finds("^(all|amd|top|.)$", words[i])))
            return true;
        speaks_of_money |=
            fc_scan_finds("^(?:" FC_PRICE_WORDS "|amounts?|figures|values|quoted?|quotation|offer)$", words[j]);
    }
    const bool ends = !words[i + 1] || !g_unichar_isalnum(g_utf8_get_char(words[i + 1]));
    const bool follows_figure =
        i > 0 && g_ascii_isdigit(*words[i - 1]) && !fc_scan_finds("^(?:amd|xdr|(?-i)ft|.)$", words[i]);
    return i > 0 && ends &&
           (follows_figure ||
            fc_scan_finds("^(?:in|en|em|[iwv([]|currency|währung|valuta|devise|árak|" FC_PRICE_WORDS ")$",
                          words[i - 1]));
}

/* A currency's name inside another name, as in "Sterling Road" or "Euro Computers". */
static bool is_proper_name(const char *text, const char *word, const char *next)
{
    return fc_scan_finds("^(?-i)\\p{Lu}\\p{Ll}{3,}$", word) && g_unichar_isupper(g_utf8_get_char(next)) &&
           !is_harmless(next) && !fc_currency_named(next).name &&
           !fc_scan_finds(FC_PRICE_WORDS "|pricing|amount|figures|values|currency|währung|\\bin\\b", text) &&
           !fc_scan_finds("^(?:offer|quotation|invoice|angebot|only)", next);
}

bool fc_quote_includes_tax(const char *text)
{
    return fc_scan_finds(
               "\\b(?:in[ck]l?|includ(?:es?|ing)|in[ck]lusive?|(?:" FC_PRICE_WORDS
               ")e?(?: are)? \\(?(?:with|after|mit)|enthalten)\\b"
               "(?:[\\W\\d]|of|all|and|the|sales|applicable|shipping|gesetzl\\w*){0,24}\\b(?:" FC_TAX_WORDS
               ")\\b(?! ?(?:id|no|number|invoice)\\b)|\\b(?:" FC_TAX_WORDS ")\\b(?:[\\W\\d]|is|are){0,12}"
               "(?:included|inclusive|incl|inclus\\w*|incluido)\\b|\\bttc\\b",
               text) &&
           !fc_scan_finds("(?:\\bnot|n't|\\bnicht|\\bnon)\\W+(?:\\w+ )?(?:in[ck]|enthalten)|\\bno (?:\\w+ "
                          ")?(?:" FC_TAX_WORDS ")\\b",
                          text);
}

/* What a note gives as the currency counts as one, known or not. */
static FcCurrency declared_currency(const char *note)
{
    g_auto(GStrv) found =
        fc_scan("(?:\\bcurrency\\s*[:=,;\\t]|\\b(?:prices|amounts)(?: are)?(?: quoted| given| shown)? in )"
                "[\\s\"]*([^\\s\",;.()]+)[\\s\",;.]*$",
                note);
    const char *word = found ? fc_quote_terms(found[1], false).unknown : NULL;
    return (FcCurrency){word, word};
}

bool fc_quote_scan_text(const char *text, FcOrigin origin, FcCurrency *currency, double *scale, GError **error)
{
    g_auto(GStrv) words = words_of(text);
    for (int32_t i = 0; words[i]; i++) {
        const char *previous = i > 0 ? words[i - 1] : "", *next = words[i + 1] ? words[i + 1] : "";
        double own_scale = 0;
        const FcCurrency mark = currency_in(words[i], &own_scale);
        const bool is_doubtful =
            (fc_currency_mark_is_doubtful(words[i]) || (mark.name && is_proper_name(text, words[i], next))) &&
            !(scale && is_set_off(words, i));
        if (!is_doubtful && !fc_currency_narrow(currency, mark, origin, error))
            return false;
        const bool is_number = g_ascii_isdigit(*words[i]) && *words[i] != '0';
        if (!mark.name && (fc_scan_finds("^(in|x)$", previous) ||
                           (!is_number && (fc_currency_named(previous).name || fc_currency_named(next).name))))
            own_scale = scale_of(words[i]);
        /* After a figure, as in "budget: 500 kUSD", the multiplier is that figure's alone. */
        if (scale && own_scale > 0 && !g_ascii_isdigit(*previous))
            *scale = own_scale;
    }
    return !scale || fc_currency_narrow(currency, declared_currency(text), origin, error);
}
