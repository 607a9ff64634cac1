#include "sim/link_array.h"

#include "base/context.h"
#include "base/lock.h"

typedef struct {
    pthread_mutex_t lock;
    int32_t link_count; /* of all its arrays */
    GSList *arrays;
} Pool;

static void pool_clear(gpointer data)
{
    g_clear_slist(&((Pool *)data)->arrays, g_free);
}

static Pool *pool_of_context(void)
{
    return fc_context_state("fabricast-link-arrays", sizeof(Pool), pool_clear);
}

int32_t *fc_link_array_take(int32_t link_count)
{
    Pool *pool = pool_of_context();
    int32_t *array = NULL;
    pthread_mutex_lock(&pool->lock);
    if (pool->arrays && pool->link_count == link_count) {
        array = pool->arrays->data;
        pool->arrays = g_slist_delete_link(pool->arrays, pool->arrays);
    }
    pthread_mutex_unlock(&pool->lock);
    return array ? array : FC_NEW(int32_t, link_count);
}

void fc_link_array_hand_back(int32_t *array, int32_t link_count)
{
    Pool *pool = pool_of_context();
    FC_LOCK_BLOCK(&pool->lock);
    if (pool->link_count != link_count)
        pool_clear(pool);
    pool->link_count = link_count;
    pool->arrays = g_slist_prepend(pool->arrays, array);
}
