#include "base/progress.h"

#include <pthread.h>
#include <stdio.h>

enum {
    MAX_COUNTED = 999 /* a larger total is shown as a share */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void release_lock(void)
{
    pthread_mutex_unlock(&lock);
}

/* A child must not start with the lock held by a thread that it does not have. */
__attribute__((constructor)) static void prepare_for_forks(void)
{
    pthread_atfork(take_lock, release_lock, release_lock);
}

FcMeter *fc_meter_new(const char *doing, int64_t total)
{
    FcMeter *meter = g_new0(FcMeter, 1);
    meter->doing = doing;
    meter->total = total;
    meter->context = fc_context_current();
    meter->link.data = meter;
    take_lock();
    g_queue_push_tail_link(&meter->context->meters, &meter->link);
    release_lock();
    return meter;
}

void fc_meter_free(FcMeter *meter)
{
    if (!meter)
        return;
    take_lock();
    g_queue_unlink(&meter->context->meters, &meter->link);
    release_lock();
    g_free(meter);
}

typedef struct {
    FcMeter *meter;
    FcTask task;
    void *context;
} Metered;

static void run_metered(int32_t index, void *context)
{
    const Metered *metered = context;
    metered->task(index, metered->context);
    fc_meter_add(metered->meter, 1);
}

void fc_metered_for(const char *doing, int32_t count, int32_t threads, FcTask task, void *context)
{
    g_autoptr(FcMeter) meter = fc_meter_new(doing, count);
    fc_parallel_for(count, threads, run_metered, &(Metered){meter, task, context});
}

/* A lone task has no progress to show. */
static bool is_worth_reading(const FcMeter *meter)
{
    for (const GList *older = meter->link.prev; older; older = older->prev)
        if (strcmp(((const FcMeter *)older->data)->doing, meter->doing) == 0)
            return false;
    return meter->total != 1;
}

static int write_reading(FcMeter *meter, const char *separator, char *text, size_t room)
{
    const int64_t done = atomic_load_explicit(&meter->done, memory_order_relaxed);
    if (meter->total > MAX_COUNTED)
        return snprintf(text, room, "%s%s: %d%%", separator, meter->doing,
                        (int)(100.0 * (double)MIN(done, meter->total) / (double)meter->total));
    if (meter->total > 0)
        return snprintf(text, room, "%s%s: %" PRId64 " of %" PRId64, separator, meter->doing, done,
                        meter->total);
    return done > 0 ? snprintf(text, room, "%s%s: %" PRId64, separator, meter->doing, done)
                    : snprintf(text, room, "%s%s", separator, meter->doing);
}

void fc_meters_read(FcContext *context, char *text, size_t room)
{
    size_t length = 0;
    take_lock();
    for (const GList *link = context->meters.head; link; link = link->next) {
        const int added = is_worth_reading(link->data)
                              ? write_reading(link->data, length ? "; " : "", text + length, room - length)
                              : 0;
        if (added < 0 || length + (size_t)added >= room)
            break;
        length += (size_t)added;
    }
    release_lock();
    text[length] = '\0';
}
