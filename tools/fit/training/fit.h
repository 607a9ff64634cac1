/* `make fit-training`: fits the kernels' efficiencies to published training steps, checks the fit by leaving
 * each site out, and rewrites models/data/training.ini. docs/training.md describes the method. */
#pragma once

#include "study/scenario/open.h"
#include "traces/llm/step.h"

/* One published step. Its texts are interned. */
typedef struct {
    const char *id;
    const char *site;
    const char *model;
    const char *gpu;
    double measured_s;
    FcScenario scenario;
    FcLlmStep *step;
    double rest_s;     /* what the last replay took beyond estimate_s */
    double fitted_s;   /* replayed, with every site in the fit */
    double left_out_s; /* replayed, with its own site left out; 0 if no other site has its GPU */
} Case;

/* Returns Case items. */
GArray *read_cases(const char *path, GError **error);

/* Both time the step's kernels by `model`. The first is a closed form that leaves communication out. */
double estimate_s(Case *one, const FcModel *model);
double replay_s(Case *one, const FcModel *model);

/* How many of the cases are of that site. */
int32_t count_at(const GArray *cases, const char *site);

void print_report(const GArray *cases);

static inline Case *case_at(const GArray *cases, int32_t index)
{
    return &FC_ITEMS(cases, Case)[index];
}
