#include "study/layout/search.h"

#include <math.h>

#include "base/heap.h"
#include "base/progress.h"
#include "study/layout/estimate.h"
#include "study/layout/grid.h"
#include "study/layout/rejects.h"

/* An estimate is extrapolated and shares the times of alike groups, so it may be a little high. */
#define ESTIMATE_SLACK 0.003
/* The stage that computes longest may have less traffic than the mean, so only this share of it is counted on.
 */
#define SURE_SHARE_OF_TRAFFIC 0.5

/* Effort is counted, not timed, so that the answer is the same on any machine. */
#define MAX_ESTIMATING_EFFORT 40e6
#define MAX_REPLAYING_EFFORT 120e6
#define EFFORT_PER_STEP_SIZED 1000

enum {
    MIN_REPLAYS = 4,
    BRIEF_ESTIMATES = 64,
    BRIEF_REPLAYS = 8,
};

/* What is next to be done with a candidate. Each costs more than the one before, and tells more. */
typedef enum {
    TO_MEASURE,    /* a split, whose layers are timed */
    TO_DIVIDE,     /* a split, which gets a candidate for each pp */
    TO_INTERLEAVE, /* a split and a pp, which get a candidate for each vp and dp */
    TO_SIZE,       /* a layout, which gets the least recomputation that fits */
    TO_ESTIMATE,
    TO_REPLAY,
} Task;

/* A way to split each layer: tp, cp, ep, expert tp and the micro-batch. */
typedef struct {
    FcStepLayout layout;
    FcLayerCost cost;
    FcLayerCost straddling_cost; /* 0 until a layout of it straddles */
    double excess; /* the least that a replay of one of its layouts took, over its estimate; 0 before any */
} Split;

typedef struct {
    int32_t split;
    int32_t pipeline; /* in the grid */
    FcPlacedLayout placed;
    double bound_s; /* no layout that it stands for is faster */
    double estimate_s;
} Candidate;

typedef struct {
    FcLayoutRanking *ranking;
    FcLayoutSpace *space;
    const FcLayoutTrials *trials;
    FcWarnings *warnings;
    FcLayoutGrid grid;
    FcPathFinder *finder;
    GHashTable *caches;
    GArray *splits;
    GArray *candidates;
    FcHeap queue;           /* of candidates, by their estimates */
    FcIntern *large_splits; /* tp, cp, ep, expert tp: those of which no layout fits */
    int32_t estimated;
    int32_t replayed;
    double replaying_effort;
    double excess; /* as in Split, over all of them */
    FcRejects rejects;
} Search;

static Split *split_at(const Search *search, int32_t index)
{
    return &FC_ITEMS(search->splits, Split)[index];
}

static bool is_beaten(const Search *search, Task task, const Candidate *candidate)
{
    return candidate->bound_s >=
           fc_layout_ranking_limit_s(search->ranking, task >= TO_SIZE ? &candidate->placed.layout : NULL);
}

static void push(Search *search, Task task, Candidate candidate, double priority_s)
{
    if (is_beaten(search, task, &candidate))
        return;
    fc_heap_push(&search->queue, MAX(priority_s, candidate.bound_s), task, FC_LEN(search->candidates));
    g_array_append_val(search->candidates, candidate);
}

static void push_split(Search *search, FcStepLayout layout, double bound_s)
{
    push(search, TO_MEASURE, (Candidate){FC_LEN(search->splits), .bound_s = bound_s}, 0);
    g_array_append_val(search->splits, ((Split){.layout = layout}));
}

static int32_t max_recompute(const Search *search)
{
    const int32_t given = search->space->given.of[FC_LAYOUT_RECOMPUTE];
    return given > 0 ? given : FC_LAYOUT_MAX_RECOMPUTE;
}

static bool can_fit(Search *search, FcPlacedLayout placed)
{
    placed.layout.of[FC_LAYOUT_RECOMPUTE] = max_recompute(search);
    g_autoptr(FcLlmStep) step = fc_rejects_sift(&search->rejects, &placed);
    return step != NULL;
}

/* The split's layouts with one of the grid's pps, and one of the vps of that. */
static FcFillings fillings_of(const Search *search, int32_t split, int32_t pipeline, int32_t interleaving)
{
    FcStepLayout layout = split_at(search, split)->layout;
    layout.of[FC_LAYOUT_PP] = g_array_index(search->grid.pps, int32_t, pipeline);
    layout.of[FC_LAYOUT_VP] = g_array_index((GArray *)search->grid.vps->pdata[pipeline], int32_t, interleaving);
    if (layout.of[FC_LAYOUT_DP] == 0)
        return fc_layout_space_fill(search->space, layout);
    FcFillings given = {0};
    given.count = fc_layout_space_place(search->space, &layout, given.items, NULL);
    return given;
}

/* A smaller micro-batch needs less memory, so where one does not fit, a larger one does not either. */
static bool has_fitting_layout(Search *search, int32_t split)
{
    const int32_t *of = split_at(search, split)->layout.of;
    const int32_t key[4] = {of[FC_LAYOUT_TP], of[FC_LAYOUT_CP], of[FC_LAYOUT_EP], of[FC_LAYOUT_EXPERT_TP]};
    if (fc_intern_find(search->large_splits, key) >= 0)
        return false;
    bool has_any = false;
    for (int32_t pipeline = 0; pipeline < FC_LEN(search->grid.pps); pipeline++) {
        const FcFillings fillings = fillings_of(search, split, pipeline, 0);
        if (fillings.count > 0 && can_fit(search, fillings.items[0]))
            return true;
        has_any |= fillings.count > 0;
    }
    if (has_any && of[FC_LAYOUT_MICRO_BATCH] == 1)
        fc_intern(search->large_splits, key);
    return false;
}

/* Times the layers in the split's first layout that keeps its groups whole, or else in its first. */
static bool measure_layers(Search *search, int32_t split)
{
    FcPlacedLayout chosen = {0};
    for (int32_t pipeline = 0;
         pipeline < FC_LEN(search->grid.pps) && (chosen.span == 0 || fc_placed_layout_straddles(&chosen));
         pipeline++) {
        const FcFillings fillings = fillings_of(search, split, pipeline, 0);
        const FcPlacedLayout *last = &fillings.items[MAX(fillings.count - 1, 0)];
        if (fillings.count > 0 && (chosen.span == 0 || !fc_placed_layout_straddles(last)))
            chosen = *last;
    }
    GError *failure = NULL;
    if (fc_estimate_layers(search->space, search->finder, &chosen, FC_PATH_OF_FIRST_LAYERS,
                           &split_at(search, split)->cost, &failure))
        return true;
    fc_rejects_add_failure(&search->rejects, &chosen, failure);
    return false;
}

/* The largest of the values that is a proper divisor of `value`, or 0. */
static int32_t parent_of(const GArray *values, int32_t value)
{
    int32_t parent = 0;
    for (int32_t i = 0; g_array_index(values, int32_t, i) < value; i++)
        parent = value % g_array_index(values, int32_t, i) == 0 ? g_array_index(values, int32_t, i) : parent;
    return parent;
}

static void push_finer_splits(Search *search, FcStepLayout layout, FcLayoutAxis axis, const GArray *values,
                              double bound_s)
{
    for (int32_t i = 0; i < FC_LEN(values); i++) {
        const FcStepLayout finer = fc_step_layout_with(layout, axis, g_array_index(values, int32_t, i));
        if (parent_of(values, finer.of[axis]) == layout.of[axis] &&
            fc_step_layout_replica_ranks(&finer) <= search->space->ranks)
            push_split(search, finer, bound_s);
    }
}

static double layers_bound_s(const Search *search, int32_t split, int32_t ranks)
{
    return (1 - ESTIMATE_SLACK) * split_at(search, split)->cost.total_gpu_s / ranks;
}

/* Under tp, experts are either split with it, or kept whole and folded over its ranks. */
static bool may_keep_experts_whole(const Search *search)
{
    return search->space->llm->experts > 0 && search->space->given.of[FC_LAYOUT_EXPERT_TP] == 0;
}

/* Splitting a layer further by tp or cp never lowers its cost, so those splits wait behind this one. */
static void measure(Search *search, Candidate candidate)
{
    if (has_fitting_layout(search, candidate.split) && measure_layers(search, candidate.split)) {
        candidate.bound_s = layers_bound_s(search, candidate.split, search->space->ranks);
        push(search, TO_DIVIDE, candidate, 0);
    }
    const FcStepLayout layout = split_at(search, candidate.split)->layout;
    push_finer_splits(search, layout, FC_LAYOUT_CP, search->grid.cps, candidate.bound_s);
    if (layout.of[FC_LAYOUT_CP] != g_array_index(search->grid.cps, int32_t, 0))
        return;
    push_finer_splits(search, layout, FC_LAYOUT_TP, search->grid.tps, candidate.bound_s);
    if (layout.of[FC_LAYOUT_TP] == 1 && may_keep_experts_whole(search))
        push_finer_splits(search, fc_step_layout_with(layout, FC_LAYOUT_EXPERT_TP, 1), FC_LAYOUT_TP,
                          search->grid.tps, candidate.bound_s);
}

static void push_placed(Search *search, Task task, Candidate candidate, const FcPlacedLayout *placed)
{
    candidate.placed = *placed;
    candidate.bound_s = layers_bound_s(search, candidate.split, fc_step_layout_ranks(&placed->layout));
    push(search, task, candidate, 0);
}

/* The first vp has the largest dp and needs the least memory, so it stands for the others. */
static void divide(Search *search, Candidate candidate)
{
    for (candidate.pipeline = 0; candidate.pipeline < FC_LEN(search->grid.pps); candidate.pipeline++) {
        const FcFillings fillings = fillings_of(search, candidate.split, candidate.pipeline, 0);
        if (fillings.count > 0)
            push_placed(search, TO_INTERLEAVE, candidate, &fillings.items[0]);
    }
}

static void interleave(Search *search, Candidate candidate)
{
    if (!can_fit(search, candidate.placed))
        return;
    for (int32_t i = 0; i < FC_LEN((GArray *)search->grid.vps->pdata[candidate.pipeline]); i++) {
        const FcFillings fillings = fillings_of(search, candidate.split, candidate.pipeline, i);
        for (int32_t j = 0; j < fillings.count; j++)
            push_placed(search, TO_SIZE, candidate, &fillings.items[j]);
    }
}

/* The first of a split's layouts that straddles stands for the others that do. */
static FcLayerCost cost_of(const Search *search, const Candidate *candidate)
{
    Split *split = split_at(search, candidate->split);
    if (!fc_placed_layout_straddles(&candidate->placed))
        return split->cost;
    if (split->straddling_cost.total_gpu_s == 0 &&
        !fc_estimate_layers(search->space, search->finder, &candidate->placed, FC_PATH_OF_SLOWEST_LAYERS,
                            &split->straddling_cost, NULL))
        split->straddling_cost = split->cost;
    return split->straddling_cost;
}

/* It takes the least recomputation that fits, since more only adds work. */
static void size(Search *search, Candidate candidate)
{
    const double exposed_s =
        cost_of(search, &candidate).exposed_gpu_s / fc_step_layout_ranks(&candidate.placed.layout);
    for (int32_t *recompute = &candidate.placed.layout.of[FC_LAYOUT_RECOMPUTE];
         *recompute <= max_recompute(search); ++*recompute) {
        g_autoptr(FcLlmStep) step = fc_rejects_sift(&search->rejects, &candidate.placed);
        if (!step)
            continue;
        const double compute_s = fc_llm_step_lower_bound_s(step);
        candidate.bound_s = MAX(candidate.bound_s, compute_s + SURE_SHARE_OF_TRAFFIC * exposed_s);
        push(search, TO_ESTIMATE, candidate, compute_s + exposed_s);
        return;
    }
}

static void estimate(Search *search, Candidate candidate)
{
    GError *failure = NULL;
    if (!fc_estimate_step(search->space, search->finder, &candidate.placed, &candidate.estimate_s, &failure)) {
        fc_rejects_add_failure(&search->rejects, &candidate.placed, failure);
        return;
    }
    search->estimated++;
    candidate.bound_s = (1 - ESTIMATE_SLACK) * candidate.estimate_s;
    push(search, TO_REPLAY, candidate, candidate.estimate_s);
}

static void replay(Search *search, Candidate candidate)
{
    FcTimedLayout timed;
    GError *failure = NULL;
    search->replayed++;
    if (!fc_time_layout(search->space, &candidate.placed, search->trials, search->caches, &timed,
                        search->warnings, &failure)) {
        search->replaying_effort += MAX_REPLAYING_EFFORT / 100;
        fc_rejects_add_failure(&search->rejects, &candidate.placed, failure);
        return;
    }
    search->replaying_effort += (double)timed.effort;
    Split *split = split_at(search, candidate.split);
    const double excess = timed.step.step_s / candidate.estimate_s;
    split->excess = split->excess > 0 ? MIN(split->excess, excess) : excess;
    search->excess = search->excess > 0 ? MIN(search->excess, excess) : excess;
    fc_layout_ranking_add(search->ranking, &timed);
}

/* A longer ranking gets more of both kinds of effort. */
static bool has_effort_for(const Search *search, Task task)
{
    if (search->trials->is_brief)
        return task == TO_REPLAY ? search->replayed < BRIEF_REPLAYS || search->ranking->layouts->len == 0
                                 : search->estimated < BRIEF_ESTIMATES;
    const double share = sqrt(search->ranking->max_count);
    if (task == TO_REPLAY)
        return search->replayed < MAX(MIN_REPLAYS, search->ranking->max_count) ||
               search->replaying_effort < share * MAX_REPLAYING_EFFORT;
    return search->estimated < MIN_REPLAYS * search->ranking->max_count ||
           (double)fc_path_finder_effort(search->finder) +
                   (double)EFFORT_PER_STEP_SIZED * search->rejects.steps_sized <
               share * MAX_ESTIMATING_EFFORT;
}

/* Returns the least bound of the candidates that there was no effort left for. */
static double work_through_queue(Search *search)
{
    static void (*const tasks[])(Search *, Candidate) = {measure, divide, interleave, size, estimate, replay};
    g_autoptr(FcMeter) meter = fc_meter_new("layouts timed", 0);
    double open_s = INFINITY;
    while (search->queue.count > 0 && fc_meter_advance(meter, search->replayed, NULL)) {
        const FcEvent next = fc_heap_pop(&search->queue);
        const Candidate candidate = FC_ITEMS(search->candidates, Candidate)[next.subject];
        /* What one layout of a split lost in its replay, the others are likely to lose too. */
        const double excess = split_at(search, candidate.split)->excess;
        const double likely_s = candidate.estimate_s * (excess > 0 ? excess : search->excess);
        if (is_beaten(search, (Task)next.kind, &candidate))
            continue;
        if (!has_effort_for(search, (Task)next.kind))
            open_s = MIN(open_s, candidate.bound_s);
        else if (likely_s > next.time_s)
            fc_heap_push(&search->queue, likely_s, next.kind, next.subject);
        else
            tasks[next.kind](search, candidate);
    }
    return open_s;
}

static void push_first_splits(Search *search)
{
    const FcLayoutGrid *grid = &search->grid;
    FcStepLayout layout = grid->start;
    for (int32_t i = 0; i < FC_LEN(grid->micro_batches); i++) {
        layout.of[FC_LAYOUT_MICRO_BATCH] = g_array_index(grid->micro_batches, int32_t, i);
        for (int32_t j = 0; j < FC_LEN(grid->eps); j++) {
            layout.of[FC_LAYOUT_EP] = g_array_index(grid->eps, int32_t, j);
            push_split(search, layout, 0);
            if (layout.of[FC_LAYOUT_TP] > 1 && may_keep_experts_whole(search))
                push_split(search, fc_step_layout_with(layout, FC_LAYOUT_EXPERT_TP, 1), 0);
        }
    }
}

static bool settle_for_none(const Search *search, GError **error)
{
    FcTimedLayout timed;
    if (!search->trials->accepts_misfit || !fc_rejects_lack_memory(&search->rejects))
        return fc_rejects_explain(&search->rejects, error);
    if (!fc_time_layout(search->space, &search->rejects.smallest, search->trials, NULL, &timed,
                        search->warnings, error))
        return false;
    fc_layout_ranking_add(search->ranking, &timed);
    return true;
}

static void search_clear(Search *search)
{
    fc_layout_grid_clear(&search->grid);
    fc_path_finder_free(search->finder);
    g_hash_table_unref(search->caches);
    g_array_unref(search->splits);
    g_array_unref(search->candidates);
    fc_heap_clear(&search->queue);
    fc_intern_free(search->large_splits);
    g_clear_error(&search->rejects.failure);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Search, search_clear)

bool fc_search_layouts(FcLayoutRanking *ranking, FcLayoutSpace *space, const FcLayoutTrials *trials,
                       FcWarnings *warnings, GError **error)
{
    g_auto(Search) search = {ranking,
                             space,
                             trials,
                             warnings,
                             fc_layout_grid_new(space, ranking->max_count > 1),
                             fc_path_finder_new(trials->policy),
                             fc_call_caches_new(),
                             FC_ARRAY_OF(Split),
                             FC_ARRAY_OF(Candidate),
                             .large_splits = fc_intern_new(4 * sizeof(int32_t))};
    search.rejects = (FcRejects){space, .start = search.grid.start};
    push_first_splits(&search);
    const double open_s = work_through_queue(&search);
    if (!fc_check_not_cancelled(error) || (ranking->layouts->len == 0 && !settle_for_none(&search, error)))
        return false;
    const double best_s = fc_ranked_layout(ranking, 0)->step.step_s;
    ranking->bound_s = MIN(best_s, open_s);
    if (search.rejects.failure)
        fc_warn(warnings, "layouts that cannot run are left out, such as the one %s",
                search.rejects.failure->message);
    if (trials->is_brief)
        return true;
    if (open_s < best_s)
        fc_warn(
            warnings,
            "the search for a layout ended at its limit of effort, and one that it did not replay may take up "
            "to %.1f%% less time; give some of the degrees to narrow it",
            ceil(1e3 * (1 - open_s / best_s)) / 10);
    else if (open_s < fc_layout_ranking_limit_s(ranking, NULL))
        fc_warn(warnings,
                "the search ended at its limit of effort, so the ranking may lack layouts of %.4g s or more",
                open_s);
    return true;
}
