/* Runs every registered test. CK_RUN_CASE=NAME runs one, and CK_RUN_SUITE=tests/sim/engines.c one file's. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/support.h"

enum {
    MAX_TESTS = 1024,
    TIMEOUT_S = 600
};

typedef struct {
    const TTest *test;
    const char *file;
    const char *need;
} Entry;

static Entry entries[MAX_TESTS];
static int32_t entry_count;

void register_test(const TTest *test, const char *file, const char *need)
{
    g_assert(entry_count < MAX_TESTS);
    entries[entry_count++] = (Entry){test, file, need};
}

static bool is_there(const char *need)
{
    g_autofree char *program = g_find_program_in_path(need);
    const bool is_found =
        program || g_file_test(need, G_FILE_TEST_EXISTS) || g_file_test(build_path(need), G_FILE_TEST_EXISTS);
    release_kept();
    return is_found;
}

int main(void)
{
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
