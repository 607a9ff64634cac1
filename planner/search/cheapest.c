#include "planner/search/cheapest.h"

#include <math.h>

#include "schedules/hierarchy.h"

/* A sample has less work than the whole, but the engine's estimates of queueing are not quite monotone in it.
 */
#define SAMPLE_SLACK 1.03

/* The workers that may be traced to follow samples up: some seconds' worth. */
#define USUAL_BUDGET 2e7

enum {
    SIZES_AT_ONCE = 32
};

/* The contest at one size. */
typedef struct {
    FcVerdict *verdict;
    GArray *candidates; /* FcOutcome */
    double to_beat_s;
    double sample_to_beat_s;
    double untried_s; /* the least bound of those that the budget had no room for */
} Contest;

typedef struct {
    FcPlanner *planner;
    FcTimer *timer;
    const FcSearchOptions *options;
    Contest contests[SIZES_AT_ONCE];
    int32_t count;
    GArray *entrants; /* FcTimerRequest */
    double budget;
    GError *failure; /* the first */
} Search;

static bool is_faster(const FcOutcome *a, const FcOutcome *b)
{
    return a->is_timed && (!b->is_timed || fc_is_sooner(a->prediction.time_s, b->prediction.time_s));
}

static bool is_sample(const FcOutcome *outcome)
{
    return outcome->schedule.layout->is_sample;
}

/* Whether NCCL's own choice may be the plan. */
static bool is_eligible(FcPlanner *planner, const FcSearchOptions *options, const FcOutcome *nccl)
{
    const uint32_t algorithms = options->limits.algorithms;
    const bool is_asked_for = !algorithms || algorithms & FC_BIT(nccl->recipe.algorithm) ||
                              (nccl->recipe.algorithm == FC_DIRECT && algorithms & FC_NCCL_ALGORITHMS);
    const bool wastes_fabric = options->spares_fabric && !fc_collective_is_p2p(planner->collective) &&
                               fc_job_is_scattered(planner->job);
    return is_asked_for && !wastes_fabric &&
           (options->runner != FC_RUNNER_MSCCL || (fc_runner_can_run(planner, options->runner, &nccl->recipe) &&
                                                   fc_search_admits(planner, options, nccl))) &&
           (options->max_channels == 0 || nccl->schedule.thread_blocks <= options->max_channels);
}

static void enter(const Search *search, FcOutcome *outcome, double *to_beat_s)
{
    FcTimerRequest entrant = {outcome, NULL};
    entrant.to_beat_s = to_beat_s;
    g_array_append_val(search->entrants, entrant);
}

/* A candidate that faults leave no route for just drops out. */
static void time_entrants(Search *search)
{
    fc_timer_run(search->timer, FC_ITEMS(search->entrants, FcTimerRequest), FC_LEN(search->entrants),
                 search->failure ? NULL : &search->failure);
    g_array_set_size(search->entrants, 0);
}

static void time_whole_layouts(Search *search)
{
    for (Contest *contest = search->contests; contest < search->contests + search->count; contest++) {
        enter(search, &contest->verdict->nccl, NULL);
        for (int32_t i = 0; i < FC_LEN(contest->candidates); i++)
            if (!is_sample(&FC_ITEMS(contest->candidates, FcOutcome)[i]))
                enter(search, &FC_ITEMS(contest->candidates, FcOutcome)[i],
                      search->options->is_exhaustive ? NULL : &contest->to_beat_s);
    }
    time_entrants(search);
}

static void time_samples(Search *search)
{
    for (Contest *contest = search->contests; contest < search->contests + search->count; contest++) {
        contest->sample_to_beat_s = contest->to_beat_s * SAMPLE_SLACK;
        for (int32_t i = 0; i < FC_LEN(contest->candidates); i++)
            if (is_sample(&FC_ITEMS(contest->candidates, FcOutcome)[i]))
                enter(search, &FC_ITEMS(contest->candidates, FcOutcome)[i], &contest->sample_to_beat_s);
    }
    time_entrants(search);
}

static bool may_win(const Contest *contest, const FcOutcome *outcome)
{
    return is_sample(outcome) && outcome->is_timed &&
           outcome->prediction.time_s <= contest->to_beat_s * SAMPLE_SLACK;
}

static FcOutcome *best_sample(const Contest *contest)
{
    FcOutcome *best = NULL;
    for (int32_t i = 0; i < FC_LEN(contest->candidates); i++) {
        FcOutcome *outcome = &FC_ITEMS(contest->candidates, FcOutcome)[i];
        best = may_win(contest, outcome) && (!best || is_faster(outcome, best)) ? outcome : best;
    }
    return best;
}

/* Enters a sample's candidate on its whole layout, if the budget pays for tracing that. */
static bool follow(Search *search, Contest *contest, FcOutcome *outcome, double *budget)
{
    FcSchedule whole;
    if (!fc_planner_schedule(search->planner, &outcome->recipe, outcome->bytes, &whole, NULL) ||
        !fc_timer_reserve(search->timer, &whole, budget))
        return false;
    outcome->schedule = whole;
    enter(search, outcome, &contest->to_beat_s);
    return true;
}

/* The contest whose best sample promises most, or FC_NONE. */
static int32_t most_promising(const Search *search, FcOutcome *const *bests)
{
    int32_t max = FC_NONE;
    for (int32_t i = 0; i < search->count; i++)
        if (bests[i] && (max == FC_NONE || search->contests[i].to_beat_s / bests[i]->prediction.time_s >
                                               search->contests[max].to_beat_s / bests[max]->prediction.time_s))
            max = i;
    return max;
}

/* Follows up each size's best sample, the most promising first, and any other that those traces serve. Returns
 * false when no sample is left that may win. */
static bool follow_best_samples(Search *search)
{
    FcOutcome *bests[SIZES_AT_ONCE] = {0};
    for (int32_t i = 0; i < search->count; i++)
        bests[i] = best_sample(&search->contests[i]);
    g_autoptr(GPtrArray) followed = g_ptr_array_new();
    const bool has_any = most_promising(search, bests) != FC_NONE;
    for (int32_t next = 0; (next = most_promising(search, bests)) != FC_NONE; bests[next] = NULL) {
        Contest *contest = &search->contests[next];
        g_ptr_array_add(followed, (gpointer)bests[next]->schedule.layout);
        if (!follow(search, contest, bests[next], &search->budget)) {
            contest->untried_s = MIN(contest->untried_s, bests[next]->prediction.time_s);
            bests[next]->is_timed = false;
        }
    }
    for (Contest *contest = search->contests; contest < search->contests + search->count; contest++) {
        for (int32_t i = 0; i < FC_LEN(contest->candidates); i++) {
            FcOutcome *outcome = &FC_ITEMS(contest->candidates, FcOutcome)[i];
            if (may_win(contest, outcome) && g_ptr_array_find(followed, outcome->schedule.layout, NULL))
                follow(search, contest, outcome, &(double){0});
        }
    }
    time_entrants(search);
    return has_any;
}

static bool name_winner(const Search *search, const Contest *contest, GError **error)
{
    FcVerdict *verdict = contest->verdict;
    verdict->best =
        is_eligible(search->planner, search->options, &verdict->nccl) ? verdict->nccl : (FcOutcome){0};
    for (int32_t i = 0; i < FC_LEN(contest->candidates); i++) {
        const FcOutcome *outcome = &FC_ITEMS(contest->candidates, FcOutcome)[i];
        if (!is_sample(outcome) && is_faster(outcome, &verdict->best))
            verdict->best = *outcome;
    }
    verdict->untried_gain = MAX(1, verdict->best.prediction.time_s / contest->untried_s);
    return (verdict->nccl.is_timed && verdict->best.is_timed) ||
           fc_fail(error, "%s",
                   search->failure ? search->failure->message
                                   : "no schedule fits the limits and the runner; raise --max-channels, or "
                                     "plan for another runner");
}

static bool open_contest(const Search *search, Contest *contest, const GArray *layouts, GError **error)
{
    FcPlanner *planner = search->planner;
    FcLimits limits = search->options->limits;
    FcOutcome *nccl = &contest->verdict->nccl;
    *nccl = (FcOutcome){.bytes = contest->verdict->bytes};
    if (!fc_limits_add_variables(&limits, planner, error) ||
        !fc_nccl_choice(planner, &limits, nccl->bytes, &nccl->recipe, error) ||
        !fc_planner_schedule(planner, &nccl->recipe, nccl->bytes, &nccl->schedule, error))
        return false;
    for (int32_t i = 0; i < FC_LEN(layouts); i++)
        fc_add_candidates(planner, search->options, &FC_ITEMS(layouts, FcRecipe)[i], nccl->bytes,
                          contest->candidates);
    return true;
}

static void search_clear(Search *search)
{
    for (int32_t i = 0; i < search->count; i++)
        g_array_unref(search->contests[i].candidates);
    g_array_unref(search->entrants);
    g_clear_error(&search->failure);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Search, search_clear)

bool fc_gain_is_tie(const FcJob *job, int64_t bytes, double gain)
{
    return MAX(gain, 1 / gain) <= 1 + fc_prediction_uncertainty(job, bytes).median_error;
}

static void mark_tie(const FcJob *job, FcVerdict *verdict)
{
    verdict->is_tie = fc_gain_is_tie(job, verdict->bytes, fc_verdict_gain(verdict));
}

bool fc_search_sizes(FcPlanner *planner, FcTimer *timer, const FcSearchOptions *options, FcVerdict *verdicts,
                     int32_t count, GError **error)
{
    g_autoptr(GArray) layouts = fc_candidate_layouts(planner, options, error);
    for (int32_t first = 0; layouts && first < count; first += SIZES_AT_ONCE) {
        g_auto(Search) search = {planner, timer, options, .entrants = FC_ARRAY_OF(FcTimerRequest),
                                 .budget = options->is_unhurried ? INFINITY : USUAL_BUDGET};
        while (search.count < MIN(SIZES_AT_ONCE, count - first)) {
            Contest *contest = &search.contests[search.count];
            *contest = (Contest){&verdicts[first + search.count++], FC_ARRAY_OF(FcOutcome), INFINITY, INFINITY,
                                 INFINITY};
            if (!open_contest(&search, contest, layouts, error))
                return false;
        }
        time_whole_layouts(&search);
        time_samples(&search);
        while (follow_best_samples(&search))
            continue;
        for (int32_t i = 0; i < search.count; i++) {
            if (!name_winner(&search, &search.contests[i], error))
                return false;
            mark_tie(planner->job, search.contests[i].verdict);
        }
    }
    return layouts != NULL;
}

bool fc_time_verdicts(FcPlanner *planner, const FcSearchOptions *options, FcVerdict *verdicts, int32_t count,
                      GError **error)
{
    if (fc_engines[options->engine].drives_search)
        return true;
    g_autofree FcOutcome *both = FC_NEW(FcOutcome, 2 * count);
    for (int32_t i = 0; i < count; i++) {
        both[i] = verdicts[i].best;
        both[count + i] = verdicts[i].nccl;
    }
    if (!fc_planner_predict(planner, options->engine, both, 2 * count, error))
        return false;
    for (int32_t i = 0; i < count; i++) {
        const FcOutcome *nccl = &both[count + i];
        verdicts[i].nccl = *nccl;
        verdicts[i].best = is_faster(nccl, &both[i]) && is_eligible(planner, options, nccl) ? *nccl : both[i];
        mark_tie(planner->job, &verdicts[i]);
    }
    return true;
}

bool fc_plan_cheapest(FcPlanner *planner, const FcSearchOptions *options, FcVerdict *verdicts, int32_t count,
                      GError **error)
{
    g_autoptr(FcTimer) timer = fc_timer_new(fc_planner_engine_setup(planner));
    return fc_search_sizes(planner, timer, options, verdicts, count, error) &&
           fc_time_verdicts(planner, options, verdicts, count, error);
}
