/* The order within each actor's program: which operations may start when another ends. */
#pragma once

#include "sim/replay/graph.h"

/* Operations that start together are a batch, known by its first. All arrays are by operation. */
typedef struct {
    int32_t *next_in_batch; /* or FC_NONE */
    int32_t *awaited;       /* for a batch, how many operations it waits for; FC_NONE for any other operation */
    int32_t *follower_starts; /* into `followers`; one more at the end */
    int32_t *followers;       /* batches */
} FcOpOrder;

FcOpOrder fc_op_order_of(const FcReplayGraph *graph);
void fc_op_order_clear(FcOpOrder *order);
