/* `make fit-training`: fits the stacks and the GPUs' sustained rates to published training steps, checks the
 * fit by leaving each site out, and rewrites models/data/training.ini. docs/training.md describes the method.
 */
#pragma once

#include "planner/replay.h"
#include "study/scenario/open.h"
#include "traces/llm/step.h"

typedef struct {
    double step_s;
    /* Its range is these two, added to `compute_s` with its error. */
    double low_traffic_s;
    double high_traffic_s;
    double compute_s; /* all but the exposed traffic */
} Replayed;

/* One published step. Its texts are interned. */
typedef struct {
    const char *id;
    const char *site;
    const char *model;
    double measured_s;
    double weight; /* one over its site's steps */
    FcScenario scenario;
    FcLlmStep *step;
    FcCallCache *calls;
    double rest_s;     /* what the last replay took beyond the step's lower bound */
    Replayed fitted;   /* with every site in the fit */
    Replayed left_out; /* with its own site left out */
} Case;

/* Appends Case items. */
bool read_cases(GArray *cases, const char *path, GError **error);

/* Gives the step's GPU and stack the fitted keys of `model`. `keys` ends with NULL. */
void price(Case *one, const FcModel *model, const char *const *keys);
Replayed replay(const Case *one);

/* The shares by which the compute of dense steps, and of those with experts, may be off: the least whose ranges
 * hold eight in ten of the left-out steps. */
double range_error(const GArray *cases, bool of_experts);

void print_report(const GArray *cases);

static inline Case *case_at(const GArray *cases, int32_t index)
{
    return &FC_ITEMS(cases, Case)[index];
}
