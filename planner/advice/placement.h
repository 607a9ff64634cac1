/* Which of the free nodes a job should take, and in what order. */
#pragma once

#include "planner/what_if.h"

typedef struct {
    GArray *nodes; /* int32_t, in rank order */
    int32_t domains;
    int32_t pods;
    int32_t leaves;
    FcTiming timing;    /* of NCCL's own choice */
    GError *cannot_run; /* why there is none, or NULL */
} FcPlacement;

typedef struct {
    int32_t free_nodes;
    GPtrArray *tried;            /* FcPlacement; owns the rest */
    const FcPlacement *advised;  /* never slower than `given`, which it may be */
    const FcPlacement *tightest; /* the best fit among the healthiest nodes, whatever its time */
    const FcPlacement *given;
    const FcPlacement *random;
} FcPlacementAdvice;

/* False if the free nodes are all alike, or the job takes the whole cluster in the fabric's order. */
bool fc_placement_has_choice(const FcJob *job);

/* Times a few placements of the planner's job at `given.bytes`. The rest of `given` is NCCL's choice on the job
 * as it is placed, or zeros if that is yet to be timed. */
FcPlacementAdvice fc_placement_advise(const FcPlanner *planner, const FcSearchOptions *options, FcTiming given);
void fc_placement_advice_clear(FcPlacementAdvice *advice);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FcPlacementAdvice, fc_placement_advice_clear)
