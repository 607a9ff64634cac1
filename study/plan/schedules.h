/* The cheapest schedule at each size of a request, and the ranges of sizes between the crossovers. */
#pragma once

#include "study/scenario/request.h"

/* How the cheapest schedule at one size compares with the hardware's limit, and what can run it. */
typedef struct {
    double bound_s;    /* no schedule can be faster */
    double over_bound; /* the schedule's time divided by that */
    FcRunsOn runner;
} FcScheduleRating;

/* Neighbouring sizes that share an algorithm and a protocol. */
typedef struct {
    int64_t min_bytes;
    int64_t max_bytes; /* inclusive */
    FcRecipe recipe;   /* at min_bytes */
    int32_t min_channels;
    int32_t max_channels;
    double max_gain;       /* over NCCL's choice */
    bool is_tie;           /* at every size */
    bool has_fabric_order; /* at some size, the nodes are visited in the fabric's order */
} FcSizeRange;

typedef struct {
    int32_t count;            /* of the sizes asked; 0 unless the search has succeeded */
    FcSearchResult *verdicts; /* these two are by size */
    FcScheduleRating *ratings;
    GArray *entries; /* FcPlanEntry, by rising size */
    GArray *ranges;  /* FcSizeRange, by rising size */
} FcBestSchedules;

/* `best` starts from {0}, and is to be cleared even on failure. It points into the request's planner. */
bool fc_find_best_schedules(FcBestSchedules *best, const FcRequest *request, FcWarnings *warnings,
                            GError **error);
void fc_best_schedules_clear(FcBestSchedules *best);

/* The index of the largest size asked. */
int32_t fc_largest_size(const FcRequest *request);
