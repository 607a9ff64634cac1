#include "schedules/islands.h"

#include "schedules/graphs.h"

int32_t fc_island_first_node(const FcJob *job, int32_t island)
{
    return job->ranks[fc_job_island(job, island)[0]].node;
}

static gint compare_places(gconstpointer a, gconstpointer b, gpointer job)
{
    return fc_island_first_node(job, *(const int32_t *)a) - fc_island_first_node(job, *(const int32_t *)b);
}

int32_t *fc_islands_in_order(const FcJob *job, FcOrder order)
{
    GArray *islands = FC_ARRAY_OF(int32_t);
    for (int32_t island = 0; island < job->island_count; island++)
        g_array_append_val(islands, island);
    if (order == FC_ORDER_PACKED)
        g_array_sort_with_data(islands, compare_places, (gpointer)job);
    return (void *)g_array_free(islands, FALSE);
}

bool fc_job_is_scattered(const FcJob *job)
{
    for (int32_t island = 1; island < job->island_count; island++)
        if (fc_island_first_node(job, island) < fc_island_first_node(job, island - 1))
            return true;
    return false;
}

int32_t fc_largest_island(const FcJob *job)
{
    int32_t largest = 0;
    for (int32_t island = 0; island < job->island_count; island++)
        largest = MAX(largest, fc_job_island_size(job, island));
    return largest;
}

int32_t fc_nic_turns(const FcJob *job)
{
    int32_t turns = 1;
    for (int32_t rank = 0; rank < job->rank_count && job->island_count > 1; rank++) {
        int32_t own = 1;
        while (own < FC_MAX_GRAPH_CHANNELS && fc_job_own_nic(job, rank, own) != fc_job_own_nic(job, rank, 0))
            own++;
        turns = MAX(turns, own);
    }
    return turns;
}
