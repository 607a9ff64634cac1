/* Cells and numbers as spreadsheets save them. */
#include "base/csv.h"

#include "base/numeral.h"
#include "tests/support.h"

static const char *cells_of(const char *line)
{
    g_autoptr(GPtrArray) cells = fc_csv_cells(line, ',');
    g_ptr_array_add(cells, NULL);
    return keep(g_strjoinv("|", (char **)cells->pdata), g_free);
}

TEST(a_doubled_quote_is_one_quote_and_an_inch_mark_opens_no_cell)
{
    ck_assert_str_eq(cells_of("a,\"1U, 19\"\" rack\",3"), "a|1U, 19\" rack|3");
    ck_assert_str_eq(cells_of("a,19\" rack,3"), "a|19\" rack|3");
    ck_assert_str_eq(cells_of(" \"a\" , \"\",\"\"\"\","), "a||\"|");
}

TEST(a_row_takes_in_the_lines_of_its_quoted_cell)
{
    g_auto(GStrv) lines = g_strsplit("19\" rack,1\na,\"b\n\"\"c\nd\",2\ne,\"f\ng", "\n", -1);
    ck_assert_int_eq(fc_csv_join_rows(lines, ','), 4);
    ck_assert_str_eq(keep(g_strjoinv("|", lines), g_free), "19\" rack,1|a,\"b \"\"c d\",2|||e,\"f g|");
}

TEST(text_after_a_closing_quote_ends_at_the_next_separator)
{
    ck_assert_str_eq(cells_of("\"Big, new\" switch,\"36,000\",19 \" rack,"),
                     "Big, new switch|36,000|19 \" rack|");
    g_auto(GStrv) lines = g_strsplit("\"Big\" switch,1\nb,\"2\"", "\n", -1);
    ck_assert_int_eq(fc_csv_join_rows(lines, ','), -1);
    ck_assert_str_eq(lines[1], "b,\"2\"");
}

TEST(only_the_files_own_separator_lets_a_quote_open_a_cell)
{
    g_auto(GStrv) lines = g_strsplit("rack, \"tall;1\nb;2", "\n", -1);
    ck_assert_int_eq(fc_csv_join_rows(lines, ';'), -1);
    ck_assert_str_eq(lines[1], "b;2");
}

TEST(a_number_with_one_reading_needs_no_decimal_mark)
{
    const char *const *texts =
        FC_NAMES("131250.5", "131250,5", "131,250.50", "131.250,50", " 131 250,5 ", "131'250.50",
                 "131\u202f250,500", "1,31,250.5", "1.312505E+05", "1,312505e5");
    double value = 0;
    for (; *texts; texts++)
        ck_assert_msg(fc_numeral_parse(*texts, 0, &value) == FC_NUMERAL_READ && value == 131250.5, "%s",
                      *texts);
    for (texts = FC_NAMES("", ".", "-5", "1,2,3", "12,34.5", "1.250.5", "1 2", "nan", "1e999", "0x10", "5k");
         *texts; texts++)
        ck_assert_msg(fc_numeral_parse(*texts, '.', &value) == FC_NUMERAL_NONE, "%s", *texts);
}

TEST(other_numbers_settle_a_mark_before_three_digits)
{
    double value = 0;
    ck_assert_int_eq(fc_numeral_parse("1,250", 0, &value), FC_NUMERAL_AMBIGUOUS);
    FcDecimalMarks marks = {0};
    fc_decimal_marks_note(&marks, "2.500");
    ck_assert_int_eq(fc_decimal_mark(marks, 0), 0);
    fc_decimal_marks_note(&marks, "0,125");
    ck_assert(fc_numeral_parse("1,250", fc_decimal_mark(marks, '.'), &value) == FC_NUMERAL_READ &&
              value == 1.25);
    ck_assert(fc_numeral_parse("1.250", fc_decimal_mark(marks, '.'), &value) == FC_NUMERAL_READ &&
              value == 1250);
    fc_decimal_marks_note(&marks, "1,250,000");
    ck_assert_int_eq(fc_decimal_mark(marks, '.'), 0);
}
