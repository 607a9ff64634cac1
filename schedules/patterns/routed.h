/* The data of the `routed` pattern: the blocks that each member sends to each other, and to itself. A block
 * that is sent is the sum of one or more of the sender's. */
#pragma once

#include "schedules/pattern.h"

struct FcRoutedStage {
    const FcTokenRoutes *routes; /* those that it serves */
    int32_t count;               /* of the blocks sent */
    int32_t max_sources;         /* of one of them */
    double mean_sources;
    const int32_t *starts; /* [sender][receiver], into each row of `rows`; one more at the end */
    /* Rows of `count`. The first has the receivers' blocks, and each other a source or FC_NO_BLOCK. */
    const int32_t *rows;
};
