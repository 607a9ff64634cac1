#include "base/input.h"

#include <unistd.h>
#include <zlib.h>

#include "base/file.h"
#include "tests/support.h"

static const char *plain_file(const char *bytes, size_t length)
{
    const char *path = scratch_file("plain", NULL);
    ck_assert(fc_file_write_bytes(path, bytes, length, NULL));
    return path;
}

static const char *gzip_file(const char *text)
{
    const char *path = scratch_file("packed", NULL);
    gzFile file = gzopen(path, "wb");
    ck_assert(gzputs(file, text) > 0 && gzclose(file) == Z_OK);
    return path;
}

/* The lines, each followed by a bar; or the error. */
static const char *lines_of(const char *path)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GString) all = g_string_new(NULL);
    g_autoptr(FcInput) input = fc_input_open(path, &error);
    for (char *line = NULL; input && fc_input_line(input, &line, &error) && line;)
        g_string_append_printf(all, "%s|", line);
    return text_of("%s", error ? error->message : all->str);
}

TEST(lines_are_the_same_however_the_file_was_saved)
{
    static const char windows[] = "\xef\xbb\xbfx y\r\n\r\nz";
    static const char wide[] = "\xff\xfex\0 \0y\0\n\0\n\0z\0\n\0";
    static const char with_zero[] = "x\0y\n\nz\n";
    ck_assert_str_eq(lines_of(plain_file(windows, sizeof windows - 1)), "x y||z|");
    ck_assert_str_eq(lines_of(plain_file(wide, sizeof wide - 1)), "x y||z|");
    ck_assert_str_eq(lines_of(plain_file(with_zero, sizeof with_zero - 1)), "x y||z|");
    ck_assert_str_eq(lines_of(gzip_file(windows)), "x y||z|");
    ck_assert_str_eq(lines_of(gzip_file("x y\r\rz\r")), "x y||z|");
}

TEST(utf16_may_have_a_character_split_between_blocks)
{
    for (size_t length = 32765; length <= 32767; length++) {
        const char *text = text_of("%s\U0001f680|", (char *)keep(g_strnfill(length, 'x'), g_free));
        gsize bytes = 0;
        g_autofree char *wide =
            g_convert(text, (gssize)strlen(text) - 1, "UTF-16", "UTF-8", NULL, &bytes, NULL);
        ck_assert(strcmp(lines_of(plain_file(wide, bytes)), text) == 0);
    }
}

TEST(peeking_consumes_nothing_and_taking_crosses_blocks)
{
    g_autofree char *filler = g_strnfill(100000, 'a');
    g_autoptr(FcInput) input = fc_input_open(scratch_file("long", text_of("<%s>rest", filler)), NULL);
    FcBytes bytes;
    ck_assert(fc_input_peek(input, &bytes, NULL) && bytes.bytes[0] == '<');
    ck_assert(fc_input_take(input, 100002, &bytes, NULL) && bytes.bytes[0] == '<' &&
              bytes.bytes[100001] == '>');
    ck_assert(fc_input_take(input, 10, &bytes, NULL) && bytes.length == 4);
}

TEST(a_stream_past_a_limit_or_cut_off_is_refused)
{
    g_autofree char *filler = g_strnfill(FC_LONGEST_VALUE_BYTES + 1, 'a');
    assert_mentions(lines_of(scratch_file("long", text_of("x\n%s", filler))),
                    "long:2: the line is past the limit of 16 MiB");
    filler[FC_MIB] = '\0';
    assert_mentions(lines_of(gzip_file(filler)), "500-fold");
    const char *packed = gzip_file("some text that will lose its end\n");
    ck_assert_int_eq(truncate(packed, 25), 0);
    assert_mentions(lines_of(packed), "packed: the gzip file is cut off");
    assert_mentions(lines_of(scratch_file("absent", NULL)), "check the path");
}

TEST(timestamps_and_colours_are_dropped_from_every_line_across_blocks)
{
    static const char *const stamps[] = {"2026-03-01T10:00:00.123456789Z ",
                                         "[2026-03-01 10:00:00] ",
                                         "2026-03-01 10:00:00,123 | ",
                                         "Mar  1 10:00:00 ",
                                         "[Sun Mar  1 10:00:00 2026] ",
                                         "10:00:00.5\t",
                                         "[   12.345678] ",
                                         "1772359200.123456 ",
                                         "\x1b[32m2026-03-01T10:00:00+01:00\x1b[0m "};
    for (int32_t i = 0; i < FC_COUNT(stamps); i++) {
        g_autoptr(GString) text = g_string_new(NULL);
        g_autoptr(GString) clean = g_string_new(NULL);
        for (int32_t line = 0; line < 4000; line++) {
            g_string_append_printf(text, "%s\t[%d] x\r\n", stamps[i], line);
            g_string_append_printf(clean, "\t[%d] x|", line);
        }
        ck_assert_msg(strcmp(lines_of(scratch_file("stamped", text->str)), clean->str) == 0, "%s", stamps[i]);
    }
    ck_assert_str_eq(lines_of(scratch_file("table", "when\tbytes\n10:00:00\t8\n")), "when\tbytes|10:00:00\t8|");
}
