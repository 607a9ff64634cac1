/* These wait for what they expect to see, and so do not depend on the machine's speed. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/progress.h"
#include "cli/ticker.h"
#include "tests/support.h"

typedef struct {
    int screen; /* gives what was written */
    int device;
} Terminal;

static Terminal open_terminal(void)
{
    const int screen = posix_openpt(O_RDWR | O_NOCTTY);
    ck_assert(screen >= 0 && grantpt(screen) == 0 && unlockpt(screen) == 0);
    return (Terminal){screen, open(ptsname(screen), O_RDWR | O_NOCTTY)};
}

/* Reads up to `awaited`; or, if that is NULL, until the last writer has gone. */
static const char *read_until(int descriptor, const char *awaited)
{
    GString *text = g_string_new(NULL);
    for (char byte = 0; !(awaited && strstr(text->str, awaited)) && read(descriptor, &byte, 1) == 1;)
        g_string_append_c(text, byte);
    return keep(g_string_free(text, FALSE), g_free);
}

static const char *readings(size_t room)
{
    char *text = keep(g_malloc(room), g_free);
    fc_meters_read(fc_context_current(), text, room);
    return text;
}

TEST(meters_are_read_from_the_oldest_on_as_far_as_there_is_room)
{
    g_autoptr(FcMeter) outer = fc_meter_new("designs", 12);
    g_autoptr(FcMeter) lone = fc_meter_new("layouts", 1);
    g_autoptr(FcMeter) inner = fc_meter_new("routes", 5000);
    g_autoptr(FcMeter) beside = fc_meter_new("routes", 5000);
    g_autoptr(FcMeter) endless = fc_meter_new("trials", 0);
    fc_meter_add(outer, 3);
    fc_meter_set(inner, 2000);
    fc_meter_set(beside, 500);
    fc_meter_add(lone, 1);
    fc_meter_add(endless, 7);
    ck_assert_str_eq(readings(80), "designs: 3 of 12; routes: 40%; trials: 7");
    ck_assert_str_eq(readings(20), "designs: 3 of 12");
    g_clear_pointer(&inner, fc_meter_free);
    ck_assert_str_eq(readings(80), "designs: 3 of 12; routes: 10%; trials: 7");
}

TEST(work_that_ends_within_the_quiet_time_draws_nothing)
{
    const Terminal terminal = open_terminal();
    FabricastQuery *query = keep(fabricast_query_new("sim"), (GDestroyNotify)fabricast_query_free);
    FcTicker *ticker = fc_ticker_new(query, terminal.device, 1e6);
    ck_assert_ptr_nonnull(ticker);
    fc_ticker_pause(ticker);
    fc_ticker_resume(ticker);
    fc_ticker_free(ticker);
    close(terminal.device);
    ck_assert_str_eq(read_until(terminal.screen, NULL), "");
}

typedef struct {
    GPid process;
    int input; /* it reads until this is closed */
} Waiter;

/* Takes `errors` over, for standard error. */
static Waiter start_waiting_sim(int errors)
{
    const char *words[] = {program_path(), "sim", "/dev/stdin", "--sizes", "1M", NULL};
    Waiter waiter = {0};
    ck_assert(g_spawn_async_with_pipes_and_fds(
        NULL, words, NULL, G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL, NULL, NULL, -1, -1, errors,
        NULL, NULL, 0, &waiter.process, &waiter.input, NULL, NULL, NULL));
    close(errors);
    return waiter;
}

static void let_end(Waiter waiter)
{
    static const char cluster[] = "<cluster format=\"2\"><nodes count=\"2\" node=\"h100\"/></cluster>";
    int status = -1;
    ck_assert_int_eq(write(waiter.input, cluster, strlen(cluster)), (ssize_t)strlen(cluster));
    close(waiter.input);
    ck_assert(waitpid(waiter.process, &status, 0) == waiter.process && status == 0);
}

/* The one with a pipe starts first and ends last, so it has had the longer wait. */
SLOW_TEST(a_long_wait_shows_progress_on_a_terminal_and_nowhere_else)
{
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    const Terminal terminal = open_terminal();
    const Waiter piped = start_waiting_sim(ends[1]);
    const Waiter watched = start_waiting_sim(terminal.device);
    assert_mentions(read_until(terminal.screen, "reading stdin"), " s  reading stdin");
    let_end(watched);
    let_end(piped);
    ck_assert(g_str_has_suffix(read_until(terminal.screen, NULL), "\r\033[K"));
    ck_assert_str_eq(read_until(ends[0], NULL), "");
}
