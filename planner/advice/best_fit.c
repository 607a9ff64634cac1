#include "planner/advice/best_fit.h"

/* Consecutive nodes of one group. */
typedef struct {
    const FcFitNode *first;
    int32_t count;
} Run;

static gint compare_choices(gconstpointer a, gconstpointer b)
{
    const FcFitNode *one = a;
    const FcFitNode *other = b;
    for (int32_t level = 0; level < FC_FIT_LEVELS; level++)
        if (one->groups[level] != other->groups[level])
            return one->groups[level] - other->groups[level];
    return one->node - other->node;
}

static gint largest_first(gconstpointer a, gconstpointer b)
{
    return ((const Run *)b)->count - ((const Run *)a)->count;
}

static GArray *split(Run whole, int32_t level)
{
    GArray *runs = FC_ARRAY_OF(Run);
    for (int32_t i = 0; i < whole.count; i++) {
        const Run next = {&whole.first[i], 0};
        if (i == 0 || whole.first[i].groups[level] != whole.first[i - 1].groups[level])
            g_array_append_val(runs, next);
        g_array_index(runs, Run, runs->len - 1).count++;
    }
    g_array_sort(runs, largest_first); /* a stable sort */
    return runs;
}

/* Returns the groups taken at this level and below. `nodes` may be NULL, to count them only. */
static int32_t fill(Run whole, int32_t level, int32_t need, GArray *nodes)
{
    if (level == FC_FIT_LEVELS) {
        for (int32_t i = 0; nodes && i < need; i++)
            g_array_append_val(nodes, whole.first[i].node);
        return 0;
    }
    g_autoptr(GArray) runs = split(whole, level);
    const Run *run = FC_ITEMS(runs, Run);
    const Run *end = run + runs->len;
    int32_t taken = 0;
    for (; run->count < need; need -= run++->count)
        taken += 1 + fill(*run, level + 1, run->count, nodes);

    const Run *tightest = run;
    for (int32_t fewest = INT32_MAX; run < end && run->count >= need; run++) {
        const int32_t groups = fill(*run, level + 1, need, NULL);
        if (groups < fewest || (groups == fewest && run->count < tightest->count)) {
            fewest = groups;
            tightest = run;
        }
    }
    return taken + 1 + fill(*tightest, level + 1, need, nodes);
}

static void share(Run whole, int32_t need, GArray *nodes)
{
    g_autoptr(GArray) list = split(whole, 0);
    const Run *runs = FC_ITEMS(list, Run);
    int32_t count = 0;
    for (int32_t room = 0; room < need; count++)
        room += runs[count].count;
    for (; count > 0; count--) {
        const int32_t part = MIN(runs[count - 1].count, need / count);
        fill(runs[count - 1], 1, part, nodes);
        need -= part;
    }
}

void fc_best_fit(GArray *choices, int32_t need, FcFit fit, GArray *nodes)
{
    g_array_sort(choices, compare_choices);
    const Run whole = {FC_ITEMS(choices, FcFitNode), FC_LEN(choices)};
    if (fit == FC_FIT_EVEN)
        share(whole, need, nodes);
    else
        fill(whole, 0, need, nodes);
}
