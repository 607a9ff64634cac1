/* The candidates that the search tries. Each algorithm's own FcSearchHints say what applies to it. */
#pragma once

#include "planner/nccl/choice.h"

enum {
    FC_DEFAULT_MAX_CHANNELS = 32
};

/* What can run a schedule. */
typedef enum {
    FC_RUNNER_ANY,  /* no restriction */
    FC_RUNNER_NCCL, /* stock NCCL, with the tuner plugin */
    FC_RUNNER_MSCCL,
    FC_RUNNER_FABRICAST,
} FcRunsOn;

typedef struct {
    FcRunsOn runner;      /* only schedules that it can run */
    FcLimits limits;      /* on both the search and NCCL's choice; NCCL's variables bind only the latter */
    FcLevels levels;      /* if given, the only hierarchy to try */
    int32_t max_channels; /* 0: the default, or what NCCL would use if that is more */
    FcEngine engine;      /* times the best schedule and NCCL's; the search always uses the flow engine */
    bool spares_fabric;   /* other jobs share the fabric, so scattered nodes are visited only in its order
                           */
    bool is_unhurried;    /* times every candidate that may win, however long that takes */
    bool is_exhaustive;   /* times every candidate whole, for tests to compare with */
    /* If set, a candidate is tried only if the requested export can hold it. */
    bool (*admits)(const FcPlanner *planner, const FcOutcome *candidate, const void *context);
    const void *admits_context;
} FcSearchOptions;

static inline bool fc_search_admits(const FcPlanner *planner, const FcSearchOptions *options,
                                    const FcOutcome *candidate)
{
    return !options->admits || options->admits(planner, candidate, options->admits_context);
}

/* An FcRecipe for each layout to try, with only the fields that decide a layout. Fails if there is none. */
GArray *fc_candidate_layouts(const FcPlanner *planner, const FcSearchOptions *options, GError **error);

/* Adds an FcOutcome for each protocol, channel count and chunk size to try with that layout and size. Each has
 * its schedule; that is on a sample if the algorithm's hints ask for one, unless the search is exhaustive. */
void fc_add_candidates(FcPlanner *planner, const FcSearchOptions *options, const FcRecipe *layout,
                       int64_t bytes, GArray *candidates);

bool fc_runner_can_run(FcPlanner *planner, FcRunsOn runner, const FcRecipe *recipe);
/* The first runner that can run a recipe. `nccls` is NCCL's own choice for the same size. */
FcRunsOn fc_runner_of(FcPlanner *planner, const FcRecipe *recipe, const FcRecipe *nccls);
