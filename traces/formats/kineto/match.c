/* Lines up the calls of different ranks. Capture windows differ at both ends, and hosts' clocks differ. */
#include <math.h>

#include "base/sets.h"
#include "traces/formats/kineto/profile.h"

enum {
    MAX_SHIFT_CALLS = 2048
};

/* One program's calls on one group set. */
typedef struct {
    const FcRankProfile *profile;
    GPtrArray *calls; /* FcTracedCall */
    int32_t leader;   /* the first program that shares a process group with it, directly or not */
    int32_t shift;    /* its call i is the leader's call i + shift */
    /* Of a leader: its calls that all make. */
    int32_t first;
    int32_t end;
} Sequence;

/* Two programs ended calls together; the second's clock then read `ahead_ns` more. */
typedef struct {
    int32_t programs[2];
    int64_t ahead_ns;
} ClockLink;

static FcTracedCall *call_at(const Sequence *sequence, int32_t leader_index)
{
    return sequence->calls->pdata[leader_index - sequence->shift];
}

static int64_t ahead_ns_at(const Sequence *leader, const Sequence *other, int32_t index)
{
    return fc_activity(other->profile, call_at(other, index)->activity)->end_ns -
           fc_activity(leader->profile, call_at(leader, index)->activity)->end_ns;
}

static bool are_alike(const FcTracedCall *a, const FcTracedCall *b)
{
    const bool are_numbered =
        a->kind == FC_OP_COLLECTIVE && MIN(a->note->sequence, b->note->sequence) != FC_UNKNOWN;
    return a->collective == b->collective && (a->collective == FC_ALLTOALL || a->bytes == b->bytes) &&
           (!are_numbered || a->note->sequence == b->note->sequence);
}

/* How unevenly the calls from `first` to `end` finish on the two ranks; infinite if any two differ. */
static double misfit_ns(const Sequence *leader, const Sequence *other, int32_t first, int32_t end)
{
    double sum_ns = 0;
    for (int32_t i = first; i < end; i++) {
        if (!are_alike(call_at(leader, i), call_at(other, i)))
            return INFINITY;
        sum_ns += fabs((double)ahead_ns_at(leader, other, i) - (double)ahead_ns_at(leader, other, first));
    }
    return sum_ns;
}

/* Takes the shift under which most calls agree, and of those the one whose calls end most nearly together.
 * Narrows the leader's common calls to them. */
static void line_up(Sequence *leader, Sequence *other)
{
    /* A few calls may agree by chance. */
    const int32_t min_count = MAX(fc_ceil_div32(MIN(FC_LEN(leader->calls), FC_LEN(other->calls)), 2), 1);
    int32_t best_shift = 0;
    int32_t best_count = 0;
    double best_misfit_ns = INFINITY;
    for (int32_t attempt = 0; attempt <= 2 * MAX_SHIFT_CALLS; attempt++) {
        other->shift = attempt % 2 ? attempt / 2 + 1 : -attempt / 2;
        const int32_t first = MAX(other->shift, 0);
        const int32_t end = MIN(FC_LEN(leader->calls), FC_LEN(other->calls) + other->shift);
        if (end - first < MAX(best_count, min_count))
            continue;
        const double misfit = misfit_ns(leader, other, first, end);
        if (misfit < (end - first > best_count ? INFINITY : best_misfit_ns)) {
            best_shift = other->shift;
            best_count = end - first;
            best_misfit_ns = misfit;
        }
    }
    other->shift = best_shift;
    leader->first = MAX(leader->first, best_shift);
    leader->end = MIN(leader->end, MAX(best_shift, 0) + best_count);
}

static void choose_leaders(const FcWorkload *workload, const FcProcessGroups *process_groups,
                           Sequence *sequences)
{
    g_autofree int32_t *sets = fc_sets_new(FC_LEN(workload->programs));
    for (int32_t i = 0; i < process_groups->group_count * process_groups->size; i++)
        fc_sets_join(sets, workload->program_of[process_groups->ranks[i]],
                     workload->program_of[process_groups->ranks[i - i % process_groups->size]]);
    for (int32_t program = 0; program < FC_LEN(workload->programs); program++)
        sequences[program].leader = fc_set_of(sets, program);
}

static int64_t median_ahead_ns(const Sequence *leader, const Sequence *other)
{
    g_autoptr(GArray) aheads = FC_ARRAY_OF(int64_t);
    for (int32_t i = leader->first; i < leader->end; i++)
        g_array_append_vals(aheads, &(int64_t){ahead_ns_at(leader, other, i)}, 1);
    g_array_sort(aheads, fc_order_int64);
    return FC_ITEMS(aheads, int64_t)[FC_LEN(aheads) / 2];
}

/* Returns whether an all-to-all is uneven. All its members then get the size of the one that sends most. */
static bool match_process_groups(Sequence *sequences, int32_t count, GArray *links)
{
    bool is_uneven = false;
    for (int32_t p = 0; p < count; p++)
        if (sequences[p].leader != p)
            line_up(&sequences[sequences[p].leader], &sequences[p]);
    for (int32_t p = 0; p < count; p++) {
        const Sequence *leader = &sequences[sequences[p].leader];
        for (int32_t i = leader->first; i < leader->end; i++) {
            const FcTracedCall *call = call_at(&sequences[p], i);
            is_uneven |= call->note->is_uneven || call->bytes != call_at(leader, i)->bytes;
            call_at(leader, i)->bytes = MAX(call_at(leader, i)->bytes, call->bytes);
        }
        if (sequences[p].leader != p && leader->first < leader->end)
            g_array_append_vals(
                links, &(ClockLink){{sequences[p].leader, p}, median_ahead_ns(leader, &sequences[p])}, 1);
    }
    for (int32_t p = 0; p < count; p++) {
        const Sequence *own = &sequences[p];
        const Sequence *leader = &sequences[own->leader];
        for (int32_t i = own->shift; i < own->shift + FC_LEN(own->calls); i++) {
            if (i >= leader->first && i < leader->end)
                call_at(own, i)->bytes = call_at(leader, i)->bytes;
            else
                call_at(own, i)->lack = FC_LACKS_MATCH;
        }
    }
    return is_uneven;
}

/* The step starts when the first of the ranks that calls connect does. */
static void align_starts(GPtrArray *profiles, const GArray *links)
{
    const int32_t count = FC_LEN(profiles);
    g_autofree int32_t *origin_of = FC_NEW(int32_t, count); /* the program whose clock is used, plus one */
    g_autofree int64_t *zero_ns = FC_NEW(int64_t, count);   /* when that program starts, on this one's clock */
    for (int32_t origin = 0; origin < count; origin++) {
        if (origin_of[origin])
            continue;
        origin_of[origin] = origin + 1;
        zero_ns[origin] = ((FcRankProfile *)profiles->pdata[origin])->start_ns;
        int64_t earliest_ns = 0;
        for (bool grew = true; grew;) {
            grew = false;
            for (int32_t i = 0; i < 2 * FC_LEN(links); i++) {
                const ClockLink *link = &FC_ITEMS(links, ClockLink)[i / 2];
                const int32_t from = link->programs[i % 2];
                const int32_t to = link->programs[1 - i % 2];
                if (!origin_of[from] || origin_of[to])
                    continue;
                origin_of[to] = origin + 1;
                zero_ns[to] = zero_ns[from] + (i % 2 ? -link->ahead_ns : link->ahead_ns);
                earliest_ns = MIN(earliest_ns, ((FcRankProfile *)profiles->pdata[to])->start_ns - zero_ns[to]);
                grew = true;
            }
        }
        for (int32_t p = origin; p < count; p++)
            if (origin_of[p] == origin + 1)
                ((FcRankProfile *)profiles->pdata[p])->start_ns = zero_ns[p] + earliest_ns;
    }
}

bool fc_kineto_match(GPtrArray *profiles, const FcWorkload *workload, FcWarnings *warnings, GError **error)
{
    g_autoptr(GArray) links = FC_ARRAY_OF(ClockLink);
    const int32_t count = FC_LEN(profiles);
    g_autofree Sequence *sequences = FC_NEW(Sequence, count);
    for (int32_t f = 0; f < FC_LEN(workload->group_sets); f++) {
        if (!fc_check_not_cancelled(error))
            return false;
        g_autoptr(GPtrArray) lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
        for (int32_t p = 0; p < count; p++) {
            Sequence *sequence = &sequences[p];
            *sequence = (Sequence){profiles->pdata[p], g_ptr_array_new(), .leader = p};
            g_ptr_array_add(lists, sequence->calls);
            for (int32_t i = 0; i < FC_LEN(sequence->profile->calls); i++) {
                FcTracedCall *call = fc_traced_call(sequence->profile, i);
                if (!call->lack && call->process_groups == f)
                    g_ptr_array_add(sequence->calls, call);
            }
            sequence->end = FC_LEN(sequence->calls);
        }
        choose_leaders(workload, fc_workload_process_groups(workload, f), sequences);
        if (match_process_groups(sequences, count, links))
            fc_warn(warnings, "uneven all-to-alls are replayed as even ones, with the bytes of the traced rank "
                              "that sends most");
    }
    align_starts(profiles, links);
    return true;
}
