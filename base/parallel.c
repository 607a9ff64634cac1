#include "base/parallel.h"

typedef struct {
    FcTask task;
    void *context;
} Batch;

/* The pool cannot carry a null pointer, so indices travel plus one. */
static void run_one(gpointer index_plus_one, gpointer data)
{
    const Batch *batch = data;
    batch->task(GPOINTER_TO_INT(index_plus_one) - 1, batch->context);
}

void fc_parallel_for(int32_t count, int32_t threads, FcTask task, void *context)
{
    Batch batch = {task, context};
    threads = MIN(count, threads > 0 ? threads : (int32_t)g_get_num_processors());
    GThreadPool *pool = threads > 1 ? g_thread_pool_new(run_one, &batch, threads, TRUE, NULL) : NULL;
    for (int32_t i = 0; i < count; i++) {
        if (pool)
            g_thread_pool_push(pool, GINT_TO_POINTER(i + 1), NULL);
        else
            task(i, context);
    }
    if (pool)
        g_thread_pool_free(pool, FALSE, TRUE);
}
