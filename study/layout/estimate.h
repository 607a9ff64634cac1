/* Optimistic times for layouts, from the critical paths of steps with few micro-batches. */
#pragma once

#include "study/layout/critical_path.h"
#include "study/layout/space.h"

/* What the layers cost for the whole batch, in seconds summed over the GPUs. It follows from tp, cp, ep and the
 * micro-batch, and no pipeline or dp can lower it. */
typedef struct {
    double total_gpu_s;
    double exposed_gpu_s; /* the part that is tensor, context and expert traffic */
} FcLayerCost;

bool fc_estimate_layers(FcLayoutSpace *space, FcPathFinder *finder, const FcPlacedLayout *placed,
                        FcPathScope scope, FcLayerCost *cost, GError **error);

/* The step's critical path. */
bool fc_estimate_step(FcLayoutSpace *space, FcPathFinder *finder, const FcPlacedLayout *placed, double *step_s,
                      GError **error);
