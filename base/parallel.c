#include "base/parallel.h"

#include <pthread.h>

#include "base/context.h"

typedef struct {
    FcTask task;
    void *context;
    int32_t count;
    atomic_int next;
    FcContext *caller;
} Batch;

static void *work(void *data)
{
    Batch *batch = data;
    g_auto(FcContextScope) scope = fc_context_enter(batch->caller);
    for (int32_t index; (index = atomic_fetch_add(&batch->next, 1)) < batch->count;)
        batch->task(index, batch->context);
    return NULL;
}

/* Not GLib's pool: its threads outlive it, and one could hold a lock when `run` forks. */
void fc_parallel_for(int32_t count, int32_t threads, FcTask task, void *context)
{
    Batch batch = {task, context, count, 0, fc_context_current()};
    threads = MIN(count, threads > 0 ? threads : (int32_t)g_get_num_processors());
    g_autofree pthread_t *helpers = FC_NEW(pthread_t, threads);
    int32_t started = 0;
    while (started + 1 < threads && pthread_create(&helpers[started], NULL, work, &batch) == 0)
        started++;
    work(&batch);
    while (started > 0)
        pthread_join(helpers[--started], NULL);
}
