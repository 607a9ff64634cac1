#include "tests/support.h"

static json_t *bill_with(const char *quote, const char *options)
{
    return answer("parts superpod-256 --prices %s %s", scratch_file("quote.csv", quote), options);
}

static const char *refusal_of(const char *quote)
{
    return refusal("parts superpod-256 --prices %s", scratch_file("quote.csv", quote));
}

TEST(a_quote_gives_the_same_price_however_it_was_saved)
{
    static const char *const quotes[] = {
        "qm9700,31250.5",
        "Part,Description,price\nqm9700,\"Switch, 19\"\"\n64 ports\",31250.5\n",
        "part,price\nqm9700,31250.50\n",
        "\xef\xbb\xbfOffer 17;;\r\n\r\nItem;Qty;Unit price;Total price\r\nQM9700 "
        ";12;31.250,50;375.006,00\r\n;;;\r\n",
        "Model,Price (USD)\n\"qm9700\",\"$31,250.50\"\n",
        "name\tcost\nqm9700\tUS$ 31 250,5\n",
        "qm9700;31'250.50 USD\nqm9700;31250,5\n",
        "part;price\nqm9700;31\xe2\x80\xaf"
        "250,50\n",
    };
    for (int32_t i = 0; i < FC_COUNT(quotes); i++) {
        json_t *bill = bill_with(quotes[i], "");
        ck_assert_msg(number(bill, "items.0.usd_low") == 31250.5 && number(bill, "items.1.usd_high") == 31250.5,
                      "%s", quotes[i]);
        ck_assert_str_eq(string(bill, "items.0.source"), "quoted");
        ck_assert_double_eq(number(bill, "items.0.watts"), 747);
    }
}

TEST(a_mark_before_three_digits_groups_thousands)
{
    static const struct {
        const char *text;
        double usd;
    } cases[] = {{"1.249", 1249},        {"1,249", 1249},     {"1,25", 1.25},         {"0.125", 0.125},
                 {"1.249.000", 1249000}, {"36.000,-", 36000}, {"1249.125", 1249.125}, {"0", 0}};
    for (int32_t i = 0; i < FC_COUNT(cases); i++)
        ck_assert_double_eq(number(bill_with(text_of("qm9700;%s", cases[i].text), ""), "items.0.usd_low"),
                            cases[i].usd);
    assert_mentions(string(bill_with("qm9700;1,249", ""), "warnings"),
                    "quote.csv:1: \"1,249\" is read as 1249");
    ck_assert_ptr_null(strstr(string(bill_with("qm9700;1.249", ""), "warnings"), "is read as"));
    static const char *const others[] = {"36k", "-5",  "1,2,3",   "12,34.5",   "TBD",
                                         "1e9", "nan", "100-200", "9999999999"};
    for (int32_t i = 0; i < FC_COUNT(others); i++)
        assert_mentions(refusal_of(text_of("\nqm9700;%s", others[i])), "quote.csv:2: ");
}

TEST(another_currency_needs_its_rate_wherever_it_is_named)
{
    static const char *const quotes[] = {"qm9700;30.000,00 €",
                                         "qm9700;30.000,00 \x80",
                                         "part;Preis (EUR)\nqm9700;30000",
                                         "All prices in euro\npart;price\nqm9700;30000",
                                         "qm9700;30000\nPrices in euros",
                                         "part,price,currency\nqm9700,30000,EUR",
                                         "part;price;total\nqm9700;30000;360.000 €",
                                         "part;price;Total (EUR)\nqm9700;30000;1"};
    for (int32_t i = 0; i < FC_COUNT(quotes); i++) {
        assert_mentions(refusal_of(quotes[i]), "the quote is in EUR, and totals are in USD; give --usd-rate");
        ck_assert_double_eq(number(bill_with(quotes[i], "--usd-rate 1.25"), "items.0.usd_low"), 37500);
    }
    assert_mentions(refusal_of("qm9700;C$30000"), "the quote is in C$");
    assert_mentions(refusal_of("qm9700;£30000\ncx7;$900"), "quote.csv:2: the quote has both GBP and USD");
}

TEST(an_ambiguous_quote_is_refused_and_an_unused_row_is_named)
{
    assert_mentions(refusal_of("part,price\nqm9700,36,000"), "quote.csv:2: the row has more than 2 cells");
    assert_mentions(refusal_of("qm9700;12;36000"), "more than 2 cells");
    assert_mentions(refusal_of("part;list price;net price\nqm9700;2;1"), "quote.csv:1: two columns could hold");
    assert_mentions(refusal_of("qm9700,1\nqm9700,2"), "quote.csv:2: line 1 gives this part another figure");
    assert_mentions(refusal_of("part,low,high\nqm9700,2,1"), "low first");
    assert_mentions(string(bill_with("qm9700,", ""), "warnings"), "quote.csv:1: the row has no price");
    assert_mentions(refusal_of("Part,Qty\nqm9700,12"), "quote.csv:1: the header has no column for the price");
    assert_mentions(refusal_of("Part,Qty,Line price\nqm9700,12,375000"), "no column for the price");
    assert_mentions(string(bill_with("part,price (k USD)\nqm9700,31.25", ""), "warnings"),
                    "quote.csv:2: 31.25 USD for one qm9700 is far from");
    ck_assert_double_eq(
        number(bill_with("Part,Low (USD),High (USD),Power (W)\nqm9700,30000,31000,700", ""), "items.0.watts"),
        700);
    assert_mentions(refusal_of(""), "no row names a part");
    assert_mentions(string(bill_with("qm9700,1\nqm9790,2", ""), "warnings"),
                    "quote.csv:2: \"qm9790\" is no part of this fabric, so the row is not used; the nearest "
                    "name is qm9700");
}

TEST(the_sheet_that_parts_writes_can_be_filled_in)
{
    const char *sheet = shell_run("fabricast parts superpod-256 --csv").out;
    json_t *before = answer("parts superpod-256");
    json_t *after = bill_with(with_replaced(sheet, "256,1250,2200,unconfirmed,24.9", "256,900,1000,,30"), "");
    ck_assert_double_eq(number(after, "cost_usd.low"), number(before, "cost_usd.low") + 256 * (900 - 1250));
    ck_assert_double_eq(number(after, "cost_usd.high"), number(before, "cost_usd.high") + 256 * (1000 - 2200));
    assert_near(number(after, "power_kw"), number(before, "power_kw") + 0.256 * 5.1, 1e-9);
    ck_assert(json_is_false(field(after, "indicative")));
}
