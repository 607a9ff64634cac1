#include "cli/ticker.h"

#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define ERASE_REST "\033[K"

enum {
    REDRAW_US = 200000,
    USUAL_COLUMNS = 80,
    MAX_COLUMNS = 200,
};

struct FcTicker {
    int descriptor;
    int64_t quiet_us;
    int64_t start_us;
    FabricastQuery *query;
    pthread_t thread;
    GMutex lock; /* on the rest, and on the terminal */
    GCond ending;
    int64_t next_us; /* when the line is next drawn */
    bool is_shown;
    bool has_ended;
};

/* A line that wraps could not be erased. */
static size_t columns_of(int descriptor)
{
    struct winsize size = {0};
    return ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? MIN(size.ws_col, MAX_COLUMNS)
                                                                        : USUAL_COLUMNS;
}

/* It allocates nothing, and so holds no lock of a library when `run` forks. */
static void draw(FcTicker *ticker, int64_t now_us)
{
    char readings[MAX_COLUMNS];
    char line[2 * MAX_COLUMNS];
    const int length =
        snprintf(line, sizeof line, "\r%" PRId64 " s  ", (now_us - ticker->start_us) / G_USEC_PER_SEC);
    const size_t columns = columns_of(ticker->descriptor);
    fabricast_query_progress(ticker->query, readings, columns > (size_t)length ? columns - (size_t)length : 1);
    (void)snprintf(line + length, sizeof line - (size_t)length, "%s" ERASE_REST,
                   *readings ? readings : "working");
    ticker->is_shown |= write(ticker->descriptor, line, strlen(line)) > 0;
}

static void *tick(void *data)
{
    FcTicker *ticker = data;
    g_mutex_lock(&ticker->lock);
    while (!ticker->has_ended) {
        const int64_t now_us = g_get_monotonic_time();
        if (now_us >= ticker->next_us) {
            draw(ticker, now_us);
            ticker->next_us = now_us + REDRAW_US;
        }
        g_cond_wait_until(&ticker->ending, &ticker->lock, ticker->next_us);
    }
    g_mutex_unlock(&ticker->lock);
    return NULL;
}

FcTicker *fc_ticker_new(FabricastQuery *query, int descriptor, double quiet_s)
{
    if (!isatty(descriptor))
        return NULL;
    FcTicker *ticker = g_new(FcTicker, 1);
    *ticker =
        (FcTicker){descriptor, (int64_t)(quiet_s * G_USEC_PER_SEC), .start_us = g_get_monotonic_time(), query};
    ticker->next_us = ticker->start_us + ticker->quiet_us;
    g_mutex_init(&ticker->lock);
    g_cond_init(&ticker->ending);
    /* Signals are for the thread that does the work. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const bool has_started = pthread_create(&ticker->thread, NULL, tick, ticker) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!has_started)
        g_clear_pointer(&ticker, g_free);
    return ticker;
}

void fc_ticker_pause(FcTicker *ticker)
{
    if (!ticker)
        return;
    g_mutex_lock(&ticker->lock);
    if (ticker->is_shown)
        ticker->is_shown = write(ticker->descriptor, "\r" ERASE_REST, strlen("\r" ERASE_REST)) < 0;
}

void fc_ticker_resume(FcTicker *ticker)
{
    if (!ticker)
        return;
    ticker->next_us = g_get_monotonic_time() + ticker->quiet_us;
    g_mutex_unlock(&ticker->lock);
}

void fc_ticker_free(FcTicker *ticker)
{
    if (!ticker)
        return;
    fc_ticker_pause(ticker);
    ticker->has_ended = true;
    g_cond_signal(&ticker->ending);
    fc_ticker_resume(ticker);
    pthread_join(ticker->thread, NULL);
    g_cond_clear(&ticker->ending);
    g_mutex_clear(&ticker->lock);
    g_free(ticker);
}
