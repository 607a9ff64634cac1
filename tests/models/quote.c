#include "models/quote/quote.h"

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

TEST(a_comma_and_a_quote_within_a_cell_join_no_rows_of_a_quote_with_semicolons)
{
    json_t *bill =
        bill_with("Part;Description;Price\ncx7;adapter, \"tall;1500\nqm9700;rack 19\";31250,50\n", "");
    ck_assert_double_eq(number(bill, "items.0.usd_low"), 31250.5);
    assert_mentions(refusal_of("Part;Description;Price\ncx7;\"a\nb\";1500\nqm9700;c;much\n"), "quote.csv:4: ");
}

TEST(a_mark_before_three_digits_groups_thousands)
{
    static const struct {
        const char *text;
        double usd;
    } cases[] = {{"1.249", 1249},     {"3,1E+04", 31000},     {"36k", 36000},
                 {"1,25", 1.25},      {"0.125", 0.125},       {"1.249.000", 1249000},
                 {"36.000,-", 36000}, {"1249.125", 1249.125}, {"0", 0}};
    for (int32_t i = 0; i < FC_COUNT(cases); i++)
        ck_assert_double_eq(number(bill_with(text_of("qm9700;%s", cases[i].text), ""), "items.0.usd_low"),
                            cases[i].usd);
    for (const char *const *quote =
             FC_NAMES("qm9700;1,249", "qm9700,1.249", "qm9700\t31,249", "qm9700;31.249\ncx7;900.5");
         *quote; quote++)
        assert_mentions(refusal_of(*quote), "249\" is ambiguous");
    for (const char *const *quote =
             FC_NAMES("qm9700;31,249\ncx7;900.5", "qm9700\t$31,249", "qm9700,\"31,249\"");
         *quote; quote++)
        ck_assert_double_eq(number(bill_with(*quote, ""), "items.0.usd_low"), 31249);
    static const char *const others[] = {"(500)", "-5",  "1,2,3",   "12,34.5", "TBD",
                                         "1e99",  "nan", "100-200", "40%",     "K500"};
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
    assert_mentions(refusal_of("part;cost;price\nqm9700;2;1"), "quote.csv:1: two columns could hold");
    assert_mentions(refusal_of("qm9700,1\nqm9700,2"), "quote.csv:2: line 1 gives this part another figure");
    assert_mentions(refusal_of("part,low,high\nqm9700,2,1"), "low first");
    assert_mentions(string(bill_with("qm9700,", ""), "warnings"), "quote.csv:1: the row has no price");
    assert_mentions(refusal_of("Part,Qty\nqm9700,12"), "has no column for the price");
    assert_mentions(refusal_of("Part,Line price\nqm9700,375000"), "no column for the price");
    assert_mentions(string(bill_with("part,price\nqm9700,31.25", ""), "warnings"),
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

TEST(every_local_mark_of_a_currency_needs_a_rate)
{
    const char *const *marks =
        FC_NAMES("kr", "kr.", "zł", "Kč", "Ft", "R$", "A$", "C$", "NT$", "元", "円", "원", "₹", "Rs.", "руб.",
                 "lei", "RM", "R", "S/", "Fr.", "THB", "NGN", "TRY", "ALL", "AMD", "Canadian dollars");
    for (; *marks; marks++) {
        const char *const *forms =
            FC_NAMES("qm9700;300000 @", "qm9700;@ 300000", "Part;Unit price (@)\nqm9700;300000",
                     "All prices in @;\nPart;Price\nqm9700;300000", "Part;Price;Currency\nqm9700;300000;@");
        for (; *forms; forms++) {
            const char *quote = with_replaced(*forms, "@", *marks);
            FcCost cost = {0};
            g_autoptr(FcWarnings) warnings = fc_warnings_new();
            g_autoptr(GError) error = NULL;
            const char *path = scratch_file("quote.csv", quote);
            ck_assert_msg(
                !fc_quote_apply(path, 0, FC_NAMES("qm9700"), (FcCost *const[]){&cost}, warnings, &error), "%s",
                quote);
            assert_mentions(error->message, "give --usd-rate, the dollars");
            ck_assert_msg(
                fc_quote_apply(path, 0.125, FC_NAMES("qm9700"), (FcCost *const[]){&cost}, warnings, NULL) &&
                    cost.low_usd == 37500,
                "%s", quote);
        }
    }
}

TEST(a_note_may_name_the_currency_in_a_sentence)
{
    const char *const *notes = FC_NAMES("All amounts in Turkish lira", "Prices in TRY excluding VAT",
                                        "Prices in Jamaican dollars", "Total: 900 RON");
    for (; *notes; notes++)
        assert_mentions(refusal_of(text_of("%s\nPart,Price\nqm9700,30000", *notes)),
                        "give --usd-rate, the dollars");
    assert_mentions(refusal_of("Part,Price,Notes\nqm9700,30000,Ft"), "the quote is in HUF");
}

TEST(a_dollar_sign_takes_the_currency_named_beside_it_and_usd_takes_no_rate)
{
    const char *quote = "Prices in CAD\nqm9700,$40000";
    assert_mentions(refusal_of(quote), "the quote is in CAD");
    ck_assert_double_eq(number(bill_with(quote, "--usd-rate 0.75"), "items.0.usd_low"), 30000);
    assert_mentions(
        refusal("parts superpod-256 --usd-rate 2 --prices %s", scratch_file("usd.csv", "qm9700,USD 30000")),
        "in USD already");
}

TEST(each_column_that_bears_on_the_price_is_used)
{
    const char *cluttered =
        "AMD and XDR quote for ALL sites (budget: 900 kUSD)\nLine,Part,Description,Ports,VAT,Dell price\n"
        "1,qm9700,19\" with 10 ft cord,64,0%,27000\n2,qm9700,,,,27000.00\nValid for 30 days";
    const char *const *quotes = FC_NAMES(
        "Part,Qty,Unit,Price\nqm9700,8,27000,216000", "Part,Qty,Unit price,Price\nqm9700,8,27000,216000",
        "Part,Qty,Unit,Price\nqm9700,8,each,27000",
        "Part,Quantity,Extended price\nqm9700,8,216000\nTotal,,216000",
        "Part,Qty,List price,Discount\nqm9700,12,45000,40%", "Part,Price,Discount (%)\nqm9700,45000,40",
        "Part,Price,Discount\nqm9700,45000,-18000",
        "Part,Qty,Unit price,Discount,Total\nqm9700,2,45000,0.4,54000",
        "Part,Qty,Unit price,Discount,Total\nqm9700,2,45000,$36000,54000",
        "Part,Qty,Unit price,Discount amount each\nqm9700,2,45000,18000",
        "Part,List price,Net price\nqm9700,45000,27000", "Part,MSRP,Disc.,Your price\nqm9700,45000,40,27000",
        "Part,Net price,Discount\nqm9700,27000,40%",
        "Part,Qty,Net price,Discount,Total\nqm9700,12,27000,40%,324000",
        "Part,Qty,Unit price,Total before discount,Discount\nqm9700,2,45000,90000,40%\nTotal,,,54000",
        "Part Number,Description,Qty,Unit Price\nqm9700,Switch,12,27000", "Part No.,Unit Price\nqm9700,27000",
        "SKU,Unit Price\nqm9700,27000", "Item,Mfr. Part #,Model,Unit Price\n10,920-9B210,qm9700,27000",
        "12 Sterling Road; Franc Street\nEuro Computers\nPart,Unit price\nqm9700,$27000",
        "Prices do not include VAT\nPart,Unit price (excl. VAT)\nqm9700,27000\nTax is not included",
        "Artikel;Menge;Listenpreis;Rabatt;Gesamtpreis\nqm9700;2;45.000,00;40,0 %;54.000,00",
        "Part,Price (k USD)\nqm9700,27.000", "Part,Price (kUSD)\nqm9700,27", "Part,Price ($'000)\nqm9700,27",
        "All prices in thousands of US dollars\nPart,Price\nqm9700,27", "Part,Price ($M)\nqm9700,0.027",
        "Part,Price per 10\nqm9700,270000", "Part,Price per pack,Pack size\nqm9700,108000,4",
        "Part,UoM,Unit price\nqm9700,box of 4,108000", "Part,Price\nqm9700,$54000 per 2",
        "Part,Description,Unit price\nqm9700,\"1U, 19\"\" rack\",2.7E+04", cluttered);
    for (; *quotes; quotes++) {
        json_t *bill = bill_with(*quotes, "");
        ck_assert_msg(fabs(number(bill, "items.0.usd_low") - 27000) < 1e-6 &&
                          !strstr(string(bill, "warnings"), "quote.csv"),
                      "%s", *quotes);
    }
}

TEST(power_is_read_in_the_unit_that_the_quote_names)
{
    const char *const *quotes =
        FC_NAMES("Part,Price,Power (kW)\nqm9700,30000,1.72", "Part;Price;Max power [kW]\nqm9700;30.000;1,720",
                 "Part,Price,Power\nqm9700,30000,1.72 kW", "Part,Price,TDP (W)\nqm9700,30000,\"1,720\"",
                 "Part,Qty,Price,Total power (kW)\nqm9700,10,30000,17.2");
    for (; *quotes; quotes++)
        assert_near(number(bill_with(*quotes, ""), "items.0.watts"), 1720, 1e-12);
}

TEST(what_could_change_a_price_and_is_not_used_is_refused_by_name)
{
    static const char *const cases[][2] = {
        {"Part,Price,VAT\nqm9700,30000,19%", ":2: the column \"VAT\""},
        {"Part,Price,Billing\nqm9700,9000,annual", "the column \"Billing\""},
        {"Part,Price,Shipping\nqm9700,30000,250", "the column \"Shipping\""},
        {"Part,Price,Alennus\nqm9700,30000,40", "the column \"Alennus\""},
        {"Part,Price,Notes\nqm9700,30000,pack of 2", "the column \"Notes\""},
        {"Part,Price,Power (BTU/h)\nqm9700,30000,5870", "the column \"Power (BTU/h)\""},
        {"Part,Price,Power\nqm9700,30000,1.72", "give the right unit"},
        {"Part,Price per month\nqm9700,900", ":1: \"month\" in the title"},
        {"Part,Price (Nfk)\nqm9700,450000", ":1: \"Nfk\" in the title"},
        {"qm9700,450000 Nfk", ":1: \"Nfk\" beside the figure"},
        {"Currency: Nfk\nqm9700,450000", "the quote is in Nfk"},
        {"Part,Price,Discount\nqm9700,45000,40", "\"Discount\" is ambiguous"},
        {"Part,Price,Discount %\nqm9700,45000,0.4", "\"Discount %\" is ambiguous"},
        {"Part,Qty,Unit price,Discount\nqm9700,8,45000,$4000", "\"Discount\" is ambiguous"},
        {"Part,Price,Discount\nqm9700,45000,140%", "below zero"},
        {"Part,List,Discount,Net\nqm9700,45000,40%,30000", "does not give \"Net\""},
        {"Part,Qty,Unit price,Total\nqm9700,8,30000,216000", "\"Total\" is 216000, but 8 parts at 30000"},
        {"Part,Qty,Unit price,Discount,Total\nqm9700,12,27000,40%,324000", "nothing off for \"Discount\""},
        {"Part,Unit price incl. VAT\nqm9700,36000", ":1: \"Unit price incl. VAT\" says that tax is included"},
        {"Part,Price with tax\nqm9700,36000", "\"with\" in the title"},
        {"Prices with VAT\nPart,Price\nqm9700,36000", "says that tax is included"},
        {"Prices include 20% VAT\nPart,Price\nqm9700,36000", ":1: \"Prices include 20% VAT\" says"},
        {"Part,Price,Notes\nqm9700,36000,GST included", ":2: \"GST included\" says"},
        {"Prices in Australian $\nPart,Price\nqm9700,$47000", "the quote is in AUD"},
        {"Part,Price\nqm9700,NZ $47000", "the quote is in NZD"},
        {"Prices in $ (Canadian)\nPart,Price\nqm9700,$47000", "the quote is in CAD"},
        {"Part,Price\nqm9700,47000\nPrices are in Jamaican dollars", "the quote is in Jamaican dollars,"},
        {"Sterling Price List\nPart,Price\nqm9700,24000", "the quote is in GBP"},
        {"Part,Qty,Price\nqm9700,2,60000", "of one qm9700 or of the quantity"},
        {"Part,Qty,Price\nqm9700,8,240000", "of one qm9700 or of the quantity"},
        {"Part,Unit,Price\nqm9700,30000,240000", "both \"Unit\" and \"Price\""},
        {"Part,Unit,Price\nqm9700,pair,60000", "\"pair\" under \"Unit\""},
        {"Part,Price per pack\nqm9700,60000", "how many parts \"Price per pack\" buys"},
        {"Part,Unit price,Pack size\nqm9700,60000,2", "beside Pack size"},
        {"Part,Price\nqm9700,30000\nDiscount,10%", ":3: \"Discount,10%\" could change the prices"},
        {"Part,Price\nqm9700,30000\nPart,Total,Qty\ncx7,9000,8", ":3: this header differs"},
        {"Part,Note,Price\ncx7,\"open,900\nqm9700,,30000", ":2: a quotation mark opens a cell"},
    };
    for (int32_t i = 0; i < FC_COUNT(cases); i++)
        assert_mentions(refusal_of(cases[i][0]), cases[i][1]);
}

TEST(one_row_that_cannot_be_a_line_total_settles_its_column)
{
    ck_assert_double_eq(
        number(bill_with("Part,Qty,Price\nqm9700,2,60000\ncx7,256,1200", ""), "items.0.usd_low"), 60000);
}

TEST(a_discount_on_the_whole_order_is_refused_and_subtotals_and_tax_are_not)
{
    const char *lines = "Part,Qty,Unit price,Total\nqm9700,12,31000,372000\nSubtotal,,,372000\n";
    for (const char *const *rest =
             FC_NAMES("Total,,,297600", ",,,297600", "Payable,,,297600", "Partner program,,,-74400",
                      "Partner program,,,($74400)", "Trade-in credit,,,74400", "Your special price,,,297600",
                      "Total excl. VAT,297600", "Servers,2,300000,600000\nGrand total,,,900000");
         *rest; rest++)
        assert_mentions(refusal_of(text_of("%s%s", lines, *rest)), "discount on the whole order");
    assert_mentions(refusal_of("Part,Qty,Price\nqm9700,12,31000\nTotal,,297600"), "sum of the lines, 372000");
    for (const char *const *rest = FC_NAMES(
             "cx7,10,1200,12000\nRack,1,900,900\nSubtotal,,,12900\nTotal,,,384900",
             "VAT 20%,,,74400\nShipping,,,900\nTotal tax,,,74400\nTotal incl. VAT,,,447300",
             "Date,2026-12-31\nPhone,(555) 1234\nCredit terms,30\nTotal items,12",
             "MwSt 19%,,,70680\nGesamtbetrag inkl. MwSt,,,442680", "Rounding,,,-0.40\nTotal,12,,371999.60");
         *rest; rest++)
        ck_assert_double_eq(number(bill_with(text_of("%s%s", lines, *rest), ""), "items.0.usd_low"), 31000);
}
