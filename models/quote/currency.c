#include "models/quote/currency.h"

#include "base/scan.h"

static const char iso_codes[] =
    "AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BHD BIF BMD BND BOB BOV BRL BSD BTN BWP BYN BZD "
    "CAD CDF CHE CHF CHW CLF CLP CNH CNY COP COU CRC CUC CUP CVE CZK DJF DKK DOP DZD EGP ERN ETB EUR FJD FKP "
    "GBP GEL GHS GIP GMD GNF GTQ GYD HKD HNL HRK HTG HUF IDR ILS INR IQD IRR ISK JMD JOD JPY KES KGS KHR KMF "
    "KPW KRW KWD KYD KZT LAK LBP LKR LRD LSL LYD MAD MDL MGA MKD MMK MNT MOP MRU MUR MVR MWK MXN MXV MYR MZN "
    "NAD NGN NIO NOK NPR NZD OMR PAB PEN PGK PHP PKR PLN PYG QAR RON RSD RUB RWF SAR SBD SCR SDG SEK SGD SHP "
    "SLE SLL SOS SRD SSP STN SVC SYP SZL THB TJS TMT TND TOP TRY TTD TWD TZS UAH UGX USD USN UYI UYU UYW UZS "
    "VED VES VND VUV WST XAF XAG XAU XBA XBB XBC XBD XCD XCG XDR XOF XPD XPF XPT XSU XUA YER ZAR ZMW ZWG ZWL";

/* Marks are in lower case, without blanks. */
static const struct {
    const char *marks;
    const char *codes;
} local_marks[] = {
    {"$ ＄ dollar dollars", "USD CAD AUD NZD SGD HKD TWD MXN ARS CLP COP UYU DOP BRL"},
    {"us$ u$ american$ americandollar americandollars 美元 美金", "USD"},
    {"c$", "CAD NIO"},
    {"ca$ can$ cdn$ canadian canadian$ canadiandollar canadiandollars", "CAD"},
    {"a$ au$ aus$ australian australian$ australiandollar australiandollars", "AUD"},
    {"nz$ newzealand$ newzealanddollar newzealanddollars", "NZD"},
    {"s$ sg$ singapore$ singaporedollar singaporedollars", "SGD"},
    {"hk$ hongkong$ hongkongdollar hongkongdollars 港币 港幣 港元", "HKD"},
    {"nt$ taiwan$ ntd taiwandollar taiwandollars 台币 台幣", "TWD"},
    {"r$ real reais", "BRL"},
    {"mx$ mex$ mexican$", "MXN"},
    {"₱ peso pesos", "MXN ARS CLP COP UYU DOP PHP"},
    {"€ euro euros евро 欧元", "EUR"},
    {"£ pound pounds sterling", "GBP"},
    {"¥ ￥", "JPY CNY CNH"},
    {"円 yen 日元", "JPY"},
    {"rmb yuan renminbi 人民币 人民幣", "CNY CNH"},
    {"元 圆 圓", "CNY CNH TWD HKD"},
    {"₩ ￦ 원 won", "KRW"},
    {"₹ rs rupee rupees", "INR PKR LKR NPR"},
    {"kr :- skr nkr dkr krona kronor krone kroner kronen krónur", "SEK NOK DKK ISK"},
    {"zł zl złoty złote złotych zloty zlotys zlotych", "PLN"},
    {"kč kc koruna korun koruny", "CZK"},
    {"ft forint forints", "HUF"},
    {"fr sfr franc francs franken", "CHF XOF XAF"},
    {"lei leu", "RON MDL"},
    {"лв lev leva", "BGN"},
    {"₽ руб рублей рублях р ruble rubles rouble roubles", "RUB BYN"},
    {"₴ грн hryvnia", "UAH"},
    {"₺ tl lira", "TRY"},
    {"₪ nis shekel shekels", "ILS"},
    {"dh dhs dirham dirhams", "AED MAD"},
    {"﷼ sr qr riyal riyals rial rials", "SAR QAR OMR IRR"},
    {"din kd dinar dinars", "RSD KWD BHD JOD DZD TND IQD"},
    {"r rand", "ZAR"},
    {"rm ringgit", "MYR"},
    {"rp rupiah", "IDR"},
    {"฿ baht บาท", "THB"},
    {"₫ đ dong đồng", "VND"},
    {"₦ naira", "NGN"},
    {"ksh shilling shillings", "KES TZS UGX"},
    {"s/ soles", "PEN"},
};

static const char doubtful_marks[] =
    ":- all amd ang bam bob bsd cdf che cop cup cve dop gel gip lak mad mdl mop "
    "mru nad pen php ron scr sdg sle sos srd ssp "
    "svc top try xdr real won rs ft fr lei leu lev lira tl nis dh dhs sr qr "
    "din kd r rand rm rp dong kc zl р đ s/ "
    "australian canadian soles 圆 圓";

static bool is_among(const char *list, const char *word)
{
    g_autofree char *padded_list = g_strconcat(" ", list, " ", NULL);
    g_autofree char *padded_word = g_strconcat(" ", word, " ", NULL);
    return strstr(padded_list, padded_word) != NULL;
}

static FcCurrency currency_of(const char *name, const char *codes)
{
    return (FcCurrency){fc_intern_string(name), fc_intern_string(codes)};
}

FcCurrency fc_currency_named(const char *word)
{
    g_autoptr(GString) joined = g_string_new(word);
    g_string_replace(joined, " ", "", 0);
    g_autofree char *lower = g_utf8_strdown(joined->str, -1);
    for (int32_t i = 0; i < FC_COUNT(local_marks); i++) {
        const char *codes = local_marks[i].codes;
        if (is_among(local_marks[i].marks, lower))
            return currency_of(is_among(codes, "USD") ? "USD" : strchr(codes, ' ') ? word : codes, codes);
    }
    g_auto(GStrv) letters = fc_scan("^([a-z]{3})\\$?$", word);
    g_autofree char *code = letters ? g_ascii_strup(letters[1], -1) : NULL;
    if (code && is_among(iso_codes, code))
        return currency_of(code, code);
    const bool is_sign = *word && g_unichar_type(g_utf8_get_char(word)) == G_UNICODE_CURRENCY_SYMBOL;
    return is_sign || fc_scan_finds("(\\$|dollars?)$", word) ? currency_of(word, word) : (FcCurrency){0};
}

bool fc_currency_mark_is_doubtful(const char *word)
{
    g_autofree char *lower = g_utf8_strdown(word, -1);
    return is_among(doubtful_marks, lower) || strcmp(word, "KR") == 0;
}

bool fc_currency_narrow(FcCurrency *known, FcCurrency mark, FcOrigin origin, GError **error)
{
    if (!mark.name)
        return true;
    g_auto(GStrv) codes = g_strsplit(mark.codes, " ", -1);
    bool is_shared = !known->name;
    for (char **code = codes; *code && !is_shared; code++)
        is_shared = is_among(known->codes, *code);
    if (!is_shared)
        return fc_fail_at(error, origin, "the quote has both %s and %s; write it in one currency", known->name,
                          mark.name);
    if (!known->name || strlen(mark.codes) < strlen(known->codes))
        *known = mark;
    return true;
}

bool fc_currency_may_be_usd(FcCurrency currency)
{
    return !currency.name || is_among(currency.codes, "USD");
}
