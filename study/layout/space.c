#include "study/layout/space.h"

#include "traces/llm/config.h"

enum {
    MAX_DPS_TRIED = 2048
};

static bool read_layout(FcLayoutSpace *space, FcSettings *options, const FcStepLayout *layout,
                        FcLlmLayout *read, GError **error)
{
    space->reads++;
    fc_step_layout_write(layout, options);
    return fc_llm_layout_read(read, options, space->llm, space->allocation.job->cluster->model,
                              fc_step_layout_ranks(layout), error);
}

static void copy_option(FcSettings *to, const FcSettings *from, const char *name)
{
    const FcSetting *setting = fc_settings_find(from, name);
    if (setting)
        fc_settings_set(to, name, setting->value, setting->origin);
}

/* An error that unlike layouts all meet is about none of them. */
static bool check_other_options(FcLayoutSpace *space, GError **error)
{
    static const FcStepLayout probes[] = {{{1, 1, 1, 1, 1, 1}}, {{1, 1, 2, 1, 1, 1}}, {{2, 1, 2, 1, 2, 2}}};
    g_autoptr(GError) first = NULL;
    for (int32_t i = 0; i < FC_COUNT(probes); i++) {
        g_autoptr(GError) refusal = NULL;
        FcLlmLayout read;
        if (i > 0 && !fc_layout_space_allows(space, probes[i]))
            continue;
        if (read_layout(space, space->options, &probes[i], &read, &refusal) ||
            (first && strcmp(first->message, refusal->message) != 0))
            return true;
        first = first ? first : g_steal_pointer(&refusal);
    }
    return fc_fail_like(error, first);
}

bool fc_layout_space_open(FcLayoutSpace *space, const FcSettings *options, FcAllocation allocation,
                          FcWarnings *warnings, GError **error)
{
    *space = (FcLayoutSpace){allocation,
                             .ranks = allocation.job->rank_count,
                             .largest_domain = fc_allocation_largest_domain(&allocation),
                             .options = fc_settings_new(),
                             .bare = fc_settings_new(),
                             .job_keys = fc_intern_new(2 * sizeof(int32_t)),
                             .job_of_key = g_ptr_array_new(),
                             .jobs = g_ptr_array_new_with_free_func((GDestroyNotify)fc_job_free)};
    space->capacities = FC_NEW(int32_t, space->largest_domain + 1);
    for (const FcSpecOption *option = fc_step_options; option->name; option++)
        copy_option(space->options, options, option->name);
    copy_option(space->bare, options, "seq");
    copy_option(space->bare, options, "no-sequence-parallel");
    FcLlmLayout alone;
    if (!(space->llm = fc_llm_open(fc_settings_find(options, "model"), warnings, error)) ||
        !fc_step_layout_read(&space->given, options, error) ||
        !fc_llm_layout_read(&alone, space->bare, space->llm, allocation.job->cluster->model, 1, error) ||
        !check_other_options(space, error))
        return false;
    space->sequence = alone.sequence;
    return true;
}

void fc_layout_space_clear(FcLayoutSpace *space)
{
    g_clear_pointer(&space->options, g_ptr_array_unref);
    g_clear_pointer(&space->bare, g_ptr_array_unref);
    g_clear_pointer(&space->capacities, g_free);
    g_clear_pointer(&space->job_keys, fc_intern_free);
    g_clear_pointer(&space->job_of_key, g_ptr_array_unref);
    g_clear_pointer(&space->jobs, g_ptr_array_unref);
}

bool fc_layout_space_allows(FcLayoutSpace *space, FcStepLayout layout)
{
    FcStepLayout degrees = {0};
    for (FcLayoutAxis axis = 0; axis <= FC_LAYOUT_EP; axis++)
        degrees.of[axis] = MAX(layout.of[axis], 1);
    degrees.of[FC_LAYOUT_DP] = degrees.of[FC_LAYOUT_EP];
    FcLlmLayout read;
    return fc_step_layout_replica_ranks(&degrees) <= space->ranks && degrees.of[FC_LAYOUT_EP] <= space->ranks &&
           fc_step_layout_ranks(&degrees) < INT32_MAX && read_layout(space, space->bare, &degrees, &read, NULL);
}

int32_t fc_layout_space_capacity(FcLayoutSpace *space, int32_t span)
{
    if (space->capacities[span] == 0)
        space->capacities[span] = 1 + fc_allocation_capacity(&space->allocation, span);
    return space->capacities[span] - 1;
}

static int32_t tensor_span(FcLlmLayout layout)
{
    layout.expert_grid = (FcRankGrid){0};
    return fc_llm_layout_span(&layout);
}

bool fc_layout_space_place(FcLayoutSpace *space, const FcStepLayout *layout, FcPlacedLayout *placed,
                           GError **error)
{
    const int32_t ranks = fc_step_layout_ranks(layout);
    FcLlmLayout read;
    if (ranks > space->ranks)
        return fc_fail(error, "tp x cp x pp x dp is more than the job's %d GPUs; lower one, or raise --nodes",
                       space->ranks);
    if (!read_layout(space, space->options, layout, &read, error))
        return false;
    *placed = (FcPlacedLayout){*layout, read.micro_batches, .span = 1, .whole_span = 1,
                               .full_span = fc_llm_layout_span(&read)};
    const int32_t spans[] = {tensor_span(read), placed->full_span};
    for (int32_t i = 0; i < FC_COUNT(spans) && spans[i] <= space->largest_domain; i++) {
        placed->whole_span = spans[i];
        placed->span = ranks <= fc_layout_space_capacity(space, spans[i]) ? spans[i] : placed->span;
    }
    return true;
}

/* False if the layout breaks a rule that no dp or batch can meet. It is asked with a dp that its groups of
 * data-parallel ranks all divide. */
static bool can_be_filled(FcLayoutSpace *space, FcStepLayout layout)
{
    const double dp = (double)layout.of[FC_LAYOUT_EP] * MAX(layout.of[FC_LAYOUT_EXPERT_TP], 1) *
                      MAX(layout.of[FC_LAYOUT_SHARD_GROUP], 1);
    if (dp * fc_step_layout_replica_ranks(&layout) > FC_MAX_GPUS)
        return true;
    layout.of[FC_LAYOUT_DP] = (int32_t)dp;
    layout.of[FC_LAYOUT_GLOBAL_BATCH] = 0;
    FcLlmLayout read;
    return read_layout(space, space->options, &layout, &read, NULL);
}

FcFillings fc_layout_space_fill(FcLayoutSpace *space, FcStepLayout layout)
{
    FcFillings found = {0};
    const int32_t replica = fc_step_layout_replica_ranks(&layout);
    const int32_t batch = layout.of[FC_LAYOUT_GLOBAL_BATCH];
    if (replica > space->ranks || !can_be_filled(space, layout))
        return found;
    for (int32_t dp = space->ranks / replica, tried = 0; dp > 0 && tried < MAX_DPS_TRIED; dp--) {
        if (batch % dp != 0)
            continue;
        FcPlacedLayout *placed = &found.items[found.count];
        layout.of[FC_LAYOUT_DP] = dp;
        tried++;
        if (!fc_layout_space_place(space, &layout, placed, NULL))
            continue;
        if (!fc_placed_layout_straddles(placed)) {
            found.count++;
            break;
        }
        found.count = 1;
        dp = MIN(dp, fc_layout_space_capacity(space, placed->whole_span) / replica + 1);
    }
    return found;
}

static gboolean have_same_ranks(gconstpointer one, gconstpointer other)
{
    const FcJob *ours = one;
    const FcJob *theirs = other;
    return ours->rank_count == theirs->rank_count &&
           memcmp(ours->ranks, theirs->ranks, (size_t)ours->rank_count * sizeof(FcRank)) == 0;
}

const FcJob *fc_layout_space_job(FcLayoutSpace *space, const FcPlacedLayout *placed, GError **error)
{
    const int32_t key[] = {placed->span, fc_step_layout_ranks(&placed->layout)};
    const int32_t known = fc_intern_find(space->job_keys, key);
    if (known >= 0)
        return space->job_of_key->pdata[known];
    g_autoptr(FcJob) job = fc_allocation_place(&space->allocation, key[0], key[1], error);
    if (!job)
        return NULL;
    guint index = 0;
    if (!g_ptr_array_find_with_equal_func(space->jobs, job, have_same_ranks, &index)) {
        index = space->jobs->len;
        g_ptr_array_add(space->jobs, g_steal_pointer(&job));
    }
    fc_intern(space->job_keys, key);
    g_ptr_array_add(space->job_of_key, space->jobs->pdata[index]);
    return space->jobs->pdata[index];
}

FcLlmStep *fc_layout_space_step(FcLayoutSpace *space, const FcPlacedLayout *placed, FcWarnings *warnings,
                                GError **error)
{
    g_autoptr(FcWarnings) unheard = fc_warnings_new();
    const FcJob *job = fc_layout_space_job(space, placed, error);
    fc_step_layout_write(&placed->layout, space->options);
    return job ? fc_llm_step_new(space->options, job, warnings ? warnings : unheard, error) : NULL;
}
