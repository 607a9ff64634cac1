#include "tests/support.h"

/* In a console block, "$ " starts a command, " \" carries it on, and "..." stands for lines left out. */
static int32_t check_examples(const char *path)
{
    g_autoptr(GString) text = g_string_new(read_file(path));
    g_string_replace(text, " \\\n", " ", 0);
    g_auto(GStrv) lines = g_strsplit(text->str, "\n", -1);
    const char *rest = NULL;
    int32_t commands = 0;
    for (char **line = lines; *line; line++) {
        if (g_str_has_prefix(*line, "$ build/")) {
            const ShellRun run = shell_run("%s", *line + strlen("$ build/"));
            ck_assert_msg(run.status == 0, "%s: %s", *line, run.err);
            rest = text_of("\n%s", run.out);
            commands++;
        } else if (g_str_has_prefix(*line, "```")) {
            rest = NULL;
        } else if (rest && strcmp(*line, "...") != 0) {
            rest = strstr(rest, text_of("\n%s\n", *line));
            ck_assert_msg(rest, "%s no longer comes out as: %s", path, *line);
            rest += 1 + strlen(*line);
        }
    }
    return commands;
}

TEST(the_what_ifs_print_what_the_manual_shows)
{
    ck_assert_int_ge(check_examples("docs/what-ifs.md"), 9);
    ck_assert_int_ge(check_examples("README.md"), 2);
}
