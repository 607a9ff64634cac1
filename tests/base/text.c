/* Numbers, host lists, text files and XML as they come from users. */
#include <glib/gstdio.h>
#include <libxml/parser.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hostlist.h"
#include "base/names.h"
#include "tests/support.h"

TEST(size_suffixes_are_powers_of_1024)
{
    const struct {
        const char *text;
        int64_t bytes;
    } sizes[] = {{"0", 0},          {" 4096 ", 4096},      {"8B", 8},      {"64k", 65536},
                 {"1.5M", 1572864}, {"8 GiB", 8 * FC_GIB}, {"1T", FC_TIB}, {"1e99", INT64_MAX}};
    int64_t bytes = 0;
    for (int32_t i = 0; i < FC_COUNT(sizes); i++) {
        ck_assert(fc_parse_bytes(sizes[i].text, &bytes));
        ck_assert_int_eq(bytes, sizes[i].bytes);
    }
    const char *wrong[] = {"", "K", "-1", "1.5", "1,5M", "0x10", "inf", "nan", "1X", "1 2"};
    for (int32_t i = 0; i < FC_COUNT(wrong); i++)
        ck_assert_msg(!fc_parse_bytes(wrong[i], &bytes), "\"%s\" was read", wrong[i]);
}

TEST(sizes_print_in_the_largest_unit_that_is_exact)
{
    ck_assert_str_eq(text_of("%s, %s, %s", fc_format_bytes(0).text, fc_format_bytes(1536 * FC_KIB).text,
                             fc_format_bytes(FC_TIB).text),
                     "0 B, 1536 KiB, 1 TiB");
}

/* The names joined by blanks, or the complaint. */
static const char *expanded(const char *list)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GError) error = NULL;
    if (!fc_hostlist_expand(list, 100, FC_COMMAND_LINE, names, &error))
        return text_of("%s", error->message);
    g_ptr_array_add(names, NULL);
    return keep(g_strjoinv(" ", (char **)names->pdata), g_free);
}

TEST(host_lists_expand_as_in_slurm)
{
    ck_assert_str_eq(expanded("a[08-10,15],b c"), "a08 a09 a10 a15 b c");
    ck_assert_str_eq(expanded("r[1-2]-t[9-10]"), "r1-t9 r1-t10 r2-t9 r2-t10");
    const char *wrong[] = {"a[1", "a1]", "a[]", "a[3-1]", "a[1-]", "a[x]", "a[[1]]"};
    for (int32_t i = 0; i < FC_COUNT(wrong); i++)
        assert_mentions(expanded(wrong[i]), "is not a host list");
    assert_mentions(expanded("a[1-999999999999]"), "more than 100 nodes");
    assert_mentions(expanded("a[1-50]b[1-50]"), "more than 100 nodes");
}

static const char *read_back(const char *bytes, size_t length)
{
    const char *path = scratch_file("bytes", "");
    ck_assert(g_file_set_contents_full(path, bytes, (gssize)length, G_FILE_SET_CONTENTS_NONE, 0644, NULL));
    g_autoptr(GError) error = NULL;
    char *text = fc_file_read_text(path, &error);
    return text ? keep(text, g_free) : text_of("%s", error->message);
}

#define READ_BACK(literal) read_back(literal, sizeof(literal) - 1)

TEST(text_reads_the_same_however_it_was_saved)
{
    const char *texts[] = {
        READ_BACK("\xef\xbb\xbfx \xc3\xa9\r\ny"),
        READ_BACK("x \xe9\ry"),
        READ_BACK("\xff\xfex\0 \0\xe9\0\r\0\n\0y\0"),
        READ_BACK("\xfe\xff\0x\0 \0\xe9\0\n\0y"),
        READ_BACK("\0x\0 \0\xe9\0\n\0y"),
        READ_BACK("x\0 \0\xe9\0\n\0y\0"),
        READ_BACK("\x1b[1mx\x1b[0m\xc2\xa0\xc3\xa9\ny"),
    };
    for (int32_t i = 0; i < FC_COUNT(texts); i++)
        ck_assert_str_eq(texts[i], "x \xc3\xa9\ny");
    assert_mentions(READ_BACK("\x1f\x8b\x08\0\0\0"), "gzip file is cut off");
}

TEST(one_character_is_enough_to_tell_utf8_from_windows_1252)
{
    const char *filler = keep(g_strnfill(2 * FC_MIB, 'x'), g_free);
    const char *const *forms = FC_NAMES("5@", "@5", "part;price\nqm9700;@ 36000\n", text_of("%s@\n", filler));
    const char *const *signs = FC_NAMES("\u20ac", "\u00a3", "\u00a5", "\u00b5", "\u00e9", "\u2026");
    for (; *forms; forms++) {
        for (const char *const *sign = signs; *sign; sign++) {
            const char *text = with_replaced(*forms, "@", *sign);
            g_autofree char *narrow = g_convert(text, -1, "WINDOWS-1252", "UTF-8", NULL, NULL, NULL);
            ck_assert_msg(strcmp(read_back(text, strlen(text)), text) == 0, "%.40s", text);
            ck_assert_msg(strcmp(read_back(narrow, strlen(narrow)), text) == 0, "%.40s", text);
        }
    }
}

TEST(writing_through_a_link_keeps_the_link_and_the_mode)
{
    const char *target = scratch_file("target", "old");
    const char *alias = scratch_file("alias", NULL);
    ck_assert(chmod(target, 0600) == 0 && symlink(target, alias) == 0);
    ck_assert(fc_file_write(alias, "new", NULL));
    ck_assert_str_eq(read_file(target), "new");
    struct stat status = {0};
    ck_assert(g_file_test(alias, G_FILE_TEST_IS_SYMLINK) && stat(target, &status) == 0);
    ck_assert_uint_eq(status.st_mode & 0777, 0600);
}

static const char *reprinted(const char *text)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(FcXml) root = fc_xml_parse(text, "f", &error);
    return root ? keep(fc_xml_print(root), g_free) : text_of("%s", error->message);
}

TEST(xml_that_only_nccl_would_read_is_read)
{
    ck_assert_str_eq(reprinted("\n<?xml version='1.0' encoding='UTF-16'?><!-- a -- b --><A B='1' =\"\"/>"),
                     "<a b=\"1\"/>\n");
}

TEST(xml_values_survive_printing_and_reading)
{
    const char *text = "<a b=\"&amp;&lt;&quot;&apos;\xc3\xa9\">\n  <c/>\n</a>\n";
    ck_assert_str_eq(reprinted(text), text);
}

TEST(malformed_xml_is_refused_with_its_line)
{
    assert_mentions(reprinted(" \n"), "the file is empty");
    assert_mentions(reprinted("GPU0 GPU1"), "this is not XML");
    assert_mentions(reprinted("<a>\n<b>\n<c x='"), "it was cut off");
    assert_mentions(reprinted("<a>\n<b x=1/></a>"), "f:2: ");
    assert_mentions(reprinted("<a>\n<b x='1'\nX='2'/></a>"), "f:2: <b> gives \"x\" twice");
    assert_mentions(reprinted("<a/>\n<a/>"), "f:2: ");
    assert_mentions(reprinted("<!DOCTYPE a [<!ENTITY e 'x'>]><a b='&e;'/>"), "declares entities");
}

static void count_complaint(void *count, G_GNUC_UNUSED const char *format, ...)
{
    ++*(int32_t *)count;
}

TEST(malformed_xml_neither_reaches_nor_replaces_the_hosts_error_handler)
{
    int32_t count = 0;
    xmlSetGenericErrorFunc(&count, count_complaint);
    assert_mentions(reprinted("<a>\n<b x=1/></a>"), "f:2: ");
    assert_mentions(reprinted("<a b='\xff'/>"), "f:1: ");
    ck_assert_int_eq(count, 0);
    ck_assert(!xmlReadMemory("<a", 2, "host.xml", NULL, 0) && count > 0);
    xmlSetGenericErrorFunc(NULL, NULL);
}

TEST(a_cancelled_context_parses_no_xml)
{
    g_autoptr(FcContext) context = fc_context_new();
    g_auto(FcContextScope) scope = fc_context_enter(context);
    atomic_store(&context->is_cancelled, true);
    g_autoptr(GError) error = NULL;
    ck_assert(!fc_xml_parse("<a><b/></a>", "f", &error) && error->code == FC_ERROR_CANCELLED);
}

TEST(messages_carry_no_terminal_controls_and_warnings_do_not_flood)
{
    g_autoptr(FcWarnings) warnings = fc_warnings_new();
    fc_warn(warnings, "a%sb", "\x1b\n");
    fc_warn(warnings, "a  b");
    ck_assert_int_eq(FC_LEN(warnings), 1);
    for (int32_t i = 0; i < 1000; i++)
        fc_warn(warnings, "%d", i);
    ck_assert_int_eq(FC_LEN(warnings), 101);
    assert_mentions(fc_warning_at(warnings, 100)->text, "further warnings are left out");
}

TEST(names_are_ordered_by_the_values_of_their_numbers)
{
    const char *const *names = FC_NAMES("leaf0", "leaf1", "leaf01", "Leaf2", "leaf010", "leaf11a", "spine");
    for (int32_t i = 0; names[i + 1]; i++)
        ck_assert_msg(fc_names_compare(names[i], names[i + 1]) < 0 &&
                          fc_names_compare(names[i + 1], names[i]) > 0,
                      "%s", names[i]);
}
