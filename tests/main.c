/* Runs every registered test. CK_RUN_CASE=NAME runs one, and CK_RUN_SUITE=tests/sim/engines.c one file's. */
#include <libxml/parser.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/support.h"

enum {
    MOST_TESTS = 1024,
    TIMEOUT_S = 600
};

typedef struct {
    const TTest *test;
    const char *file;
    bool needs_shared;
} Entry;

static Entry entries[MOST_TESTS];
static int32_t entry_count;

void register_test(const TTest *test, const char *file, bool needs_shared)
{
    g_assert(entry_count < MOST_TESTS);
    entries[entry_count++] = (Entry){test, file, needs_shared};
}

int main(void)
{
    xmlInitParser();
    const bool has_shared = g_file_test(SHARED "/samples", G_FILE_TEST_IS_DIR);
    SRunner *runner = srunner_create(NULL);
    Suite *suite = NULL;
    int32_t skipped = 0;
    for (int32_t i = 0; i < entry_count; i++) {
        if (i == 0 || strcmp(entries[i].file, entries[i - 1].file) != 0) {
            suite = suite_create(entries[i].file);
            srunner_add_suite(runner, suite);
        }
        if (entries[i].needs_shared && !has_shared) {
            printf("skipped, for want of " SHARED ": %s\n", entries[i].test->name);
            skipped++;
            continue;
        }
        TCase *test_case = tcase_create(entries[i].test->name);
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
