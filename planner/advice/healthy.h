/* The plan that the cluster would have without its faults, and what the faults do to it. */
#pragma once

#include "planner/what_if.h"

typedef struct {
    FcTiming healthy;
    double faulty_s;    /* the same recipe with the faults, as `sim --plan` would time it */
    GError *cannot_run; /* why it has no such time, or NULL */
} FcHealthyRow;

/* A row (FcHealthyRow) for each result's size. `faulty` is the planner that gave the results. */
GArray *fc_healthy_plan(FcPlanner *faulty, const FcSearchOptions *options, const FcSearchResult *results,
                        int32_t count, GError **error);
