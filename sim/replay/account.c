#include "sim/replay/account.h"

static bool is_working(const int32_t *doing)
{
    return doing[FC_DOING_COMPUTE] + doing[FC_DIMENSION_TENSOR] + doing[FC_DIMENSION_CONTEXT] +
               doing[FC_DIMENSION_EXPERT] + doing[FC_DOING_PIPING] >
           0;
}

/* Calls that a layer waits for come first. Data-parallel ones run in the background, so they are blamed last.
 */
static double *part_for(FcStepTime *result, const int32_t *doing)
{
    static const FcParallelDimension order[] = {FC_DIMENSION_TENSOR, FC_DIMENSION_CONTEXT,
                                                FC_DIMENSION_EXPERT, FC_DIMENSION_PIPELINE,
                                                FC_DIMENSION_DATA,   FC_DIMENSION_OTHER};
    if (doing[FC_DOING_COMPUTE] > 0)
        return &result->compute_s;
    for (int32_t i = 0; i < FC_COUNT(order); i++)
        if (doing[order[i]] > 0)
            return order[i] == FC_DIMENSION_PIPELINE && doing[FC_DOING_PIPING] == 0
                       ? &result->bubble_s
                       : &result->exposed_s[order[i]];
    return &result->idle_s;
}

/* While the whole job stalls on data-parallel calls, a stage that waits for another is waiting for those. */
void fc_account(FcBooks *books, FcActivity *activity, double now_s, int32_t doing, int32_t change)
{
    if (books->doing[FC_DIMENSION_DATA] > 0 && !is_working(books->doing))
        books->stalled_s += now_s - books->now_s;
    books->now_s = now_s;
    double *part_s = part_for(books->result, activity->doing);
    const double stalled_s = part_s == &books->result->bubble_s ? books->stalled_s - activity->stalled_s : 0;
    *part_s += MAX(now_s - activity->since_s - stalled_s, 0) * activity->share;
    books->result->exposed_s[FC_DIMENSION_DATA] += stalled_s * activity->share;
    activity->since_s = now_s;
    activity->stalled_s = books->stalled_s;
    activity->doing[doing] += change;
    books->doing[doing] += change;
}

void fc_account_rest(FcBooks *books, FcActivity *activity, double now_s, const FcWorkload *workload)
{
    for (int32_t i = 0; i < FC_LEN(workload->group_sets); i++)
        activity->doing[FC_DIMENSION_PIPELINE] |=
            fc_workload_process_groups(workload, i)->dimension == FC_DIMENSION_PIPELINE &&
            fc_workload_process_groups(workload, i)->size > 1;
    fc_account(books, activity, now_s, FC_DOING_COMPUTE, 0);
}

static gint costliest_first(gconstpointer a, gconstpointer b)
{
    return (((const FcCallCost *)a)->time_s < ((const FcCallCost *)b)->time_s) -
           (((const FcCallCost *)a)->time_s > ((const FcCallCost *)b)->time_s);
}

GArray *fc_call_costs(const FcCast *cast, int32_t tenant, const double *spent_s)
{
    g_autofree int32_t *repeats = FC_NEW(int32_t, cast->calls->count);
    for (int32_t i = 0; i < FC_LEN(cast->meetings); i++)
        repeats[fc_cast_meeting(cast, i)->call]++;
    GArray *costs = FC_ARRAY_OF(FcCallCost);
    g_autoptr(FcIntern) kinds = fc_intern_new(sizeof(FcCall));
    for (int32_t i = 0; i < cast->calls->count; i++) {
        const FcCall *call = &FC_INTERNED(cast->calls, FcCall)[i];
        const FcParty *party = fc_cast_party(cast, call->party);
        if (party->tenant != tenant)
            continue;
        const int32_t index =
            fc_intern(kinds, &(FcCall){party->process_groups, call->collective, false, call->bytes});
        FcCallCost *cost = &FC_ITEMS(g_array_set_size(costs, (guint)kinds->count), FcCallCost)[index];
        if (spent_s[i] >= cost->time_s)
            *cost = (FcCallCost){party->process_groups, (FcCollective)call->collective, call->bytes, repeats[i],
                                 spent_s[i]};
    }
    g_array_sort(costs, costliest_first);
    return costs;
}

double fc_step_exposed_s(const FcStepTime *result)
{
    double exposed_s = 0;
    for (int32_t dimension = 0; dimension < FC_DIMENSION_COUNT; dimension++)
        exposed_s += result->exposed_s[dimension];
    return exposed_s;
}

void fc_step_time_clear(FcStepTime *result)
{
    for (int32_t i = 0; result->tracks && i < FC_LEN(result->tracks); i++) {
        g_free(FC_ITEMS(result->tracks, FcTrack)[i].starts_s);
        g_free(FC_ITEMS(result->tracks, FcTrack)[i].ends_s);
    }
    g_clear_pointer(&result->tracks, g_array_unref);
    g_clear_pointer(&result->costs, g_array_unref);
}
