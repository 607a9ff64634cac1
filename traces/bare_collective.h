/* A workload that is nothing but calls of one collective. */
#pragma once

#include "traces/workload.h"

/* All ranks call it once for each size, in turn. `routing` may be NULL unless it is a dispatch or combine. */
FcWorkload *fc_workload_of_collective(FcCollective collective, const FcExpertRouting *routing,
                                      const int64_t *sizes, int32_t size_count, int32_t rank_count);
