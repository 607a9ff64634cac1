/* Runs every registered test. CK_RUN_CASE=NAME runs one, and CK_RUN_SUITE=tests/sim/engines.c one file's.
 * `run-tests quick I N` runs share I of N, counted from 1, of the tests that are not slow. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/support.h"

enum {
    MAX_TESTS = 2048,
    TIMEOUT_S = 600
};

typedef struct {
    const TTest *test;
    const char *file;
    const char *need;
    bool is_slow;
} Entry;

static Entry entries[MAX_TESTS];
static int32_t entry_count;

void register_test(const TTest *test, const char *file, const char *need, bool is_slow)
{
    g_assert(entry_count < MAX_TESTS);
    entries[entry_count++] = (Entry){test, file, need, is_slow};
}

static bool is_there(const char *need)
{
    g_autofree char *program = g_find_program_in_path(need);
    const bool is_found =
        program || g_file_test(need, G_FILE_TEST_EXISTS) || g_file_test(build_path(need), G_FILE_TEST_EXISTS);
    release_kept();
    return is_found;
}

/* Drops the slow tests, and those of the other shares. */
static bool keep_quick_share(char *const *words)
{
    guint64 share = 0;
    guint64 shares = 0;
    if (g_strv_length((char **)words) != 3 || strcmp(words[0], "quick") != 0 ||
        !g_ascii_string_to_unsigned(words[2], 10, 1, MAX_TESTS, &shares, NULL) ||
        !g_ascii_string_to_unsigned(words[1], 10, 1, shares, &share, NULL))
        return false;
    int32_t kept = 0;
    guint64 seen = 0;
    for (int32_t i = 0; i < entry_count; i++)
        if (!entries[i].is_slow && seen++ % shares == share - 1)
            entries[kept++] = entries[i];
    entry_count = kept;
    return true;
}

int main(int count, char **words)
{
    if (count > 1 && !keep_quick_share(words + 1)) {
        (void)fputs("Usage: run-tests [quick SHARE SHARES]\n", stderr);
        return EXIT_FAILURE;
    }
    SRunner *runner = srunner_create(NULL);
    Suite *suite = NULL;
    int32_t skipped = 0;
    for (int32_t i = 0; i < entry_count; i++) {
        if (i == 0 || strcmp(entries[i].file, entries[i - 1].file) != 0) {
            suite = suite_create(entries[i].file);
            srunner_add_suite(runner, suite);
        }
        if (entries[i].need && !is_there(entries[i].need)) {
            printf("skipped, for want of %s: %s\n", entries[i].need, entries[i].test->name);
            skipped++;
            continue;
        }
        TCase *test_case = tcase_create(entries[i].test->name);
        tcase_set_tags(test_case, entries[i].test->name);
        tcase_set_timeout(test_case, TIMEOUT_S);
        tcase_add_checked_fixture(test_case, NULL, release_kept);
        tcase_add_test(test_case, entries[i].test);
        suite_add_tcase(suite, test_case);
    }
    (void)fflush(stdout);
    srunner_run_all(runner, CK_ENV);
    const int32_t run = srunner_ntests_run(runner);
    const int32_t failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    printf("%d passed, %d failed, %d skipped\n", run - failed, failed, skipped);
    return failed > 0 || run == 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
