/* What the tests share. A test's name is the fact that it shows. */
#pragma once

#include <check.h>
#include <math.h>

#include "api/commands.h"
#include "base/random.h"
#include "base/units.h"
#include "study/scenario/request.h"

void register_test(const TTest *test, const char *file, const char *need, bool is_slow);
/* Where FABRICAST_SEEDS names a folder, the small files that a test writes are kept there to seed the fuzzer,
 * unless it reads third-party files. */
void begin_test(const char *need);

/* Expands to the head of a function, which the runner finds by itself. It is skipped without `need`: a path, a
 * program, or a file of the build. */
#define DEFINE_TEST(need, is_slow, name)                                                                       \
    static void name##_body(void);                                                                             \
    START_TEST(name)                                                                                           \
    {                                                                                                          \
        begin_test(need);                                                                                      \
        name##_body();                                                                                         \
    }                                                                                                          \
    END_TEST                                                                                                   \
    __attribute__((constructor)) static void register_##name(void)                                             \
    {                                                                                                          \
        register_test(name, __FILE__, need, is_slow);                                                          \
    }                                                                                                          \
    static void name##_body(void)

#define TEST_WITH(need, name) DEFINE_TEST(need, false, name)
#define TEST(name) TEST_WITH(NULL, name)
/* Reads third-party samples or measurements from SHARED, and is skipped where that folder is absent. */
#define SHARED_TEST(name) TEST_WITH(SHARED "/samples", name)
#define SHARED "../shared"

/* The same for a test that takes more than a second or two, which `make quick` leaves out. */
#define SLOW_TEST_WITH(need, name) DEFINE_TEST(need, true, name)
#define SLOW_TEST(name) SLOW_TEST_WITH(NULL, name)
#define SLOW_SHARED_TEST(name) SLOW_TEST_WITH(SHARED "/samples", name)

/* The sanitizers make a long sweep several times slower, so they take one in so many of its cases. */
#ifdef __SANITIZE_ADDRESS__
#define SWEEP_STEP 5
#else
#define SWEEP_STEP 1
#endif
#define SWEPT(cases) ((cases) / SWEEP_STEP)

#define assert_near(value, expected, tolerance)                                                                \
    check_near(value, expected, tolerance, #value, __FILE__, __LINE__)
void check_near(double value, double expected, double tolerance, const char *what, const char *file,
                int32_t line);
#define assert_mentions(text, part) check_mentions(text, part, __FILE__, __LINE__)
void check_mentions(const char *text, const char *part, const char *file, int32_t line);

/* Everything below lives until the test ends. */
void *keep(void *memory, GDestroyNotify release);
void release_kept(void);
const char *text_of(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* Writes a file into the test's own folder and returns its path. `text` may be NULL to write nothing. */
const char *scratch_file(const char *name, const char *text);
const char *read_file(const char *path);
/* The text with its first `part`, which must be there, replaced. */
const char *with_replaced(const char *text, const char *part, const char *replacement);
/* The rows of a tab-separated file after its header, each a GStrv. */
const GPtrArray *tsv_rows(const char *path);

/* Runs a command line such as "sim --node h100" in this process. `answer` expects success and returns the JSON
 * fields, with "warnings" as one text; `refusal` expects an input error and returns its message. */
json_t *answer(const char *format, ...) G_GNUC_PRINTF(1, 2);
const char *refusal(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* The same with any outcome. */
typedef struct {
    FcReport report;
    GError *error; /* or NULL */
} Outcome;

const Outcome *ask(const char *line);

#define warnings_from(...) string(answer(__VA_ARGS__), "warnings")

/* Runs a shell line in which `fabricast` is the built program. */
typedef struct {
    int32_t status;
    const char *out;
    const char *err;
} ShellRun;

ShellRun shell_run(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* The built program, and a file beside it. */
const char *program_path(void);
const char *build_path(const char *name);
/* Expects the shell line to succeed, and returns the JSON that it printed. */
json_t *shell_json(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Fields by a path such as "results.0.time_us". The field must exist. */
json_t *field(json_t *root, const char *path);
double number(json_t *root, const char *path);
const char *string(json_t *root, const char *path);

/* The sentences of compare or size, one a line. */
const char *verdict_of(json_t *root);

/* One field of the first result of `sim`. */
double time_us(const char *format, ...) G_GNUC_PRINTF(1, 2);
double busbw_gbs(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* The bus bandwidth of a 16 GiB call on links at their wire rate, where closed forms hold. */
double wire_busbw_gbs(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* The job that cluster options describe. */
const FcJob *job_of(const char *options);
const FcJob *job_with(const char *options, FcShortcuts shortcuts);
FcPlanner *planner_of(const FcJob *job, FcCollective collective);

/* A seeded case: up to 64 GPUs with tapers and faults, and a call that can run on them. */
typedef struct {
    const char *cluster;
    const char *command; /* the same as options to sim */
    FcPlanner *planner;
    FcOutcome outcome;
} RandomCase;

RandomCase random_case(uint64_t seed);

#define PICK(random, ...) pick(random, FC_NAMES(__VA_ARGS__))
const char *pick(FcRandom *random, const char *const *choices);
/* The options of a sound cluster of up to 64 GPUs. */
const char *random_hardware(FcRandom *random);
/* The option for a fault that fits the cluster and leaves it connected; or "". */
const char *random_fault(FcRandom *random, const FcCluster *cluster);
