/* libFuzzer's entry points. FUZZ_TARGET chooses the parser, and without it the choices are listed.
 * With FUZZ_KEEP, inputs are only sorted: those that the parser accepts are copied to that folder.
 * FUZZ_SECONDS ends the run by CPU time, so that a busy machine does not shorten it. A command takes far longer
 * than its parser, so it runs only then, and for a part of that time. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "include/fabricast.h"
#include "tests/fuzz/fuzz.h"

#define COMMAND_SHARE 0.7

int LLVMFuzzerInitialize(int *count, char ***words);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

static const FuzzTarget *target;
static const char *kept_folder;
static int descriptor;
static char *folder;
static char *path;
static int64_t max_seconds;
static double command_seconds;
static int64_t inputs;
static int64_t accepted;

static double cpu_seconds(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

/* A target that accepts nothing has no seed, and proves nothing. */
static void report(void)
{
    (void)fprintf(stderr, "fuzzed: %" PRId64 " inputs, %" PRId64 " accepted, %.0f CPU seconds\n", inputs,
                  accepted, cpu_seconds());
    (void)unlink(path);
    (void)rmdir(folder);
    _exit(accepted > 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}

int LLVMFuzzerInitialize(G_GNUC_UNUSED int *count, G_GNUC_UNUSED char ***words)
{
    const char *name = g_getenv("FUZZ_TARGET");
    for (target = fuzz_targets; target->name && g_strcmp0(target->name, name) != 0; target++)
        if (!name)
            (void)puts(target->name);
    if (!target->name)
        exit(name ? EXIT_FAILURE : EXIT_SUCCESS);
    max_seconds = g_getenv("FUZZ_SECONDS") ? g_ascii_strtoll(g_getenv("FUZZ_SECONDS"), NULL, 10) : 0;
    kept_folder = g_getenv("FUZZ_KEEP");
    descriptor = memfd_create("input", 0);
    /* A file that an input names is sought beside it, and among the descriptors are the fuzzer's own pipes. */
    g_autofree char *descriptor_path = g_strdup_printf("/proc/self/fd/%d", descriptor);
    folder = g_dir_make_tmp("fabricast-fuzz-XXXXXX", NULL);
    path = g_build_filename(folder, "input", NULL);
    if (!folder || symlink(descriptor_path, path) != 0)
        g_error("the input cannot be given a folder");
    return atexit(report);
}

static void check_outcome(bool ok, const GError *error)
{
    if (ok == (error != NULL) || (error && error->domain != FC_ERROR))
        g_error("%s, with %s", ok ? "success" : "failure", error ? error->message : "no message");
}

static void run_command(void)
{
    g_autoptr(GString) line = g_string_new(target->command);
    g_string_replace(line, "@", path, 0);
    g_auto(GStrv) words = g_strsplit(line->str, " ", -1);
    FabricastQuery *query = fabricast_query_new(words[0]);
    fabricast_query_parse(query, (const char *const *)words + 1);
    FabricastResult *result = fabricast_ask(query);
    if (fabricast_result_status(result) > FABRICAST_BAD_INPUT)
        g_error("bad input is reported as a failed run: %s", fabricast_result_error(result)->text);
    fabricast_result_free(result);
    fabricast_query_free(query);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    if (max_seconds > 0 && cpu_seconds() >= (double)max_seconds)
        report();
    if (ftruncate(descriptor, 0) != 0 || pwrite(descriptor, bytes, length, 0) != (ssize_t)length)
        g_error("the input cannot be written");
    g_autoptr(FcContext) context = fc_context_new();
    g_auto(FcContextScope) scope = fc_context_enter(context);
    g_autoptr(FcWarnings) warnings = fc_warnings_new();
    g_autoptr(GError) error = NULL;
    const bool ok = target->parse(path, target->argument, warnings, &error);
    check_outcome(ok, error);
    inputs++;
    accepted += ok;
    if (ok && kept_folder) {
        g_autofree char *copy = g_strdup_printf("%s/seed-%" PRId64, kept_folder, accepted);
        g_file_set_contents(copy, (const char *)bytes, (gssize)length, NULL);
    } else if (ok && target->command && max_seconds > 0 && command_seconds < COMMAND_SHARE * cpu_seconds()) {
        const double start_s = cpu_seconds();
        run_command();
        command_seconds += cpu_seconds() - start_s;
    }
    return 0;
}
