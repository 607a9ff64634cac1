/* The values that a search tries on each axis of a layout. */
#pragma once

#include "study/layout/space.h"

typedef struct {
    FcStepLayout start; /* what is given, with the batch that every candidate has */
    /* These hold int32_t, rising. An axis that is given has only that value. */
    GArray *tps;
    GArray *cps;
    GArray *eps;
    GArray *micro_batches;
    GArray *pps;
    GPtrArray *vps; /* such an array for each of `pps` */
} FcLayoutGrid;

/* With `is_vp_for_pipelines`, a given vp does not rule out the layouts without a pipeline. */
FcLayoutGrid fc_layout_grid_new(FcLayoutSpace *space, bool is_vp_for_pipelines);
void fc_layout_grid_clear(FcLayoutGrid *grid);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FcLayoutGrid, fc_layout_grid_clear)
