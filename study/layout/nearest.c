#include "study/layout/nearest.h"

#include <math.h>

/* A layout's distance is 1 for each option that it changes, and these on top. */
#define DISTANCE_PER_DOUBLING 0.25
#define DISTANCE_OF_OTHER_WORK 0.3   /* a global batch is part of the question, and a degree is not */
#define DISTANCE_OF_ALL_STRANDED 4.0 /* in proportion */
#define DISTANCE_OF_NEW_OPTION 0.2
#define DISTANCE_OF_MISFIT 2.2  /* so one more change is made to fit in memory */
#define DISTANCE_OF_WIDE_TP 2.0 /* past a scale-up domain */
#define MAX_DISTANCE 40

enum {
    VALUES_EACH_WAY = 4,
    MAX_VALUE = 4096,
    MAX_READS = 100000,
    MAX_STEPS = 400,
};

/* dp and the global batch follow from these. */
static const FcLayoutAxis varied[] = {FC_LAYOUT_TP,        FC_LAYOUT_CP,        FC_LAYOUT_PP,
                                      FC_LAYOUT_VP,        FC_LAYOUT_EP,        FC_LAYOUT_MICRO_BATCH,
                                      FC_LAYOUT_RECOMPUTE, FC_LAYOUT_EXPERT_TP, FC_LAYOUT_SHARD_GROUP};

typedef struct {
    int32_t count;
    int32_t items[2 * VALUES_EACH_WAY + 2];
} Values;

typedef struct {
    FcLayoutSpace *space;
    FcStepLayout start;
    Values values[FC_LAYOUT_AXES];
    double from; /* this round takes the layouts from this distance to one more */
    int32_t steps;
    FcStepLayout best;
    double best_distance;
    bool best_fits;
} Hunt;

static double distance_of(int32_t value, int32_t given)
{
    return value == given || given == 0 ? 0 : 1 + DISTANCE_PER_DOUBLING * fabs(log2((double)value / given));
}

static double distance_on(const Hunt *hunt, FcLayoutAxis axis, int32_t value)
{
    if (value == hunt->start.of[axis])
        return 0;
    return distance_of(value, hunt->start.of[axis]) +
           DISTANCE_OF_NEW_OPTION * (hunt->space->given.of[axis] == 0) +
           DISTANCE_OF_WIDE_TP * (axis == FC_LAYOUT_TP && value > hunt->space->largest_domain);
}

static bool is_possible(FcLayoutSpace *space, FcLayoutAxis axis, int32_t value)
{
    if (axis == FC_LAYOUT_RECOMPUTE)
        return value >= space->given.of[axis] && value <= FC_LAYOUT_MAX_RECOMPUTE;
    if (axis == FC_LAYOUT_SHARD_GROUP || axis == FC_LAYOUT_EXPERT_TP)
        return value == space->given.of[axis] || space->ranks % value == 0;
    const FcStepLayout others = {.of[FC_LAYOUT_PP] = axis == FC_LAYOUT_VP && value > 1 ? 2 : 1};
    return axis == FC_LAYOUT_MICRO_BATCH ||
           fc_layout_space_allows(space, fc_step_layout_with(others, axis, value));
}

/* The given value, its possible neighbours on both sides, and 1. */
static Values values_near(FcLayoutSpace *space, FcLayoutAxis axis, int32_t given)
{
    Values values = {0};
    if (given == 0 || is_possible(space, axis, given))
        values.items[values.count++] = given;
    for (int32_t value = MIN(given - 1, MAX_VALUE), found = 0; value > 0; value--)
        if ((found < VALUES_EACH_WAY || value == 1) && is_possible(space, axis, value)) {
            values.items[values.count++] = value;
            found++;
        }
    for (int32_t value = given + 1, found = 0;
         given > 0 && found < VALUES_EACH_WAY && value <= MIN(16 * given, MAX_VALUE); value++)
        if (is_possible(space, axis, value)) {
            values.items[values.count++] = value;
            found++;
        }
    return values;
}

static bool has_answer(const Hunt *hunt)
{
    return isfinite(hunt->best_distance);
}

/* `distance` is that of the varied axes. */
static void consider(Hunt *hunt, const FcPlacedLayout *placed, double distance)
{
    const FcStepLayout *layout = &placed->layout;
    const int32_t batch = layout->of[FC_LAYOUT_GLOBAL_BATCH];
    const int32_t given_batch = hunt->start.of[FC_LAYOUT_GLOBAL_BATCH];
    const double stranded = 1 - (double)fc_step_layout_ranks(layout) / hunt->space->ranks;
    const bool has_given_dp = hunt->start.of[FC_LAYOUT_DP] > 0;
    /* Stranding takes a --dp, which is a change if none was given. Straddling is worse than stranding. */
    distance += distance_of(layout->of[FC_LAYOUT_DP], hunt->start.of[FC_LAYOUT_DP]) +
                (!has_given_dp && (stranded > 0 || fc_placed_layout_straddles(placed))) +
                fc_placed_layout_straddles(placed) + DISTANCE_OF_ALL_STRANDED * stranded +
                distance_of(batch, given_batch) + DISTANCE_OF_OTHER_WORK * (batch != given_batch);
    if (distance >= hunt->best_distance || (hunt->steps++ >= MAX_STEPS && has_answer(hunt)))
        return;
    g_autoptr(FcLlmStep) step = fc_layout_space_step(hunt->space, placed, NULL, NULL);
    distance += step && !fc_llm_step_fits(step) ? DISTANCE_OF_MISFIT : 0;
    if (!step || distance >= hunt->best_distance)
        return;
    hunt->best = *layout;
    hunt->best_distance = distance;
    hunt->best_fits = fc_llm_step_fits(step);
}

static void consider_fillings(Hunt *hunt, FcStepLayout layout, double distance)
{
    const FcFillings fillings = fc_layout_space_fill(hunt->space, layout);
    for (int32_t i = 0; i < fillings.count; i++)
        consider(hunt, &fillings.items[i], distance);
}

/* The batches on both sides of the given one that make whole micro-batches, or whole rounds of the pipeline. */
static void consider_other_batches(Hunt *hunt, FcStepLayout layout, double distance)
{
    const int64_t given = layout.of[FC_LAYOUT_GLOBAL_BATCH];
    const FcFillings fillings =
        fc_layout_space_fill(hunt->space, fc_step_layout_with(layout, FC_LAYOUT_GLOBAL_BATCH, 0));
    for (int32_t i = 0; i < fillings.count; i++) {
        const int64_t one_each =
            (int64_t)fillings.items[i].layout.of[FC_LAYOUT_DP] * layout.of[FC_LAYOUT_MICRO_BATCH];
        const int64_t units[] = {one_each, one_each * layout.of[FC_LAYOUT_PP],
                                 2 * one_each * layout.of[FC_LAYOUT_PP]};
        for (int32_t j = 0; j < 2 * FC_COUNT(units); j++) {
            const int64_t batch = (given / units[j / 2] + j % 2) * units[j / 2];
            if (batch > 0 && batch != given && batch <= INT32_MAX)
                consider_fillings(hunt, fc_step_layout_with(layout, FC_LAYOUT_GLOBAL_BATCH, (int32_t)batch),
                                  distance);
        }
    }
}

static bool is_out_of_effort(const Hunt *hunt)
{
    return hunt->space->reads > MAX_READS || (hunt->steps >= MAX_STEPS && has_answer(hunt));
}

/* Gives each of the varied axes from `place` on its values in turn. */
static void vary(Hunt *hunt, FcStepLayout layout, int32_t place, double distance)
{
    if (distance >= MIN(hunt->from + 1, hunt->best_distance) || is_out_of_effort(hunt))
        return;
    if (place < FC_COUNT(varied)) {
        const FcLayoutAxis axis = varied[place];
        const Values *values = &hunt->values[axis];
        for (const int32_t *value = values->items; value < values->items + values->count; value++)
            vary(hunt, fc_step_layout_with(layout, axis, *value), place + 1,
                 distance + distance_on(hunt, axis, *value));
        return;
    }
    if (distance < hunt->from)
        return;
    consider_fillings(hunt, layout, distance);
    if (layout.of[FC_LAYOUT_GLOBAL_BATCH] > 0 && distance + 1 < hunt->best_distance)
        consider_other_batches(hunt, layout, distance);
}

bool fc_layout_refuse(FcLayoutSpace *space, const GError *refusal, GError **error)
{
    Hunt hunt = {space, fc_step_layout_with_defaults(space->given), .best_distance = INFINITY};
    for (int32_t i = 0; i < FC_COUNT(varied); i++)
        hunt.values[varied[i]] = values_near(space, varied[i], hunt.start.of[varied[i]]);
    space->reads = 0;
    for (int32_t round = 0; round < MIN(hunt.best_distance, MAX_DISTANCE) && !is_out_of_effort(&hunt);
         round++) {
        hunt.from = round;
        vary(&hunt, hunt.start, 0, 0);
    }
    if (!has_answer(&hunt))
        return fc_fail_like(error, refusal);
    g_autofree char *options = fc_step_layout_as_options(&hunt.best, &hunt.start);
    fc_set_error(error, FC_ERROR_INPUT, FC_COMMAND_LINE, "%s. The nearest layout that can be built%s is %s",
                 refusal->message, hunt.best_fits ? "" : ", though it does not fit in GPU memory,", options);
    return fc_error_blame_option(error, fc_error_option(refusal));
}
