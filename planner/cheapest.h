/* The cheapest schedule at each size, found by simulating every candidate. */
#pragma once

#include "planner/choice.h"

enum {
    FC_DEFAULT_MOST_CHANNELS = 32
};

typedef struct {
    int64_t bytes;
    FcOutcome best;
    FcOutcome nccl;
    bool is_tie; /* the gain is within the model's error */
} FcVerdict;

/* What can run a schedule. Each can run what those before it can. */
typedef enum {
    FC_RUNNER_ANY,  /* as a demand: none */
    FC_RUNNER_NCCL, /* stock NCCL, with the tuner plugin */
    FC_RUNNER_MSCCL,
    FC_RUNNER_FABRICAST,
} FcRunner;

typedef struct {
    FcRunner runner;       /* only schedules that it can run */
    FcLimits limits;       /* on both the search and NCCL's choice; NCCL's variables bind only the latter */
    int32_t most_channels; /* 0: the default, or what NCCL would use if that is more */
    FcEngine engine;       /* times the two results; the search always uses the flow engine */
} FcSearchOptions;

/* Fills a verdict for each `bytes`. Candidates are every allowed algorithm and protocol, with NCCL's own
 * channel count, the powers of two and the multiples of the searched graph, in rank order and in fabric order.
 */
bool fc_plan_cheapest(FcPlanner *planner, const FcSearchOptions *options, FcVerdict *verdicts, int32_t count,
                      GError **error);

/* The verdicts as plan entries (FcPlanEntry), each reaching up to the next size. */
GArray *fc_plan_entries(const FcPlanner *planner, const FcVerdict *verdicts, int32_t count);
